"""Trying a student's function on some cases, and saying in plain words how it is off."""

import copy
import reprlib
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from iclbook.validation import Array

__all__ = ["Case", "WrongAnswer", "examine"]

PASSED = "✓ The answer passes its check."
_SHOWN_ENTRIES = 6  # of an array, beyond which its shape must do


class WrongAnswer(AssertionError):
    """What a check raises. A notebook shows its message alone, with no traceback.

    Examples
    --------
    >>> from iclbook.book.answers import Case, WrongAnswer, examine
    >>> def double(x):
    ...     2 * x
    >>> try:
    ...     examine(double, [Case([4], 8)])
    ... except WrongAnswer as wrong:
    ...     print(wrong)
    ✗ Not yet. double(4) returned nothing. Does it end with a return statement?
    """

    def __str__(self) -> str:
        return f"✗ Not yet. {super().__str__()}"

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@dataclass(frozen=True)
class Case:
    """One trial of an answer.

    Parameters
    ----------
    arguments
        What the answer is called with, in a list or a tuple.
    expected
        The right result: a number, or an array of the right shape.
    hints
        For each known mistake, a sentence about it, and the result that it would give here.
    then
        If the result cannot be compared directly, this turns it into what can.

    Examples
    --------
    >>> from iclbook.book.answers import Case
    >>> Case([3], 6, {"Double it, and do not square it.": 9}).expected
    6
    """

    arguments: list[Any] | tuple[Any, ...]
    expected: ArrayLike
    hints: Mapping[str, ArrayLike] = field(default_factory=dict)
    then: Callable[[Any], ArrayLike] | None = None


def examine(
    answer: Callable[..., Any],
    cases: list[Case],
    *,
    rtol: float = 0.0,
    atol: float = 0.0,
    of: str = "",
    using: Callable[..., Any] | None = None,
) -> None:
    """Print ✓ if a function gets every case right, or raise `WrongAnswer` for the first miss.

    Parameters
    ----------
    answer
        The function to try.
    cases
        At least two with different results, so that a constant cannot pass.
    rtol, atol
        The relative and the absolute tolerance.
    of
        In words, what a case's `then` gives, such as "the ratio of the two risks".
    using
        If the answer cannot be called directly, this is called in its place, with the
        answer and then the case's arguments.

    Examples
    --------
    >>> from iclbook.book.answers import Case, examine
    >>> examine(lambda x: 2 * x, [Case([4], 8), Case([-1], -2)])
    ✓ The answer passes its check.
    """
    if not callable(answer):
        raise WrongAnswer(
            f"The check was given {_shown(answer)}, and needs a function. Pass it the "
            "function's name, with no brackets after it."
        )
    if not cases:
        raise ValueError("cases must not be empty")
    for case in cases:
        trial = _Trial(answer, case, rtol, atol)
        if complaint := trial.complaint(of, using):
            raise WrongAnswer(complaint)
    print(PASSED)


class _NothingReturned(Exception):
    pass


@dataclass(frozen=True)
class _Trial:
    answer: Callable[..., Any]
    case: Case
    rtol: float
    atol: float

    def complaint(self, of: str, using: Callable[..., Any] | None) -> str:
        name = getattr(self.answer, "__name__", "answer").replace("<lambda>", "answer")
        given = ", ".join(map(_shown, self.case.arguments))
        call = f"{name}, tried on {given}," if using else f"{name}({given})"
        try:
            # An answer may change its arguments, which other cases may share.
            arguments = copy.deepcopy(self.case.arguments)
            result = using(self._ask, *arguments) if using else self._ask(*arguments)
        except _NothingReturned:
            return f"{call} returned nothing. Does it end with a return statement?"
        except Exception as error:  # the student's code may raise anything
            return f"{call} stopped with {self._described(error)}"

        returned = f"{call} returned {_shown(result)}"
        expected = np.asarray(self.case.expected, dtype=float)
        try:
            with np.errstate(all="ignore"):
                found = np.asarray(self.case.then(result) if self.case.then else result)
            if np.iscomplexobj(found) and np.any(found.imag):
                return f"{returned}, and the result should be real."
            values = found.real.astype(float)
        except Exception as error:
            return f"{returned}, which the check cannot use ({error})."
        if self.case.then:
            returned += (
                f". With that, {of or 'what the check measures'} is {_shown(values)}"
            )
        if values.shape != expected.shape:
            return f"{returned}. That is {_size(values)}, and it should be {_size(expected)}."
        if self._agree(values, expected).all():
            return ""
        hint = self._hint(values, expected)
        return f"{returned}{self._how_far(values, expected)}{hint and f' Hint: {hint}'}"

    def _ask(self, *arguments: Any) -> Any:
        if (result := self.answer(*arguments)) is None:
            raise _NothingReturned
        return result

    def _described(self, error: Exception) -> str:
        file = getattr(getattr(self.answer, "__code__", None), "co_filename", None)
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.line for frame in frames if frame.filename == file and frame.line]
        place = f"\nIt was at the line: {lines[-1]}" if lines else ""
        return f"{type(error).__name__}: {error}{place}"

    def _agree(self, values: Array, target: ArrayLike) -> Any:
        return np.isclose(values, target, rtol=self.rtol, atol=self.atol)

    def _how_far(self, values: Array, expected: Array) -> str:
        wrong = ~self._agree(values, expected)
        place = tuple(np.argwhere(wrong)[0].tolist())
        value, right = float(values[place]), float(expected[place])
        where = ", and"
        if values.ndim:
            where = (
                f". {wrong.sum()} of its {values.size} entries are off. "
                f"Entry {list(place)} is {value:.6g}, and"
            )
        if not np.isfinite(value - right):
            return f"{where} it should be {right:.6g}."
        allowed = self.atol + self.rtol * abs(right)
        return (
            f"{where} it should be {right:.6g}. That is too "
            f"{'high' if value > right else 'low'} by {abs(value - right):.3g}"
            + (f", and the check allows {allowed:.2g}." if allowed else ".")
        )

    def _hint(self, values: Array, expected: Array) -> str:
        slips: dict[str, ArrayLike] = {
            "Check the sign.": -expected,
            "Look for a factor of 2 too many.": 2 * expected,
            "Look for a missing factor of 2.": expected / 2,
        }
        known = {**self.case.hints, **({} if self.case.then else slips)}
        return next((h for h, v in known.items() if self._agree(values, v).all()), "")


def _size(array: Array) -> str:
    return f"an array of shape {array.shape}" if array.ndim else "a single number"


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.size > _SHOWN_ENTRIES:
        return f"<array of shape {value.shape}>"
    if isinstance(value, np.ndarray | np.generic):
        return _shown(value.tolist())
    if isinstance(value, list | tuple) and len(value) <= _SHOWN_ENTRIES:
        inside = ", ".join(map(_shown, value))
        return f"[{inside}]" if isinstance(value, list) else f"({inside})"
    if isinstance(value, float):
        return f"{value:.6g}"
    return getattr(value, "__name__", None) or reprlib.repr(value)
