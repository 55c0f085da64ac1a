"""The results that are stored with the book, by the names that `iclbook reproduce` takes."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from iclbook import locations
from iclbook.runs import designs
from iclbook.runs.attention_run import AttentionRun
from iclbook.runs.finite_size import Approach, PeakScan
from iclbook.runs.phase_map import PhaseMap
from iclbook.runs.pieces import Arrays, Piece, Request
from iclbook.runs.store import StoreError, find
from iclbook.runs.sweep import complete, unstored

_log = logging.getLogger(__name__)


def same_numbers(first: Arrays, second: Arrays) -> bool:
    """Equal, but for the rounding that another processor or BLAS brings to the solvers."""
    return first.keys() == second.keys() and all(
        first[name].shape == second[name].shape
        and np.allclose(first[name], second[name], rtol=1e-4, atol=1e-6, equal_nan=True)
        for name in first
    )


def same_test_error(first: Arrays, second: Arrays) -> bool:
    """Training amplifies rounding, so ask only for errors within three standard errors."""
    if not same_numbers(*({"targets": run["targets"]} for run in (first, second))):
        return False
    one, other = ((run["predictions"] - run["targets"]) ** 2 for run in (first, second))
    return bool(abs(np.mean(one - other)) <= 3 * stats.sem(one - other))


def same_typical_errors(first: Arrays, second: Arrays) -> bool:
    """The same for many small trainings, whose errors are heavy-tailed."""
    gaps = np.log(first["errors"] / second["errors"])
    return bool(np.all(np.abs(gaps.mean(axis=1)) <= 4 * stats.sem(gaps, axis=1) + 1e-4))


@dataclass(frozen=True)
class StoredResult:
    description: str
    requests: Sequence[Request[Any]]
    agree: Callable[[Arrays, Arrays], bool] = same_numbers

    def pieces(self) -> list[Piece]:
        return [piece for request in self.requests for piece in request.pieces()]

    def status(self) -> str:
        """What the book's copy took to compute, from its own provenance."""
        pieces = self.pieces()
        records = [find(piece, [locations.BOOK_RESULTS]) for piece in pieces]
        seconds = [record.provenance["cpu_seconds"] for record in records if record]
        if len(seconds) < len(pieces):
            return f"incomplete: {len(seconds)} of {len(pieces)} pieces"
        return f"{sum(seconds) / 60:.0f} core-minutes in {len(pieces)} pieces"

    def reproduce(self, store: Path, jobs: int | None, scheduler: str | None) -> None:
        """Compute into `store` without looking at the book's copy, then compare the two."""
        pieces = self.pieces()
        if kept := len(pieces) - len(unstored(pieces, [store])):
            _log.info("%d pieces are already in %s, and are kept", kept, store)
        fresh = complete(pieces, [store], jobs, scheduler)
        if store.resolve() == locations.BOOK_RESULTS.resolve():
            return
        differing = [
            piece.file_name
            for piece, record in zip(pieces, fresh, strict=True)
            if not (stored := find(piece, [locations.BOOK_RESULTS]))
            or not self.agree(record.arrays, stored.arrays)
        ]
        if differing:
            raise StoreError(
                f"{len(differing)} of {len(pieces)} pieces in {store} differ from the "
                f"book's copy, or have none: {', '.join(differing)}"
            )
        _log.info("All %d pieces in %s agree with the book's copy", len(pieces), store)


_MODELS, _RIVALS = designs.workspace_experiment()
_ABLATIONS = designs.ablation_runs()

CATALOGUE = {
    "phase-diagram": StoredResult(
        "Figures 3 and 4 of landau/numerical_tests",
        [
            PhaseMap(
                d=30,
                gammas=[10**-2.5, 10**-2, 10**-1.5, 10**-1],
                kappas=[k / 30 for k in range(2, 43, 2)],
                taus=[step / 20 for step in range(1, 25)],
                ridge=1e-5,
                pools=1024,
                trace_pools=16,
            )
        ],
    ),
    "crossover-bias": StoredResult(
        "The fit's bias against d, in landau/numerical_tests",
        [
            PhaseMap(
                d=d,
                gammas=[10**-2.5],
                kappas=[0.6],
                taus=[0.6, 0.65],
                ridge=1e-5,
                pools=1024,
            )
            for d in (15, 30, 60)
        ],
    ),
    "finite-size": StoredResult(
        "The peak and the approach to the limit, in beyond/finite_size_scaling",
        [PeakScan(), Approach()],
    ),
    "attention": StoredResult(
        "Three attention layers, in beyond/real_attention",
        [AttentionRun()],
        same_typical_errors,
    ),
    "rates": StoredResult(
        "The risk of Algorithm 1 against n, in geometry/local_regression",
        [
            *map(designs.rate_curve, designs.RATE_PAIRS),
            designs.rate_curve((2, 0.75), octaves=1),
            designs.unequal_curve(),
        ],
    ),
    "growth": StoredResult(
        "The risk on a growing mixture, in beyond/growing_complexity",
        [designs.growth_curve(eta) for eta in (0.25, 0.5, 0.75)],
    ),
    "adaptation": StoredResult(
        "Choosing the structure from the data, in beyond/adaptation",
        [designs.adaptation_run()],
    ),
    "workspace": StoredResult(
        "The four trained models of geometry/workspace_experiment",
        _MODELS,
        same_test_error,
    ),
    "ablations": StoredResult(
        "The small trained models of beyond/ablations",
        [run for runs in _ABLATIONS.values() for run in runs],
        same_test_error,
    ),
    "baselines": StoredResult(
        "The classical estimators beside both sets of models",
        [*_RIVALS, *designs.ablation_baselines(_ABLATIONS)],
    ),
}
