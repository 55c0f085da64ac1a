"""How a chapter puts computed numbers and formulas into its prose."""

from typing import Any, SupportsFloat

import sympy as sp
from IPython.display import Markdown, Math, display
from myst_nb import glue


def quote(**numbers: SupportsFloat) -> None:
    """Offer numbers to the prose, which writes {glue:text}`name:.2f`."""
    for name, value in numbers.items():
        glue(name, float(value), display=False)  # np.float64 breaks format strings


def show(*sides: Any) -> None:
    """Typeset a chain of equal things, each TeX or a sympy expression."""
    display(Math(" = ".join(s if isinstance(s, str) else sp.latex(s) for s in sides)))


def table(header: list[str], rows: list[list[Any]]) -> None:
    """Show rows of text, sympy expressions and numbers (to four digits)."""

    def cell(value: Any) -> str:
        if isinstance(value, sp.Basic):
            return f"${sp.latex(value)}$"
        return f"{value:.4g}" if isinstance(value, float) else str(value)

    lines = [header, ["---"] * len(header), *rows]
    display(Markdown("\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)))
