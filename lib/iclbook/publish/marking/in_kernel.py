"""What runs inside the kernel that marks one notebook."""

import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from iclbook.book.answers import WrongAnswer

PASSED, WRONG, NO_ANSWER, STARTED = "passed", "wrong", "no answer", "started"
Results = dict[str, tuple[str, str]]  #: for each check, its result and a remark
_REMARK = 400  # characters, at most


class Marker:
    def __init__(self, cells: list[str], results: Results, log: str, folder: str) -> None:
        """Runs the chapter apart, and from then on gives each cell the book's own checks."""
        shell: Any = InteractiveShell.instance()
        # An endless loop that prints would otherwise fill the memory of `iclbook mark`.
        shell.display_pub.publish = lambda *_, **__: None
        sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
        self._book: dict[str, Any] = {"__name__": "__main__"}
        for cell in cells:
            exec(shell.transform_cell(cell), self._book)
        self._student: dict[str, Any] = shell.user_ns
        self._student.update(self._book)  # for a notebook that holds only the answers
        self._results, self._log = results, Path(log)
        shell.events.register("pre_run_cell", self._before_a_cell)
        os.chdir(folder)

    def finish(self) -> None:
        """Tries the last version of each answer that has not earned its tick."""
        for check in self._results:
            answer = self._student.get(name := check.removeprefix("check_"))
            if callable(answer) and answer is not self._book.get(name):
                self._check(check, answer)

    def _before_a_cell(self, _: object) -> None:
        self._student.update({c: partial(self._check, c) for c in self._results})
        for name in ("exit", "quit"):  # Python's own end a cell, and these the kernel
            self._student.pop(name, None)

    def _check(self, check: str, answer: Any) -> None:
        if self._results[check][0] not in (NO_ANSWER, WRONG):
            return
        self._write(check, STARTED)
        try:
            self._book[check](answer)
        except WrongAnswer as wrong:
            self._write(check, WRONG, str(wrong.args[0]))
        except BaseException as error:  # the student's code may raise anything
            self._write(check, WRONG, f"{type(error).__name__}: {error}.")
        else:
            self._write(check, PASSED)

    def _write(self, check: str, result: str, remark: str = "") -> None:
        self._results[check] = result, " ".join(remark.split())[:_REMARK]
        self._log.write_text(json.dumps(self._results), "utf-8")
