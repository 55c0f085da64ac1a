"""The book's exercises, each with its check, and the choice of those to mark."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode

from iclbook.publish.chapters import BookError
from iclbook.publish.editions import is_check
from iclbook.publish.names import EXERCISE, read_names

_SYLLABUS = "chapters/course/syllabus.md"


@dataclass(frozen=True)
class Exercise:
    chapter: str
    label: str
    number: str  #: such as "4.1"
    check: str | None  #: the name of that function; None if a person must read the answer

    @property
    def title(self) -> str:
        return f"Exercise {self.number}"


def read_exercises(root: Path, chapters: Mapping[str, NotebookNode]) -> list[Exercise]:
    """In reading order. A check belongs to the last exercise above it."""
    names, exercises = read_names(root), []
    for chapter, notebook in chapters.items():
        checks: dict[str, str | None] = {}
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                checks |= {
                    found["label"]: None for found in EXERCISE.finditer(cell.source)
                }
            elif is_check(cell) and checks:
                defined = re.search(r"^def (check_\w+)", cell.source, re.M)
                checks[next(reversed(checks))] = defined and defined[1]
        for label, check in checks.items():
            number = names[label].in_a_sentence.removeprefix("Exercise ")
            exercises.append(Exercise(chapter, label, number, check))
    return exercises


def choose(
    root: Path, exercises: list[Exercise], weeks: Collection[int], wanted: Collection[str]
) -> list[Exercise]:
    """The homework of some weeks, and others by number or label. With neither, all."""
    if not weeks and not wanted:
        return exercises
    known = {name for e in exercises for name in (e.number, e.label)}
    for name in sorted(set(wanted) - known):
        raise BookError(
            f"there is no exercise {name[:40]!r}. Give its number, such as 4.1, or its label"
        )
    names = set(wanted).union(*(_references(root, week) for week in weeks))
    return [e for e in exercises if e.number in names or e.label in names]


def _references(root: Path, week: int) -> list[str]:
    text = (root / _SYLLABUS).read_text("utf-8-sig")
    weeks = dict(re.findall(r"^## Week (\d+)(.*?)(?=^## |\Z)", text, re.M | re.S))
    if str(week) not in weeks:
        raise BookError(f"there is no week {week}. The choices are: {', '.join(weeks)}")
    return re.findall(r"\{ref\}`(?:[^`]*<)?([\w-]+)>?`", weeks[str(week)])
