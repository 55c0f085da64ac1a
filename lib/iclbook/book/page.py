"""How a chapter puts computed numbers and formulas on its page."""

from typing import Any, SupportsFloat

import sympy as sp
from IPython.display import HTML, Math, display
from myst_nb import glue

from iclbook.claims.verdict import typeset_maths

__all__ = ["provenance", "quote", "say", "show", "table"]


def quote(**numbers: SupportsFloat) -> None:
    """Offer numbers to the prose, which writes ``{glue:text}`name:.2f```.

    Parameters
    ----------
    **numbers
        Each by its name.

    Examples
    --------
    >>> from iclbook.book import page
    >>> page.quote(peak=1.25)
    """
    for name, value in numbers.items():
        glue(name, float(value), display=False)  # np.float64 breaks format strings


def say(**phrases: str) -> None:
    """Offer words that depend on a result to the prose, which writes ``{glue:text}`name```.

    Parameters
    ----------
    **phrases
        Each by its name, as plain text.

    Examples
    --------
    >>> from iclbook.book import page
    >>> page.say(trend="rises" if 2 > 1 else "falls")
    """
    for name, words in phrases.items():
        glue(name, str(words), display=False)


def show(*sides: Any) -> None:
    """Typeset a chain of equal things.

    Parameters
    ----------
    *sides
        Each is TeX or a sympy expression.

    Examples
    --------
    >>> import sympy as sp
    >>> from iclbook.book import page
    >>> page.show("x", sp.sqrt(8))
    <IPython.core.display.Math object>
    """
    display(Math(" = ".join(s if isinstance(s, str) else sp.latex(s) for s in sides)))


def table(header: list[str], rows: list[list[Any]]) -> None:
    """Show a table of text, sympy expressions and numbers, the last to four digits.

    Parameters
    ----------
    header
        A title for each column. TeX goes between dollars.
    rows
        A list of entries for each row.

    Examples
    --------
    >>> from iclbook.book import page
    >>> page.table(["$n$", "error"], [[10, 0.25], [20, 0.125]])
    <IPython.core.display.HTML object>
    """

    def line(tag: str, values: list[Any]) -> str:
        cells = (f"<{tag}>{typeset_maths(_as_text(value))}</{tag}>" for value in values)
        return f"<tr>{''.join(cells)}</tr>"

    head, body = line("th", header), "".join(line("td", row) for row in rows)
    display(
        HTML(f'<table class="results"><thead>{head}</thead><tbody>{body}</tbody></table>')
    )


def provenance(records: list[dict[str, Any]]) -> None:
    """Say when and with what the pieces of a heavy run were computed.

    Parameters
    ----------
    records
        The `provenance` of each piece.

    Examples
    --------
    >>> from iclbook import runs
    >>> from iclbook.book import page
    >>> from iclbook.experiments.classical import baselines
    >>> page.provenance([runs.load_or_compute(baselines()).provenance])
    <IPython.core.display.HTML object>
    """

    def each(key: str, length: int | None = None) -> str:
        return " and ".join(sorted({record[key][:length] for record in records}))

    minutes = sum(record["cpu_seconds"] for record in records) / 60
    text = (
        f"Stored run: {len(records)} pieces, computed on {each('created', 10)} in "
        f"{minutes:.1f} core-minutes, with iclbook {each('iclbook')}, numpy {each('numpy')} "
        f"and scipy {each('scipy')}."
    )
    display(HTML(f'<p class="provenance">{typeset_maths(text)}</p>'))


def _as_text(value: Any) -> str:
    if isinstance(value, sp.Basic):
        return rf"$\displaystyle {sp.latex(value)}$"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
