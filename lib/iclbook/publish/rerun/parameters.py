"""What a chapter's parameters cell declares, and whether a reader's values meet it."""

import ast
import difflib
import itertools
import math
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import click
from nbformat import NotebookNode

from iclbook.book import symbols
from iclbook.publish.chapters import BookError, read_chapters, tagged
from iclbook.publish.rerun.given_values import Texts, split

MAX_LIST_LENGTH = 32
MAX_RUNS = 200
Values = dict[str, Any]
_KINDS = {int: "integer", float: "number", bool: "true or false", str: "text"}


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any
    meaning: str
    interval: str | None  #: such as "[2, 64)"

    @property
    def is_list(self) -> bool:
        return isinstance(self.default, list)

    @property
    def kind(self) -> type:
        return type(self.default[0] if self.is_list else self.default)

    @property
    def allowed(self) -> str:
        one = _KINDS[self.kind] + (f" in {self.interval}" if self.interval else "")
        return f"list, each {one}" if self.is_list else one

    def check(self, text: str) -> Any:
        """One value, or one entry of a list."""
        with suppress(ArithmeticError, click.BadParameter):
            if self.kind in (str, bool):
                return text if self.kind is str else click.BOOL(text)
            # Decimal reads 30.0 and 1e3 exactly, whichever kind they are meant to be.
            if self._admits(number := Decimal(text)):
                return self.kind(number) + 0  # adding zero turns -0.0 into 0.0
        given = f"{self.name} = {text[:40]!r}"
        raise BookError(f"{given} is not allowed; expected: {self.allowed}")

    def _admits(self, number: Decimal) -> bool:
        interval = self.interval or "(-1e308, 1e308)"
        low, high = map(Decimal, interval[1:-1].split(","))
        above = number >= low if interval[0] == "[" else number > low
        below = number <= high if interval[-1] == "]" else number < high
        if self.kind is int:
            return above and below and number == int(number)
        return above and below and (float(number) == 0) == (number == 0)  # no underflow


def find_chapter(root: Path, name: str) -> tuple[str, NotebookNode]:
    """By its name, or by its path as a shell completes it."""
    name = name.replace("\\", "/").rpartition("chapters/")[2].removesuffix(".md")
    if found := read_chapters(root, only=name):
        return name, found[name]
    raise BookError(unknown("chapter", name, read_chapters(root)))


def declared(notebook: NotebookNode) -> dict[str, Parameter]:
    """A comment that ends in ", in [2, 64]" gives a range of the chapter's own."""
    parameters = {}
    for line in "\n".join(tagged(notebook, "parameters")).splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        try:
            (statement,) = ast.parse(line).body
            name, default = statement.targets[0].id, ast.literal_eval(statement.value)  # type: ignore[attr-defined]
        except (SyntaxError, ValueError, AttributeError):
            raise BookError(f"a parameter must be one literal, not: {line}") from None
        comment = line.encode()[statement.end_col_offset :].decode().strip(" #")
        own = re.fullmatch(r"(.*), in ([\[(][^,]+, [^,]+[\])])", comment)
        usual = symbols.RANGES.get(name) or symbols.RANGES.get(name.removesuffix("s"))
        meaning, interval = own.groups() if own else (comment, usual)
        parameters[name] = Parameter(name, default, meaning, interval)
    return parameters


def resolve(parameters: dict[str, Parameter], given: Texts) -> list[Values]:
    """The changed values of each run: one run, or one for every combination of a sweep."""
    choices = {}
    for name, texts in given.items():
        if not (parameter := parameters.get(name)):
            raise BookError(unknown("parameter", name, parameters))
        if parameter.kind is not str:
            texts = [v for text in texts for v in split(name, text, parameter.is_list)]
        limit = MAX_LIST_LENGTH if parameter.is_list else MAX_RUNS
        if not 1 <= len(texts) <= limit:
            raise BookError(f"{name} takes 1 to {limit} values, got {len(texts)}")
        values = [parameter.check(text) for text in texts]
        if len(set(values)) < len(values):
            raise BookError(f"{name} = {values} repeats; is a comma meant as a point?")
        choices[name] = [values] if parameter.is_list else values

    if (count := math.prod(map(len, choices.values()))) > MAX_RUNS:
        raise BookError(f"the sweep has {count} runs, and the limit is {MAX_RUNS}")
    rows = itertools.product(*choices.values())
    runs = [dict(zip(choices, row, strict=True)) for row in rows]
    try:
        for changes in runs:
            symbols.check_counts(with_defaults(parameters, changes))
    except ValueError as error:
        raise BookError(str(error)) from None
    return runs


def with_defaults(parameters: dict[str, Parameter], changes: Values) -> Values:
    return {name: parameter.default for name, parameter in parameters.items()} | changes


def unknown(what: str, name: str, known: Collection[str]) -> str:
    meant = symbols.PAPERS_SYMBOLS.get(name.lower(), name.lower())
    nearest = difflib.get_close_matches(meant, known, n=1, cutoff=0.4)
    hint = f" Did you mean {nearest[0]}?" if nearest else ""
    return f"there is no {what} {name[:40]!r}.{hint} The choices are: {', '.join(known)}"
