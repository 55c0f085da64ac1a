"""One source, three editions: solutions folded, left out, or laid open."""

import copy
import re
from typing import Literal

from nbformat import NotebookNode

from iclbook.publish import myst
from iclbook.publish.chapters import BookError, has_tag

Edition = Literal["reader", "student", "instructor"]

_RUN_WITH_NO_EDITION = re.compile(r"iclbook run \w+/\w+\b(?!(?:\\\n|[^`\n])*--edition)")
_PROMPTS = {"code_prompt_show": "Show the check", "code_prompt_hide": "Hide the check"}


def in_edition(chapter: str, notebook: NotebookNode, edition: Edition) -> NotebookNode:
    edited = copy.deepcopy(notebook)
    if edition == "student":
        edited.cells = _without_solutions(chapter, edited.cells)
    for cell in edited.cells:
        if has_tag(cell, "check"):
            cell.metadata["mystnb"] = _PROMPTS
        if edition == "instructor" and myst.directive(cell).name == "solution-start":
            cell.source = cell.source.replace(":class: dropdown\n", "")
    return edited


def command_in_edition(text: str, edition: Edition) -> str:
    """In what a student reads, each `iclbook run CHAPTER` asks for the student's edition."""
    if edition != "student":
        return text
    return _RUN_WITH_NO_EDITION.sub(r"\g<0> --edition student", text)


def _without_solutions(chapter: str, cells: list[NotebookNode]) -> list[NotebookNode]:
    kept, inside = [], False
    for cell in cells:
        if myst.directive(cell).name == ("solution-end" if inside else "solution-start"):
            inside = not inside
        elif not inside:
            kept.append(cell)
    # Any other spelling would pass through, and hand the answer to the students.
    if inside or any(re.search(r"\{solution(-\w+)?\}", cell.source) for cell in kept):
        raise BookError(
            f"{chapter}: each solution must lie between a solution-start and a solution-end"
        )
    return kept
