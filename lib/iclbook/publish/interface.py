"""The library's public names with their documentation, read from its source.

Nothing is imported, so the list is whole even where PyTorch is missing.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sphinx.pycode import ModuleAnalyzer

import iclbook

_LIBRARY = Path(iclbook.__file__).parent


@dataclass(frozen=True)
class Documented:
    name: str
    docstring: str
    signature: str | None = None  #: None for a constant
    methods: tuple["Documented", ...] = ()


def public_names() -> dict[str, list[Documented]]:
    """For each module with an `__all__`, what it exports, less any forwarded names."""
    found = {}
    for path in sorted(_LIBRARY.rglob("*.py")):
        parts = path.relative_to(_LIBRARY.parent).with_suffix("").parts
        module = ".".join(parts).removesuffix(".__init__")
        if exported := _assignment(_parse(module), "__all__"):
            described = (_describe(module, name) for name in ast.literal_eval(exported))
            found[module] = [entry for entry in described if entry]
    return dict(sorted(found.items()))


def summary(module: str) -> str:
    return ast.get_docstring(_parse(module)) or ""


def _describe(module: str, name: str) -> Documented | None:
    module, node = _definition(module, name)
    if isinstance(node, ast.FunctionDef):
        return _function(node)
    if isinstance(node, ast.ClassDef):
        return _class(node, module)
    if node:
        comments = ModuleAnalyzer.for_string(_source(module), module).find_attr_docs()
        return Documented(name, "\n".join(comments.get(("", name), [])).strip())
    return None


def _definition(module: str, name: str) -> tuple[str, ast.AST | None]:
    """Where in the library a module's name comes from, and its function, class or value."""
    tree = _parse(module)
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            return module, node
    if value := _assignment(tree, name):
        return module, value
    for statement in ast.walk(tree):
        if (
            isinstance(statement, ast.ImportFrom)
            and (source := statement.module or "").startswith("iclbook")
            and name in (alias.name for alias in statement.names)
        ):
            return _definition(source, name)
    return module, None


def _function(node: ast.FunctionDef) -> Documented:
    given = node.args
    for argument in ast.walk(given):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    given.posonlyargs, given.args = (
        [argument for argument in group if argument.arg not in ("self", "cls")]
        for group in (given.posonlyargs, given.args)
    )
    return Documented(node.name, ast.get_docstring(node) or "", ast.unparse(given))


def _class(node: ast.ClassDef, module: str) -> Documented:
    members = list(_members(node, module))
    functions = {
        member.name: _function(member)
        for member in members
        if isinstance(member, ast.FunctionDef)
        and not any("property" in ast.unparse(mark) for mark in member.decorator_list)
    }
    methods = tuple(f for f in functions.values() if f.docstring and f.name[0] != "_")
    if "__init__" in functions:
        signature = functions["__init__"].signature
    else:
        by_name = any("kw_only=True" in ast.unparse(mark) for mark in node.decorator_list)
        signature = ", ".join(["*"] * by_name + list(dict(_fields(members)).values()))
    return Documented(node.name, ast.get_docstring(node) or "", signature, methods)


def _members(node: ast.ClassDef, module: str) -> Iterator[ast.stmt]:
    """A class's own, after those of its bases in the library."""
    for base in node.bases:
        home, parent = _definition(module, ast.unparse(base))
        if isinstance(parent, ast.ClassDef):
            yield from _members(parent, home)
    yield from node.body


def _fields(members: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    for member in members:
        if isinstance(member, ast.AnnAssign):
            name, value = ast.unparse(member.target), member.value
            if isinstance(value, ast.Call) and ast.unparse(value.func) == "field":
                value = ast.Call(value.keywords[0].value, [], [])  # its default_factory
            yield name, f"{name}={ast.unparse(value)}" if value else name


def _assignment(tree: ast.Module, name: str) -> ast.expr | None:
    for node in tree.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return node.value
    return None


@cache
def _parse(module: str) -> ast.Module:
    return ast.parse(_source(module))


def _source(module: str) -> str:
    path = _LIBRARY.parent.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return file.read_text("utf-8")
