"""Heavy runs: computed once, in parallel and in pieces, then loaded from disk."""

from iclbook.runs.phase_map import PhaseMap, PhaseMapResult
from iclbook.runs.store import StoreError
from iclbook.runs.sweep import load_or_compute

__all__ = ["PhaseMap", "PhaseMapResult", "StoreError", "load_or_compute"]
