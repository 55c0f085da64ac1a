"""One source, three editions: solutions folded, left out, or laid open."""

import copy
import re
from typing import Literal

from nbformat import NotebookNode

from iclbook.publish.chapters import BookError

Edition = Literal["reader", "student", "instructor"]

SOLUTION_START = re.compile(
    r"^(?:`{3,}|:{3,})\{solution-start\}.*\n(?::\w.*\n)*[`:]+", re.M
)
SOLUTION_END = re.compile(r"^(?:`{3,}|:{3,})\{solution-end\}\s*[`:]+", re.M)
_RUN_WITH_NO_EDITION = re.compile(r"iclbook run \w+/\w+\b(?!(?:\\\n|[^`\n])*--edition)")
_CHECK_PROMPTS = {
    "code_prompt_show": "Show the check",
    "code_prompt_hide": "Hide the check",
}


def in_edition(chapter: str, notebook: NotebookNode, edition: Edition) -> NotebookNode:
    edited = copy.deepcopy(notebook)
    if edition == "student":
        edited.cells = _without_solutions(chapter, edited.cells)
    for cell in edited.cells:
        if is_check(cell):
            cell.metadata["mystnb"] = _CHECK_PROMPTS
        if edition == "instructor" and cell.cell_type == "markdown":
            cell.source = SOLUTION_START.sub(
                lambda start: start[0].replace(":class: dropdown\n", ""), cell.source
            )
    return edited


def command_in_edition(text: str, edition: Edition) -> str:
    """In what a student reads, each `iclbook run CHAPTER` asks for the student's edition."""
    if edition != "student":
        return text
    return _RUN_WITH_NO_EDITION.sub(r"\g<0> --edition student", text)


def is_check(cell: NotebookNode) -> bool:
    return "check" in cell.metadata.get("tags", [])


def _without_solutions(chapter: str, cells: list[NotebookNode]) -> list[NotebookNode]:
    kept, inside = [], False
    for cell in cells:
        if cell.cell_type == "markdown":
            cell.source, inside = _outside_solutions(cell.source, inside)
            if cell.source.strip():
                kept.append(cell)
        elif not inside:
            kept.append(cell)
    # Any other spelling would pass through, and hand the answer to the students.
    if inside or any(re.search(r"\{solution(-\w+)?\}", cell.source) for cell in kept):
        raise BookError(
            f"{chapter}: each solution must lie between a solution-start and a solution-end"
        )
    return kept


def _outside_solutions(text: str, inside: bool) -> tuple[str, bool]:
    """What is left of a text that may begin inside a solution, and whether it ends in one."""
    kept = ""
    while mark := (SOLUTION_END if inside else SOLUTION_START).search(text):
        kept += "" if inside else text[: mark.start()]
        text, inside = text[mark.end() :], not inside
    return kept + ("" if inside else text), inside
