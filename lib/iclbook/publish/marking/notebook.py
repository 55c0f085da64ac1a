"""Marking one notebook: it runs from the top, with the book's checks and parameters."""

import json
import re
import tempfile
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_notebook

from iclbook.locations import LIBRARY
from iclbook.publish.chapters import tagged
from iclbook.publish.editions import in_edition
from iclbook.publish.execution import CellError, execute
from iclbook.publish.marking import sandbox
from iclbook.publish.marking.exercises import CHECK, Exercise
from iclbook.publish.marking.in_kernel import NO_ANSWER, STARTED, Results
from iclbook.publish.marking.submissions import Submission

MAX_KERNELS = 8  # for one notebook: each hang or crash uses one up
_BOOK_SECONDS = 600  # at least, for one of the book's own cells
_HAS_CODE = re.compile(r"^\s*[^#\s]", re.M)
# It is kept on the shell, where neither %reset nor a name of the student's can remove it.
_MARKER = "__import__('IPython').get_ipython().iclbook_marker"


def mark(
    work: Submission,
    chapter: NotebookNode,
    exercises: list[Exercise],
    seconds: int,
    trust: bool,
    stop: threading.Event,
) -> None:
    """Fills in the results and remarks. The `exercises` are of this chapter, and have checks."""
    book = _code(in_edition(work.chapter, chapter, "student"))
    results: Results = dict.fromkeys(CHECK.findall("\n".join(book)), ("not set", ""))
    results |= {exercise.check: (NO_ANSWER, "") for exercise in exercises}
    cells: list[str] = []
    for source, sets_parameters in work.cells:
        cells += [source, *tagged(chapter, "parameters")] if sets_parameters else [source]
    cells = [*filter(None, cells), f"{_MARKER}.finish()"]
    own = {source for source, _ in work.cells if _HAS_CODE.search(source)} - set(book)
    if own & set(_code(chapter)):
        work.remarks.append("It holds a cell of the book's own solutions.")

    def run_kernel(scratch: Path) -> bool:
        """Whether it must go again, without the check or the cell that ended this kernel."""
        log, folder = scratch / "log", work.copy_files(scratch / "files")
        first = new_code_cell(
            f"__import__('sys').path.append({str(LIBRARY.parent)!r})\n"
            "from iclbook.publish.marking.in_kernel import Marker\n"
            f"{_MARKER} = Marker({book!r}, {results!r}, {str(log)!r}, {str(folder)!r})"
        )
        rest = [new_code_cell(c, metadata={"tags": ["raises-exception"]}) for c in cells]
        started, ending = [], None

        def limit(cell: NotebookNode) -> int | None:
            if cell.source == first.source:
                return None
            started.append(cell.source)
            return max(seconds, _BOOK_SECONDS) if cell.source in book else seconds

        notebook = new_notebook(cells=[first, *rest])
        confine = None if trust else partial(sandbox.command, str(scratch))
        try:
            execute(notebook, scratch / "store", stop, limit, confine)
        except TimeoutError:
            ending = "too slow", f"ran for more than {seconds} s."
        except CellError:
            if not started:  # the book's own code failed, which is no student's fault
                raise
            ending = "crashed", "ended the kernel."
        results.update(_read_log(log, results))
        work.remarks += [
            f"{_opening(cell.source)} raised {output.ename}: {output.evalue[:200]}."
            for cell in notebook.cells
            for output in cell.outputs
            if output.output_type == "error"
        ]
        if not ending or stop.is_set():
            return False
        if cut_short := [check for check in results if results[check][0] == STARTED]:
            results.update(dict.fromkeys(cut_short, ending))
        else:
            work.remarks.append(f"{_opening(cells.pop(len(started) - 1))} {ending[1]}")
        return True

    again, kernels = bool(own), 0
    while again and (kernels := kernels + 1) <= MAX_KERNELS:
        with tempfile.TemporaryDirectory() as scratch:
            again = run_kernel(Path(scratch))
    for exercise in exercises:
        result, remark = results[exercise.check]
        if again and result == NO_ANSWER:
            result = "not reached"
        work.results[exercise.label] = result
        if remark:
            work.remarks.append(f"Exercise {exercise.number}: {remark}")


def _read_log(log: Path, checks: Results) -> Results:
    with suppress(ValueError, TypeError, LookupError):  # a student's code can write to it
        if log.is_file() and not log.is_symlink():
            logged = json.loads(log.read_bytes())
            return {c: (str(logged[c][0]), str(logged[c][1])) for c in checks}
    return {}


def _code(notebook: NotebookNode) -> list[str]:
    return [cell.source.strip() for cell in notebook.cells if cell.cell_type == "code"]


def _opening(cell: str) -> str:
    lines = [line for line in cell.splitlines() if line.strip() and line[0] != "#"]
    return f"The cell `{(lines or [cell])[0][:60]}`"
