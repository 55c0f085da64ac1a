"""The slides of one lecture, from its file in lectures/. docs/lectures.md gives the format."""

import copy
import html
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from myst_nb.core.variables import format_plain_text

from iclbook.publish.chapters import BookError

FOLDER = "lectures"
_QUOTED = re.compile(r"\{glue:text\}`([\w/]+)::(\w+):?([^`]*)`")


@dataclass
class Slide:
    heading: str  #: HTML
    items: list[Tag]
    notes: list[Tag] = field(default_factory=list)
    topic: str = ""  #: HTML, shown small above the heading
    flows: bool = False  #: whether what does not fit goes on to further slides


@dataclass(frozen=True)
class Sources:
    """What the executed chapters offer to a lecture."""

    figures: Mapping[str, Tag]  #: by their labels
    quoted: Mapping[str, Mapping[str, str]]  #: by chapter, and then by name


def read(path: Path, plan: Tag, sources: Sources) -> tuple[str, list[Slide]]:
    """The title and the slides. `plan` is the table of minutes and topics that they follow."""
    try:
        page = _page(path.read_text("utf-8-sig"), sources)
    except KeyError as missing:
        raise BookError(f"{path}: no chapter has a figure or number {missing}") from None
    rows = [row.select("td") for row in plan.select("tbody tr")]
    if not page.h1 or len(parts := page.select("h2")) != len(rows):
        raise BookError(
            f"{path} needs a # title, and a ## heading for each of the {len(rows)} rows "
            "of its plan"
        )
    slides, start = [], 0
    for part, (minutes, topic, *_) in zip(parts, rows, strict=True):
        end = start + int(minutes.text)
        timing = page.new_tag("p", string=f"Minutes {start} to {end}: {topic.text}")
        for slide in _slides(part):
            slide.notes.insert(0, timing)
            slides.append(slide)
        start = end
    return page.h1.decode_contents(), slides


def _page(text: str, sources: Sources) -> BeautifulSoup:
    def number(found: re.Match[str]) -> str:
        text = format_plain_text(sources.quoted[found[1]][found[2]], found[3])
        return re.sub("^-", "−", text)

    markdown = MarkdownIt("commonmark", {"html": False, "typographer": True})
    markdown.enable(["table", "smartquotes"]).use(
        dollarmath_plugin, renderer=_for_mathjax
    )
    page = BeautifulSoup(markdown.render(_QUOTED.sub(number, text)), "html.parser")
    for holder in page.select("p:has(> img)"):
        holder.replace_with(
            copy.copy(sources.figures[str(holder.select("img")[0]["src"])])
        )
    for step in page.select("ol > li, blockquote"):
        step["class"] = "fragment"
    return page


def _for_mathjax(tex: str, options: dict[str, Any]) -> str:
    return html.escape(rf"\[{tex}\]" if options["display_mode"] else rf"\({tex}\)")


def _slides(part: Tag) -> Iterator[Slide]:
    for heading in _until(part, "h2"):
        if heading.name != "h3":
            continue
        blocks = list(_until(heading, "h2", "h3"))
        rule = next((i for i, b in enumerate(blocks) if b.name == "hr"), len(blocks))
        shown, notes = blocks[:rule], blocks[rule + 1 :]
        notes += [c.extract() for block in shown for c in block.select("figcaption")]
        yield Slide(heading.decode_contents(), shown, notes, part.decode_contents())


def _until(heading: Tag, *names: str) -> Iterator[Tag]:
    for block in heading.find_next_siblings():
        if block.name in names:
            return
        yield block
