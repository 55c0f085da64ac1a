"""The parts of the manual that come from the code, each put where its marker stands."""

import importlib
import importlib.util
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

from sphinx.application import Sphinx
from sphinx.ext.autodoc.mock import mock
from tabulate import tabulate

from iclbook.locations import LIBRARY

#: autodoc stands in for these, so that the reference is whole without the extra `train`.
MISSING = [] if importlib.util.find_spec("torch") else ["torch"]
_CODE_OR_MARKUP = re.compile(r"(`+).*?\1|[|*]|_\b", re.S)


def fill_in(app: Sphinx, page: str, source: list[str]) -> None:
    marker = re.compile(rf"^<!-- generated: ({'|'.join(_PARTS)}) -->$", re.M)
    source[0] = marker.sub(lambda found: "\n\n".join(_PARTS[found[1]]()), source[0])


def modules_with(pattern: str) -> Iterator[str]:
    """The library's modules in which some line starts with this."""
    for path in LIBRARY.rglob("*.py"):
        if re.search(f"^{pattern}", path.read_text("utf-8"), re.M):
            parts = path.relative_to(LIBRARY.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


def skip_member(app: Sphinx, what: str, name: str, member: Any, *_: Any) -> bool | None:
    """Of a class, only our own methods are listed. Its docstring gives its attributes."""
    home = str(getattr(member, "__module__", ""))
    return None if inspect.isroutine(member) and home.startswith("iclbook") else True


def escape(app: Sphinx, what: str, _: str, __: Any, ___: Any, lines: list[str]) -> None:
    """Docstrings are plain text with `code`, where Sphinx would see markup in |x| or P*."""
    prose, *examples = "\n".join(lines).partition("\nExamples\n")
    prose = _CODE_OR_MARKUP.sub(lambda m: m[0] if m[1] else f"\\{m[0]}", prose)
    if what == "data":  # napoleon takes whatever precedes a colon for its type
        prose = f":{prose}"
    lines[:] = "".join([prose, *examples]).split("\n")


def _reference() -> Iterator[str]:
    for name in sorted(modules_with("__all__ =")):
        module = importlib.import_module(name)
        yield f"## {name}\n{inspect.getdoc(module)}\n```{{py:currentmodule}} {name}\n```"
        for public in module.__all__:
            with mock(MISSING):
                value = getattr(module, public)
            if inspect.isclass(value):
                # A class with attributes in place of parameters is a result: nobody calls it.
                call = "()" if "Attributes\n" in (value.__doc__ or "") else ""
                entry = f"autoclass:: {public}{call}"
            elif inspect.isroutine(value):
                entry = f"autofunction:: {public}"
            else:  # a constant's comment is in the module that defines it
                homes = modules_with(rf"{public}\b.*=")
                home = min(m for m in homes if m.startswith(name))
                entry = f"autodata:: {home}.{public}"
            yield f"### `{public}`\n```{{eval-rst}}\n.. {entry}\n```"


def _stored_results() -> Iterator[str]:
    from iclbook.experiments.catalogue import CATALOGUE, status

    rows = [[f"`{name}`", r.description, status(r)] for name, r in CATALOGUE.items()]
    yield tabulate(rows, ["Name", "What it is", "Cost"], "github")


def _stored_arrays() -> Iterator[str]:
    from iclbook.experiments.catalogue import EXPERIMENTS

    rows = [
        ["" if place else f"`{name}`", "`" + arrays.replace(", ", "`, `") + "`", meaning]
        for name, experiment in sorted(EXPERIMENTS.items())
        for place, (arrays, meaning) in enumerate(experiment.arrays.items())
    ]
    yield tabulate(rows, ["Experiment", "Array", "Contents"], "github")


_PARTS: dict[str, Callable[[], Iterator[str]]] = {
    "reference": _reference,
    "stored results": _stored_results,
    "stored arrays": _stored_arrays,
}
