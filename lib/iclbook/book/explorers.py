"""Figures with sliders. Every view is computed beforehand, so the browser only draws.

A view is a list of marks, each of which can draw itself twice: with matplotlib, for the
picture that is printed, and as a plotly trace, for explorers.js.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from IPython.display import display
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike

from iclbook.book import figures

MIME_TYPE = "application/vnd.iclbook.explorer+json"
Trace = dict[str, Any]


@dataclass(frozen=True)
class Slider:
    label: str
    values: ArrayLike
    start: float  #: the nearest of the values is shown first, and printed


@dataclass(frozen=True)
class Axis:
    label: str
    limits: tuple[float, float]  #: fixed, so that what moves is the curve
    log: bool = False

    def layout(self) -> dict[str, Any]:
        return {
            "title": {"text": self.label},
            "type": "log" if self.log else "linear",
            "range": _rounded(np.log10(self.limits) if self.log else self.limits),
            "exponentformat": "power",
            "zeroline": False,
        } | ({"dtick": 1} if self.log and self.limits[1] > 30 * self.limits[0] else {})


@dataclass(frozen=True)
class Curve:
    """A line, or with `dots` a set of points, in two dimensions or three."""

    coordinates: Sequence[ArrayLike]
    label: str
    colour: str = "C0"
    dashed: bool = False
    dots: float = 0  #: their diameter

    def draw(self, axes: Any) -> None:
        style = "o" if self.dots else "--" if self.dashed else "-"
        axes.plot(*self.coordinates, style, c=self.colour, ms=self.dots, label=self.label)

    def trace(self) -> Trace:
        colour = to_hex(self.colour)
        return _named(self.coordinates) | {
            "type": "scatter" if len(self.coordinates) == 2 else "scatter3d",
            "name": self.label,
            "mode": "markers" if self.dots else "lines",
            "marker": {"color": colour, "size": self.dots * (4 - len(self.coordinates))},
            "line": {"color": colour, "dash": "dash" if self.dashed else "solid"},
        }


@dataclass(frozen=True)
class Shading:
    """A quantity over the plane: x, y, and its values with a row for each y."""

    coordinates: Sequence[ArrayLike]
    label: str
    limits: tuple[float, float]

    def draw(self, axes: Any) -> None:
        mesh = axes.pcolormesh(*self.coordinates, clim=self.limits, shading="gouraud")
        axes.figure.colorbar(mesh, label=self.label)

    def trace(self) -> Trace:
        return _named(self.coordinates) | {
            "type": "heatmap",
            "name": self.label,
            "zmin": self.limits[0],
            "zmax": self.limits[1],
            "zsmooth": "best",
            "colorscale": "Viridis",
            "colorbar": {"title": {"text": self.label, "side": "right"}, "thickness": 12},
        }


@dataclass(frozen=True)
class Sheet:
    """A translucent surface, from three grids of coordinates."""

    coordinates: Sequence[ArrayLike]
    label: str
    colour: str

    def draw(self, axes: Any) -> None:
        axes.plot_surface(
            *self.coordinates, color=self.colour, alpha=0.3, label=self.label
        )

    def trace(self) -> Trace:
        return _named(self.coordinates) | {
            "type": "surface",
            "name": self.label,
            "colorscale": [[end, to_hex(self.colour)] for end in (0, 1)],
            "opacity": 0.4,
            "showscale": False,
            "showlegend": True,
            "hoverinfo": "skip",
        }


Mark = Curve | Shading | Sheet


def publish(
    name: str,
    view: Callable[..., Sequence[Mark]],
    sliders: Sequence[Slider],
    axes: Sequence[Axis],
) -> None:
    """As `figures.publish`, for a figure named fig-`name`. `view` takes one value a slider."""
    values = [np.asarray(slider.values).tolist() for slider in sliders]
    start = [int(np.argmin(np.abs(np.subtract(s.values, s.start)))) for s in sliders]
    shown = [choices[index] for choices, index in zip(values, start, strict=True)]
    title = ",  ".join(
        f"{s.label} = {v:.3g}" for s, v in zip(sliders, shown, strict=True)
    )
    figures.publish(name, _picture(view(*shown), axes, title))

    views = [[mark.trace() for mark in view(*at)] for at in itertools.product(*values)]
    shared = [_common(versions) for versions in zip(*views, strict=True)]
    layout = {f"{k}axis": axis.layout() for k, axis in zip("xyz", axes, strict=False)}
    data = {
        "figure": f"fig-{name}",
        "sliders": [
            {"label": s.label, "values": [f"{v:.3g}" for v in choices], "start": index}
            for s, choices, index in zip(sliders, values, start, strict=True)
        ],
        "layout": layout
        if len(axes) == 2
        else {"scene": layout | {"aspectmode": "cube"}},
        "shared": shared,
        "views": [list(map(_beyond, traces, shared)) for traces in views],
    }
    display({MIME_TYPE: data}, raw=True)


def _picture(marks: Sequence[Mark], axes: Sequence[Axis], title: str) -> Any:
    solid = len(axes) == 3
    figure, panel = figures.new(
        height=4.2 if solid else 3.4,
        subplot_kw={"projection": "3d", "computed_zorder": False} if solid else {},
    )
    for mark in marks:
        mark.draw(panel)
    for letter, axis in zip("xyz", axes, strict=False):
        panel.set(**{f"{letter}scale": "log"} if axis.log else {})
        panel.set(**{f"{letter}label": axis.label, f"{letter}lim": axis.limits})
    if solid:
        panel.set_box_aspect((1, 1, 1))
        panel.locator_params(nbins=4)
    panel.set_title(title)
    figure.legend(
        loc="outside right center" if solid else "outside lower center",
        ncols=1 if solid else 4,
    )
    return figure


def _common(versions: Sequence[Trace]) -> Trace:
    first, *rest = versions
    return {k: v for k, v in first.items() if all(other[k] == v for other in rest)}


def _beyond(trace: Trace, shared: Mapping[str, Any]) -> Trace:
    return {key: value for key, value in trace.items() if key not in shared}


def _named(coordinates: Sequence[ArrayLike]) -> Trace:
    return dict(zip("xyz", map(_rounded, coordinates), strict=False))


def _rounded(values: ArrayLike) -> Any:
    """Four digits keep a page light. JSON has no infinity, and plotly leaves a gap at null."""
    array = np.asarray(values, float)
    if array.ndim > 1:
        return [_rounded(row) for row in array]
    finite = np.isfinite(array).tolist()
    return [
        float(f"{v:.4g}") if ok else None
        for v, ok in zip(array.tolist(), finite, strict=True)
    ]
