"""What runs inside the kernel that marks one notebook."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from iclbook.book.answers import WrongAnswer
from iclbook.publish.marking.steps import function_name

_REMARK = 400  # characters, at most


class Marker:
    def __init__(self, cells: list[str], checks: list[str], log: str) -> None:
        """Runs the chapter, and then creates the log: a file, which no printing can reach."""
        shell: Any = InteractiveShell.instance()
        shell.display_pub.publish = lambda *_, **__: None
        # The checks, and all that they use. The student's code gets a copy of these names.
        self._book: dict[str, Any] = {"__name__": "__main__"}
        with _silenced():
            for cell in cells:
                exec(shell.transform_cell(cell), self._book)
        self._student: dict[str, Any] = shell.user_ns
        self._student.update(self._book)
        for name in (
            "exit",
            "quit",
        ):  # Python's own end a statement, and these the kernel
            self._student.pop(name, None)
        self._checks, self._log = checks, Path(log)
        self._offered: dict[str, Any] = {}  # what the student last passed to each check
        self._log.touch()

    def take(self, source: str, is_check: bool) -> None:
        """Take one step, and add its result and a remark to the log."""
        with _silenced():
            result, remark = self._check(source) if is_check else self._run(source)
        with self._log.open("a", encoding="utf-8") as file:
            print(json.dumps([result, " ".join(remark.split())[:_REMARK]]), file=file)

    def _run(self, statement: str) -> tuple[str, str]:
        self._student.update({c: partial(self._offer, c) for c in self._checks})
        try:
            exec(statement, self._student)
        except BaseException as error:  # the student's code may raise anything
            return "error", f"raised {_described(error)}"
        return "done", ""

    def _offer(self, check: str, answer: Any) -> None:
        self._offered[check] = answer

    def _check(self, check: str) -> tuple[str, str]:
        if (answer := self._answer(check)) is None:
            return "no answer", ""
        try:
            self._book[check](answer)
        except WrongAnswer as wrong:
            return "wrong", str(wrong.args[0])
        except BaseException as error:
            return "wrong", _described(error)
        return "passed", ""

    def _answer(self, check: str) -> Callable[..., Any] | None:
        """The function of the name that was asked for, or else the one passed to the check."""
        named = self._student.get(name := function_name(check))
        own = None if named is self._book.get(name) else named
        return next(filter(callable, [own, self._offered.get(check)]), None)


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}."


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """An endless loop that prints would otherwise fill the memory of `iclbook mark`."""
    with (
        open(os.devnull, "w", encoding="utf-8") as nowhere,
        contextlib.redirect_stdout(nowhere),
        contextlib.redirect_stderr(nowhere),
    ):
        yield
