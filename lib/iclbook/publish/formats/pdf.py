"""The whole book as one long page, printed by a headless browser."""

import copy
import logging
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit

import yaml
from bs4 import Tag
from pypdf import PdfReader, PdfWriter
from pypdf.generic import Fit, IndirectObject

from iclbook.publish.chapters import BookError, pages
from iclbook.publish.formats.site import article, render, resolve
from iclbook.publish.sphinx.search import spell_out_maths

FILE_NAME = "iclbook.pdf"
#: Neither macOS nor Windows puts a browser on PATH.
_BROWSERS = ["chromium", "chromium-browser", "google-chrome", "chrome"]
_BROWSERS += [
    f"{folder}/Applications/{name}.app/Contents/MacOS/{name}"
    for name in ("Google Chrome", "Chromium", "Microsoft Edge")
    for folder in ("", "$HOME")
]
_BROWSERS += [
    f"${{{folder}}}/{name}/Application/{'msedge' if 'Edge' in name else 'chrome'}.exe"
    for folder in ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
    for name in ("Google/Chrome", "Chromium", "Microsoft/Edge")
]
#: They keep a fresh profile from calling its maker.
QUIET_FLAGS = (
    "--no-first-run",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@dataclass(frozen=True)
class Heading:
    """The contents, running heads and bookmarks are made from these."""

    title: str  #: plain text
    anchor: str
    under: list["Heading"]


def find_browser() -> str:
    chosen = os.environ.get("ICLBOOK_BROWSER")
    for name in [chosen] if chosen else map(os.path.expandvars, _BROWSERS):
        if found := shutil.which(name):
            return found
    missing = f"there is no {chosen}" if chosen else "none is in its usual place"
    raise BookError(
        f"the PDF is printed by Chromium, Chrome or Edge, and {missing}: install one, or "
        "set ICLBOOK_BROWSER to its path"
    )


def write(root: Path, site: Path, out: Path, title: str, browser: str) -> None:
    articles = {page: _linked_within(page, article(site, page)) for page in pages(root)}
    parts = _parts(root, articles)

    def printed(template: str, **values: object) -> PdfReader:
        render(template, root, site / template, title=title, parts=parts, **values)
        return _print(site, template, browser)

    whole = printed("book.html", articles=articles)
    # The browser records the page and height of each anchor to which a link leads.
    places = {
        unquote(name.removeprefix("/")): (index + 1, place.top)
        for name, place in whole.named_destinations.items()
        if (index := whole.get_destination_page_number(place)) is not None
    }
    # Copying the real book adds a few objects, which pypdf reports although it does no harm.
    logging.getLogger(PdfWriter.__module__).setLevel(logging.ERROR)
    book = PdfWriter(clone_from=whole)
    book.pdf_header = whole.pdf_header
    # A browser cannot print the page on which a link ends. So the contents go through
    # the press again with only their numbers showing, which is quicker than the book.
    numbers = printed("page_numbers.html", places=places)
    for sheet, overlay in zip(book.pages, numbers.pages, strict=False):
        sheet.merge_page(overlay)
    for caption, under in parts.items():
        top = [Heading(caption, under[0].anchor, under)] if caption else under
        _add_bookmarks(book, top, places)
    out.mkdir()
    book.write(out / FILE_NAME)


def _print(site: Path, page: str, browser: str) -> PdfReader:
    command = [browser, "--headless", "--disable-gpu", "--no-pdf-header-footer"]
    if os.name == "posix" and os.geteuid() == 0:  # it refuses to sandbox root
        command.append("--no-sandbox")
    # A browser from a snap has a /tmp of its own, and sees no hidden folder at home.
    home = Path.home() if os.access(Path.home(), os.W_OK) else None
    with TemporaryDirectory(prefix="iclbook-", dir=home) as folder:
        files, pdf = shutil.copytree(site, Path(folder, "site")), Path(folder, FILE_NAME)
        command += [f"--user-data-dir={folder}/profile", f"--print-to-pdf={pdf}"]
        command += [*QUIET_FLAGS, (files / page).as_uri()]
        done = subprocess.run(command, capture_output=True, errors="replace")
        if not pdf.is_file():
            raise BookError(f"{browser} printed no PDF:\n{done.stderr[-2000:]}")
        return PdfReader(pdf)


def _linked_within(page: str, content: Tag) -> Tag:
    """Every anchor takes its page's name, since all now share one document."""
    for element in content.select("[id]"):
        element["id"] = f"{page}:{element['id']}"
    content["id"] = f"{page}:"
    for link in content.select("a[href]"):
        address = urlsplit(str(link["href"]))
        if address.scheme:
            continue
        target = resolve(page, address.path) if address.path else f"{page}.html"
        if target.endswith(".html"):
            link["href"] = f"#{target.removesuffix('.html')}:{address.fragment}"
        else:
            link.unwrap()
    return content


def _parts(root: Path, articles: Mapping[str, Tag]) -> dict[str, list[Heading]]:
    """The pages of each part, by its caption. Those in no part have an empty caption."""
    toc = yaml.safe_load((root / "_toc.yml").read_bytes())
    opening = {p["chapters"][0]["file"]: p["caption"] for p in toc.get("parts", [])}
    parts: dict[str, list[Heading]] = {}
    caption = ""
    for page, content in articles.items():
        caption = opening.get(page, caption)
        first, *others = _headings(content)
        whole = Heading(first.title, str(content["id"]), [*first.under, *others])
        parts.setdefault(caption, []).append(whole)
    return parts


def _headings(holder: Tag) -> list[Heading]:
    found = []
    for section in holder.find_all("section", recursive=False):
        if title := copy.copy(section.find(["h1", "h2", "h3", "h4"], recursive=False)):
            spell_out_maths(title)
            found.append(Heading(title.text, str(section["id"]), _headings(section)))
    return found


def _add_bookmarks(
    book: PdfWriter,
    headings: Iterable[Heading],
    places: Mapping[str, tuple[int, Any]],
    parent: IndirectObject | None = None,
) -> None:
    """The browser's own bookmarks would leave out every formula, and the parts."""
    for heading in headings:
        number, top = places[heading.anchor]
        mark = book.add_outline_item(
            title=heading.title,
            page_number=number - 1,
            parent=parent,
            fit=Fit.xyz(top=top),
            is_open=not parent,
        )
        _add_bookmarks(book, heading.under, places, mark)
