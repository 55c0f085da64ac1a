"""The cells in which a student answers, one or two below each exercise of a lab notebook."""

import copy
from collections.abc import Iterator, Mapping

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from iclbook.publish.editions import is_check
from iclbook.publish.names import EXERCISE, Name


def with_room_to_answer(
    notebook: NotebookNode, names: Mapping[str, Name]
) -> NotebookNode:
    """Every exercise gets a cell for words. One that has a check first gets one for code."""
    cells = [piece for cell in notebook.cells for piece in _cut_after_exercises(cell)]
    lab, unanswered = copy.copy(notebook), None
    lab.cells = []
    for cell, following in zip(cells, [*cells[1:], None], strict=True):
        lab.cells.append(cell)
        if cell.cell_type == "markdown" and (found := EXERCISE.search(cell.source)):
            unanswered = names[found["label"]].number
        if not unanswered or (following and is_check(following)):
            continue
        if is_check(cell):
            lab.cells += [
                new_code_cell(f"# Your answer to {unanswered}, then its check.\n"),
                _for_words(f"Your reasoning for {unanswered}"),
            ]
        else:
            lab.cells.append(_for_words(f"Your answer to {unanswered}"))
        unanswered = None
    return lab


def _for_words(title: str) -> NotebookNode:
    cell: NotebookNode = new_markdown_cell(
        f"**{title}.** *Double-click here to write it.*"
    )
    return cell


def _cut_after_exercises(cell: NotebookNode) -> Iterator[NotebookNode]:
    if cell.cell_type != "markdown" or not EXERCISE.search(cell.source):
        yield cell
        return
    ends = [found.end() for found in EXERCISE.finditer(cell.source)]
    for start, end in zip([0, *ends], [*ends, None], strict=True):
        if text := cell.source[start:end].strip():
            yield new_markdown_cell(text)
