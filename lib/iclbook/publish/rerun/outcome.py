"""What one run of a chapter came to."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from iclbook.claims.ledger import Entry
from iclbook.claims.verdict import MARKS
from iclbook.publish.rerun.pictures import ShownFigure


@dataclass(frozen=True)
class Outcome:
    name: str  # of its subfolder in a sweep, and empty for a run by itself
    changes: dict[str, Any]  # as given
    values: dict[str, Any]  # of every parameter
    numbers: dict[str, float]  # that the prose quotes
    entries: list[Entry]
    error: str | None = None
    figures: dict[str, ShownFigure] = field(default_factory=dict)  # by their names

    @property
    def tally(self) -> str:
        counts = Counter(entry.mark for entry in self.entries)
        return ", ".join(f"{counts[s]} {mark}" for s, mark in MARKS.items() if counts[s])


def settings(changes: dict[str, Any]) -> str:
    pairs = [f"{name} = {json.dumps(value)}" for name, value in changes.items()]
    return ", ".join(pairs) or "the book's own values"


def swept(runs: list[dict[str, Any]]) -> list[str]:
    """The parameters that differ between runs, the one with most values first."""
    counts = {name: len({repr(run[name]) for run in runs}) for name in runs[0]}
    return sorted((name for name in counts if counts[name] > 1), key=lambda n: -counts[n])
