"""A sweep in one table and one picture: its quoted numbers against what was varied."""

import json
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from iclbook.book import figures, spreadsheets
from iclbook.publish.rerun.outcome import Outcome, settings, swept

TABLE, PICTURE = "summary.csv", "summary.png"
_PANELS = 12
_LEGEND = 12  # lines, beyond which the table must tell them apart
_DECADES = 1.5  # a wider range gets a logarithmic axis


def write_table(outcomes: list[Outcome], folder: Path) -> None:
    groups: list[dict[str, None]] = [{}, {}, {}, {}]  # ordered sets of columns
    rows = []
    for outcome in outcomes:
        taken = {"run", "stopped", *outcome.values}
        parts: list[dict[str, Any]] = [
            {"run": outcome.name}
            | {
                k: json.dumps(v) if isinstance(v, list) else v
                for k, v in outcome.values.items()
            },
            {f"quoted_{k}" if k in taken else k: v for k, v in outcome.numbers.items()},
            {entry.id: _verdict(entry.mark, entry.status) for entry in outcome.entries},
            {"stopped": outcome.error},
        ]
        for group, part in zip(groups, parts, strict=True):
            group |= dict.fromkeys(part)
        rows.append({name: value for part in parts for name, value in part.items()})
    columns = [column for group in groups for column in group]
    spreadsheets.save(spreadsheets.as_csv(columns, rows), folder / TABLE)


def draw(outcomes: list[Outcome], folder: Path) -> str | None:
    """Returns the picture's description, or None if there is nothing to draw."""
    varied = swept([outcome.values for outcome in outcomes])
    along = next(
        (n for n in varied if isinstance(outcomes[0].values[n], int | float)), None
    )
    if along is None or not (names := _worth_drawing(outcomes, varied)):
        return None
    lines = defaultdict(list)
    for outcome in sorted(outcomes, key=lambda outcome: outcome.values[along]):
        lines[settings({n: outcome.values[n] for n in varied if n != along})].append(
            outcome
        )
    _figure(names, along, lines).savefig(folder / PICTURE, dpi=180)
    return f"The quoted numbers {', '.join(names)}, each against {along}"


def changing(outcomes: list[Outcome]) -> list[str]:
    """The quoted numbers that differ between runs, but for the swept parameters."""
    varied = swept([outcome.values for outcome in outcomes])
    found = _finite_values(outcomes)
    return [name for name in found if len(found[name]) > 1 and name not in varied]


def _verdict(mark: str, status: str) -> str:
    return mark if mark == "undecided" else status


def _worth_drawing(outcomes: list[Outcome], varied: list[str]) -> list[str]:
    """The numbers that change and are not a swept parameter, unless there are none."""
    drawable = list(_finite_values(outcomes))
    results = [name for name in drawable if name not in varied]
    return (changing(outcomes) or results or drawable)[:_PANELS]


def _finite_values(outcomes: list[Outcome]) -> dict[str, set[float]]:
    values = defaultdict(set)
    for name, value in (pair for outcome in outcomes for pair in outcome.numbers.items()):
        if math.isfinite(value):
            values[name].add(value)
    return values


def _figure(names: list[str], along: str, lines: dict[str, list[Outcome]]) -> Figure:
    columns = min(len(names), 2)
    rows = math.ceil(len(names) / columns)
    figure: Figure
    figure, panels = figures.new(rows, columns, 0.6 + 2 * rows, squeeze=False)
    for panel in panels.flat[len(names) :]:
        panel.remove()
    for name, panel in zip(names, panels.flat, strict=False):
        for label, runs in lines.items():
            x = [run.values[along] for run in runs]
            y = [run.numbers.get(name, math.nan) for run in runs]
            panel.plot(x, y, "o-", label=label.replace("$", r"\$"))
        x, y = np.concatenate([line.get_xydata() for line in panel.lines]).T
        panel.set(xlabel=along, ylabel=name, xscale=_scale(x), yscale=_scale(y))
    if 1 < len(lines) <= _LEGEND:
        figure.legend(handles=panels[0, 0].lines, loc="outside lower center", ncols=3)
    return figure


def _scale(values: Any) -> str:
    finite = values[np.isfinite(values)]
    is_wide = finite.min() > 0 and finite.max() > 10**_DECADES * finite.min()
    return "log" if is_wide else "linear"
