"""A student's code as single statements, with the book's checks in their places among them.

A statement that hangs can then be dropped by itself, though it shares its cell with others.
"""

import ast
from dataclasses import dataclass

from IPython.core.inputtransformer2 import TransformerManager


@dataclass(frozen=True, eq=False)
class Step:
    source: str  #: a statement, or the name of a check
    is_check: bool = False


def function_name(check: str) -> str:
    return check.removeprefix("check_")


def plan(cells: list[str], checks: list[str]) -> tuple[list[Step], list[str]]:
    """The steps, and a remark on each cell that is not Python."""
    statements: list[ast.stmt] = []
    sources, remarks = [], []
    for cell in cells:
        try:
            body = ast.parse(TransformerManager().transform_cell(cell)).body
            sources += [ast.unparse(statement) for statement in body]
            statements += body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line = (getattr(error, "text", None) or cell).strip().partition("\n")[0]
            remarks.append(f"A cell was left out for a syntax error at `{line[:60]}`.")
    places = {check: _place(check, statements) for check in checks}
    steps = []
    for index, source in enumerate(sources):
        steps.append(Step(source))
        steps += [Step(check, True) for check in checks if places[check] == index]
    return steps + [Step(c, True) for c in checks if places[c] is None], remarks


def _place(check: str, statements: list[ast.stmt]) -> int | None:
    """Where the student last called it, since a later answer may reuse a global name.

    None, for the very end, if they did not call it on their last version.
    """
    place = None
    for index, statement in enumerate(statements):
        if _defines(statement, function_name(check)):
            place = None
        elif not isinstance(statement, ast.FunctionDef) and any(
            isinstance(node, ast.Name) and node.id == check
            for node in ast.walk(statement)
        ):
            place = index
    return place


def _defines(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Lambda):
        return name in map(ast.unparse, statement.targets)
    return isinstance(statement, ast.FunctionDef) and statement.name == name
