"""The book's exercises, each with its check, and the choice of those to mark."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode

from iclbook.publish import myst
from iclbook.publish.chapters import BookError, has_tag
from iclbook.publish.names import read_names, read_weeks

CHECK = re.compile(r"^def (check_\w+)", re.M)


@dataclass
class Exercise:
    chapter: str
    label: str
    number: str  #: such as "4.1"
    check: str = ""  #: the name of that function; empty if a person must read the answer


def read_exercises(root: Path, chapters: Mapping[str, NotebookNode]) -> list[Exercise]:
    """In reading order. A check belongs to the last exercise above it."""
    names, exercises = read_names(root), []
    for chapter, notebook in chapters.items():
        for cell in notebook.cells:
            if (found := myst.directive(cell)).name == "exercise":
                number = names[found.label].in_a_sentence.removeprefix("Exercise ")
                exercises.append(Exercise(chapter, found.label, number))
            elif has_tag(cell, "check") and (check := CHECK.search(cell.source)):
                exercises[-1].check = check[1]
    return exercises


def choose(
    root: Path, exercises: list[Exercise], weeks: Collection[int], wanted: Collection[str]
) -> list[Exercise]:
    """The homework of some weeks, and others by number or label."""
    names = set(wanted)
    for name in sorted(names - {name for e in exercises for name in (e.number, e.label)}):
        raise BookError(f"there is no exercise {name[:40]!r}. Give its number or label")
    for week in weeks:
        if week not in (homework := read_weeks(root)):
            raise BookError(f"there is no week {week}. The choices are: {list(homework)}")
        names.update(homework[week])
    return [e for e in exercises if e.number in names or e.label in names]
