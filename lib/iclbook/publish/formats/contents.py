"""The PDF's headings, from which come its contents, running heads and bookmarks."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import yaml
from bs4 import Tag
from pypdf import PdfReader, PdfWriter
from pypdf.generic import Destination, Fit, IndirectObject

from iclbook.publish.sphinx.plain_maths import spell_out_maths


@dataclass(frozen=True)
class Heading:
    title: str  #: plain text
    anchor: str
    under: list["Heading"]

    def anchors(self) -> Iterator[str]:
        yield self.anchor
        for heading in self.under:
            yield from heading.anchors()


def read(root: Path, articles: Mapping[str, Tag]) -> dict[str, list[Heading]]:
    """The pages of each part, by its caption. Those in no part have an empty caption."""
    toc = yaml.safe_load((root / "_toc.yml").read_bytes())
    opening = {p["chapters"][0]["file"]: p["caption"] for p in toc.get("parts", [])}
    parts: dict[str, list[Heading]] = {}
    caption = ""
    for page, article in articles.items():
        caption = opening.get(page, caption)
        first, *others = _headings(article)
        whole = Heading(first.title, str(article["id"]), [*first.under, *others])
        parts.setdefault(caption, []).append(whole)
    return parts


def _headings(holder: Tag) -> list[Heading]:
    found = []
    for section in holder.find_all("section", recursive=False):
        if title := copy.copy(section.find(["h1", "h2", "h3", "h4"], recursive=False)):
            spell_out_maths(title)
            found.append(Heading(title.text, str(section["id"]), _headings(section)))
    return found


class Places:
    """Where the browser put each anchor. It records only those to which a link leads."""

    def __init__(self, printed: PdfReader) -> None:
        self._places: dict[str, Destination] = {
            unquote(name.removeprefix("/")): place
            for name, place in printed.named_destinations.items()
        }
        self.page_numbers = {
            anchor: index + 1
            for anchor, place in self._places.items()
            if (index := printed.get_destination_page_number(place)) is not None
        }

    def bookmark(self, book: PdfWriter, parts: Mapping[str, list[Heading]]) -> None:
        """The browser's own bookmarks would leave out every formula, and the parts."""
        for caption, pages in parts.items():
            top = [Heading(caption, pages[0].anchor, pages)] if caption else pages
            self._add(book, top, None)

    def _add(
        self, book: PdfWriter, headings: Iterable[Heading], parent: IndirectObject | None
    ) -> None:
        for heading in headings:
            mark = book.add_outline_item(
                title=heading.title,
                page_number=self.page_numbers[heading.anchor] - 1,
                parent=parent,
                fit=Fit.xyz(top=self._places[heading.anchor].top),
                is_open=parent is None,
            )
            self._add(book, heading.under, mark)
