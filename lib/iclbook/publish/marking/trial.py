"""Marking one notebook: the book's chapter, then the student's steps, in a kernel of its own."""

import json
import re
import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from iclbook.publish.editions import in_edition
from iclbook.publish.execution import CellError, CellTimeout, execute
from iclbook.publish.marking import steps
from iclbook.publish.marking.exercises import Exercise
from iclbook.publish.marking.steps import Step
from iclbook.publish.marking.submissions import Submission

PASSED = "passed"
MAX_KERNELS = 8  # for one notebook: each hang or crash uses one up
# It is kept on the shell, where neither %reset nor a name of the student's can remove it.
_MARKER = "get_ipython().iclbook_marker"


@dataclass
class Marks:
    chapter: str = ""
    results: dict[Exercise, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    @property
    def passed(self) -> int:
        return list(self.results.values()).count(PASSED)


def mark(
    submission: Submission,
    chapter: NotebookNode,
    exercises: list[Exercise],
    seconds: int,
    stop: threading.Event,
) -> Marks:
    """The `exercises` are of this chapter, and have checks."""
    book = _code(in_edition(submission.chapter, chapter, "student"))
    own = [cell.strip() for cell in submission.cells if cell.strip() not in book]
    by_check = {str(exercise.check): exercise for exercise in exercises}
    waiting, remarks = steps.plan(own, list(by_check))
    marks = Marks(submission.chapter, dict.fromkeys(exercises, "no answer"), remarks)
    if all(step.is_check for step in waiting):
        return marks
    if set(own) & set(_code(chapter)):
        marks.remarks.append("It holds a cell of the book's own solutions.")

    marks.results = dict.fromkeys(exercises, "not reached")
    for _ in range(MAX_KERNELS):
        if stop.is_set() or not any(step.is_check for step in waiting):
            break
        taken, failure = _take(book, waiting, seconds, stop)
        for step, (result, remark) in taken.items():
            if step.is_check:
                marks.results[by_check[step.source]] = result
                remark = remark and f"{by_check[step.source].title}: {remark}"
            elif remark:
                remark = f"`{step.source.splitlines()[0][:60]}` {remark}"
            if remark and remark not in marks.remarks:
                marks.remarks.append(remark)
        # A new kernel repeats the statements, less the one that ended the last.
        waiting = [
            s for s in waiting if s is not failure and not (s.is_check and s in taken)
        ]
    return marks


def _code(notebook: NotebookNode) -> list[str]:
    return [cell.source.strip() for cell in notebook.cells if cell.cell_type == "code"]


def _take(
    book: list[str], waiting: list[Step], seconds: int, stop: threading.Event
) -> tuple[dict[Step, tuple[str, str]], Step | None]:
    """The result of each step that one kernel reached, and the step that ended it early."""
    last = max(index for index, step in enumerate(waiting) if step.is_check)
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        checks = re.findall(r"^def (check_\w+)\(answer\)", "\n".join(book), re.M)
        first = new_code_cell(
            "from iclbook.publish.marking import in_kernel\n"
            f"{_MARKER} = in_kernel.Marker({book!r}, {checks!r}, {str(log)!r})"
        )
        cells = [
            new_code_cell(f"{_MARKER}.take({step.source!r}, {step.is_check})")
            for step in waiting[: last + 1]
        ]
        ending = None
        try:
            execute(
                new_notebook(cells=[first, *cells]),
                Path(scratch, "store"),
                stop,
                lambda cell: None if cell.source == first.source else seconds,
            )
        except CellError as error:
            if (
                not log.exists()
            ):  # the book's own code failed, which is no student's fault
                raise
            ending = ("crashed", "ended the kernel.")
            if isinstance(error, CellTimeout):
                ending = ("too slow", f"ran for more than {seconds} s.")
        results = [tuple(json.loads(line)) for line in log.read_bytes().splitlines()]
    taken = dict(zip(waiting, [*results, *filter(None, [ending])], strict=False))
    return taken, next(reversed(taken)) if ending else None
