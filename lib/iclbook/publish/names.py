"""What the book's prose calls its pages and exercises."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from sphinx_external_toc.parsing import parse_toc_yaml

from iclbook.publish.chapters import pages

EXERCISE = re.compile(
    r"^(?P<fence>`{3,}|:{3,})\{exercise\} (?P<title>.+?) *★*\n:label: (?P<label>\S+)"
    r"(?s:.*?)^(?P=fence)$",
    re.M,
)


@dataclass(frozen=True)
class Name:
    title: str
    number: str | None  #: such as "Chapter 4", "Appendix B" or "Exercise 4.1"

    @property
    def in_a_sentence(self) -> str:
        return self.number or f"“{self.title}”"


def read_names(root: Path) -> dict[str, Name]:
    """By the last part of a page's name, or by an exercise's label."""
    parts = parse_toc_yaml(root / "_toc.yml").root.subtrees
    numbered = [page for part in parts if part.numbered for page in part.files()]
    names = {}
    outside_chapters = itertools.count(1)  # Sphinx numbers those in one series
    for page in pages(root):
        text = (root / f"{page}.md").read_text("utf-8-sig")
        heading = re.search(r"^# (.+?)(?: \((Appendix .)\))?$", text, re.MULTILINE)
        title, appendix = heading.groups() if heading else (page, None)
        count = numbered.index(page) + 1 if page in numbered else None
        names[Path(page).name] = Name(
            title, appendix or (f"Chapter {count}" if count else None)
        )
        for place, found in enumerate(EXERCISE.finditer(text), 1):
            number = f"{count}.{place}" if count else next(outside_chapters)
            names[found["label"]] = Name(found["title"], f"Exercise {number}")
    return names


def describe_target(target: str, names: dict[str, Name]) -> str:
    """A label that has no name is given by its words."""
    name = names.get(PurePosixPath(target).name)
    return name.in_a_sentence if name else target.replace("-", " ")
