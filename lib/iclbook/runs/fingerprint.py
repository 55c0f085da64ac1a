"""Digests that change when a value does, or any of the user's code and values that it uses."""

import dis
import functools
import hashlib
import inspect
import math
import re
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher

from iclbook.runs import origins

# The second spelling is that of Python 3.14.
_LOOK_UP = re.compile(r"LOAD_CONST.* BINARY_(SUBSCR|OP\[\])")


class Fingerprint(NumpyHasher):  # type: ignore[misc]
    """joblib's hash, which also looks inside the user's functions, classes and modules.

    It gathers the `names` and the `modules` that the user's code mentions, and those of the
    user's own modules that are `imported` as it runs. The `digest` ignores the order of
    dictionaries, and `order` is a digest of that.
    """

    def __init__(self, value: Any) -> None:
        super().__init__()
        self.names: set[str] = set()
        self.imported: dict[str, ModuleType] = {}
        self._remembered: tuple[str, ...] = ()
        self.modules: set[str] = set()
        self._met: dict[int, tuple[int, Any]] = {}
        self._orders: list[Any] = []
        self.digest: str = self.hash(self._describe(value))
        self.order = hashlib.sha256(ascii(self._orders).encode()).hexdigest()[:16]

    def save(self, value: Any) -> None:
        """pickle calls this for each part of an object that `_describe` left whole."""
        value = origins.shared_generator(value) or value
        is_code = (
            isinstance(value, ModuleType) or origins.is_own(value) or _is_wrapper(value)
        )
        super().save(self._describe(value) if is_code or _is_table(value) else value)

    def _batch_setitems(self, items: Any, *rest: Any) -> None:
        # What an object has merely remembered is no part of its state.
        items = [item for item in items if item[0] not in self._remembered]
        self._orders.append([_rank(key) for key, _ in items])
        super()._batch_setitems(items, *rest)

    def save_reduce(self, *parts: Any, obj: Any = None) -> None:
        before = self._remembered
        self._remembered = tuple(
            name
            for kind in type(obj).__mro__
            for name, member in vars(kind).items()
            if isinstance(member, functools.cached_property)
        )
        super().save_reduce(*parts, obj=obj)
        self._remembered = before

    def _describe(self, value: Any, inside: tuple[int, ...] = ()) -> Any:
        """The value with all code replaced by its contents, which a pickle leaves out."""
        if id(value) in inside:
            return "itself"
        if origins.is_own(value):
            if id(value) in self._met:
                return ["again", self._met[id(value)][0]]
            self._met[id(value)] = len(self._met), value

        def each(*parts: Any) -> list[Any]:
            return [self._describe(part, (*inside, id(value))) for part in parts]

        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames, value.co_freevars
            return [value.co_code, value.co_exceptiontable, names, each(*value.co_consts)]
        if isinstance(value, FunctionType):
            closed = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            parts = each(value.__code__, defaults, closed, _sorted(self._globals(value)))
            return [sys.implementation.cache_tag, parts]
        if isinstance(value, functools.partial):
            return each(value.func, value.args, value.keywords)
        if inspect.ismethod(value):
            return each(value.__func__, value.__self__)
        if _is_wrapper(value):
            return each(value.__wrapped__)
        if isinstance(value, ModuleType):
            own = each(_sorted(origins.contents(value))) if origins.is_own(value) else []
            return ["module", value.__name__, *own]
        if isinstance(value, type) and origins.is_own(value):
            return ["class", value.__name__, each(value.__bases__, _members(value))]
        if _is_table(value):
            return each(type(value).__name__, *_columns(value))
        if type(value) in (list, tuple):
            return [type(value).__name__, each(*value)]
        if type(value) is dict:
            self._orders.append(list(map(_rank, value)))
            return ["dict", each(*_sorted(value).items())]
        if type(value) in (set, frozenset):  # their order differs from process to process
            return ["set", sorted(Fingerprint(member).digest for member in value)]
        return value

    def _globals(self, function: FunctionType) -> dict[str, Any]:
        """What it takes from outside, but for what was simply imported from a library."""
        if not origins.is_own(function):
            return {}
        space, steps = function.__globals__, list(_instructions(function.__code__))
        names = {step.argval for step in steps if step.opcode in dis.hasname}
        read = {s.argval for s in steps if s.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        found = {
            name: as_seen(space[name], name, function.__code__)
            for name in names & space.keys()
            if _is_plain(space[name])
            or (name in read and not _is_import(name, space[name]))
        }
        wanted = {s.argval.partition(".")[0] for s in steps if s.opname == "IMPORT_NAME"}
        self.modules |= wanted | {_home(space.get(name)) for name in read}
        self.names |= names
        for module in origins.own_modules() if wanted else []:
            if module.__name__.partition(".")[0] in {*wanted, _package(space)}:
                found[f"import {module.__name__}"] = self.imported[module.__name__] = (
                    module
                )
        return found | {
            f".{k}": v for k, v in vars(function).items() if k != "__wrapped__"
        }


def of_value(value: Any) -> tuple[Any, str]:
    """The value itself if JSON can hold it exactly, or else its digest; and its `order`."""
    is_exact = type(value) is float and math.isfinite(value)
    if is_exact or value is None or type(value) in (bool, int, str):
        return value, ""
    found = Fingerprint(value)
    return {"digest": found.digest}, found.order


def as_seen(value: Any, name: str, code: CodeType) -> Any:
    """A dictionary comes back sorted if the code only ever writes name["key"]."""
    if type(value) is not dict or {"locals", "vars", "eval"} & set(code.co_names):
        return value
    steps = list(_instructions(code))
    for place, step in enumerate(steps):
        if name in (step.argval if type(step.argval) is tuple else [step.argval]):
            after = " ".join(s.opname + s.argrepr for s in steps[place + 1 : place + 3])
            if step.argval != name or not _LOOK_UP.fullmatch(after):
                return value
    return _sorted(value)


def underlying(function: Any) -> FunctionType:
    """The Python function inside any partials, methods and decorators."""
    found = inspect.unwrap(function)
    if isinstance(found, functools.partial):
        return underlying(found.func)
    if inspect.ismethod(found):
        return underlying(found.__func__)
    if not isinstance(found, FunctionType):
        raise ValueError(
            f"function must be written with def or lambda, got {function!r}: "
            "call it from a function of your own"
        )
    return found


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for part in code.co_consts:
        if isinstance(part, CodeType):
            yield from _instructions(part)


def _sorted(entries: dict[Any, Any]) -> dict[Any, Any]:
    return {key: entries[key] for key in sorted(entries, key=_rank)}


def _rank(key: Any) -> tuple[str, str]:
    return ("", key) if isinstance(key, str) else (Fingerprint(key).digest, "")


def _home(value: Any) -> str:
    if place := origins.shared_generator(getattr(value, "__self__", None)):
        return place[0]
    return value.__name__ if isinstance(value, ModuleType) else ""


def _package(space: dict[str, Any]) -> str:
    return (space.get("__package__") or "").partition(".")[0]


def _is_import(name: str, value: Any) -> bool:
    """A library's module, function or class, under its own name or the usual short one."""
    if origins.is_own(inspect.unwrap(value) if _is_wrapper(value) else value):
        return False
    if isinstance(value, ModuleType):
        return True
    home = sys.modules.get(type(value).__module__)
    if not origins.is_own(type(value)) and getattr(home, name, None) is value:
        return True  # such as scipy.stats.norm
    owner = getattr(value, "__self__", None)
    is_bound = owner is not None and not isinstance(owner, ModuleType)
    return callable(value) and not is_bound and getattr(value, "__name__", "") == name


def _is_wrapper(value: Any) -> bool:
    return (
        callable(value) and not isinstance(value, type) and hasattr(value, "__wrapped__")
    )


def _is_table(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and type(value) in (pandas.DataFrame, pandas.Series)


def _columns(table: Any) -> Iterator[Any]:
    """Equal tables may lie in memory in different ways."""
    yield from (table.attrs, getattr(table, "name", None) if table.ndim == 1 else None)
    columns = [column for _, column in table.items()] if table.ndim == 2 else [table]
    for part in (*table.axes, *columns):
        values = np.array(part)
        yield str(part.dtype), list(getattr(part, "names", []))
        yield repr(getattr(part.dtype, "__dict__", {}).get("_categories"))
        yield values.tolist() if values.dtype.hasobject else values


def _members(kind: type) -> dict[str, Any]:
    """Its methods and its values, without Python's own records."""
    found: dict[str, Any] = {}
    for name, member in vars(kind).items():
        if isinstance(member, property):
            found[name] = member.fget, member.fset
        elif isinstance(member, functools.cached_property):
            found[name] = member.func
        elif isinstance(member, classmethod | staticmethod):
            found[name] = type(member).__name__, member.__func__
        elif name.startswith("__annotate"):  # from Python 3.14, it holds all the records
            continue
        elif callable(member) or not name.startswith(("__", "_abc_")):
            found[name] = member
    return found


_PLAIN = (bool, int, float, complex, str, bytes, type(None), np.generic, np.ndarray)


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple | set | frozenset):
        return all(map(_is_plain, value))
    if isinstance(value, dict):
        return all(map(_is_plain, value.items()))
    return isinstance(value, (*_PLAIN, range))
