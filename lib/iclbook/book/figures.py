"""One look for every figure: theory as lines, simulation as points with error bars."""

import io
from typing import Any

import matplotlib as mpl
from cycler import cycler
from IPython.display import Image
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from myst_nb import glue
from numpy.typing import ArrayLike

# The Okabe–Ito palette, which stays distinct under colour blindness.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
_MARKERS = "os^Dv<"
_WIDTH = 7.4  # inches: the width of the text column, so that fonts match between figures


def new(rows: int = 1, columns: int = 1, height: float = 3.2, **options: Any) -> Any:
    """A figure and its axes. The white ground keeps it legible in the dark theme."""
    mpl.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=_COLOURS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": "medium",
            "font.size": 10,
            "legend.fontsize": "small",
            "legend.frameon": False,
            "lines.linewidth": 1.6,
        }
    )
    figure = Figure(figsize=(_WIDTH, height), layout="constrained", facecolor="white")
    return figure, figure.subplots(rows, columns, **options)


def points(
    axes: Axes,
    x: ArrayLike,
    y: ArrayLike,
    se: ArrayLike | None = None,
    series: int = 0,
    label: str | None = None,
) -> None:
    """Measurements with one standard error, in the colour of the line f"C{series}"."""
    axes.errorbar(
        x,
        y,
        se,
        fmt=_MARKERS[series % len(_MARKERS)],
        color=f"C{series}",
        markerfacecolor="white",
        markersize=4.5,
        elinewidth=1,
        label=label,
    )


def landmark(axes: Axes, x: float, label: str | None = None) -> None:
    axes.axvline(x, color="0.45", linestyle=":", linewidth=1.1, label=label)


def publish(name: str, figure: Figure) -> None:
    """Show the figure, and offer it to a glue:figure directive, which adds the caption."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=180)
    glue(name, Image(png.getvalue()))
