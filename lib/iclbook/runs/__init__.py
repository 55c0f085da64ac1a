"""Heavy runs: computed once, in parallel and in pieces, then loaded from disk."""

from importlib import import_module
from typing import Any

from iclbook.cost import Cost
from iclbook.runs.grid import Grid, GridResult
from iclbook.runs.pieces import Piece, Record
from iclbook.runs.store import StoreError
from iclbook.runs.sweep import load_or_compute

__all__ = [
    "Cost",
    "Grid",
    "GridResult",
    "PhaseMap",
    "PhaseMapResult",
    "Piece",
    "Record",
    "StoreError",
    "load_or_compute",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("iclbook.experiments.phase_diagram"), name)
