"""The linear problem at several d: across the threshold, and far from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iclbook import linear, validation
from iclbook.cost import Cost
from iclbook.linear import simulation
from iclbook.linear.problem import Problem, cost
from iclbook.linear.simulation.threshold import fits_near_threshold
from iclbook.runs.pieces import Arrays, Piece, Record, plain

#: Contexts past the threshold d(d + 1).
OFFSETS = np.array([-32, -16, -8, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6, 8, 16, 32])
OFF_THRESHOLD = (0.5, 2.0)


@dataclass(frozen=True, kw_only=True)
class _AtSeveralSizes:
    """A piece is one d, and the result is the list of their records."""

    ds: Sequence[int]
    kappa: float = 2.0
    alpha: float = 10.0
    sigma: float = 0.1
    seed: int = 0

    def assemble(self, records: list[Record]) -> list[Record]:
        return records

    def _counts(self, d: int, pools: int) -> dict[str, Any]:
        problem = Problem.resolve(d, 1, self.kappa, self.alpha, None, self.sigma, 0)
        return plain(
            {
                "d": validation.whole("d", d, minimum=6),
                "k": problem.k,
                "length": validation.positive_number("alpha × d", problem.length),
                "sigma": problem.sigma,
                "pools": validation.whole("pools", pools, minimum=2),
                "seed": validation.whole("seed", self.seed, minimum=0),
            }
        )


@dataclass(frozen=True, kw_only=True)
class PeakScan(_AtSeveralSizes):
    ds: Sequence[int] = (8, 12, 18, 27, 40)
    pools: int = 400

    def pieces(self) -> list[Piece]:
        return [
            Piece(
                "peak-1",
                scan_peak,
                self._counts(d, self.pools),
                Cost(self.pools * (2e-3 + (d * (d + 1.0)) ** 3 / 1.5e10), 3e-8 * d**4),
            )
            for d in self.ds
        ]


@dataclass(frozen=True, kw_only=True)
class Approach(_AtSeveralSizes):
    ds: Sequence[int] = (12, 25, 50, 100, 200)
    pools: int = 8  #: at the largest d; a smaller d, whose runs scatter more, gets more

    def pieces(self) -> list[Piece]:
        counts = [math.ceil(self.pools * (max(self.ds) / d) ** 1.5) for d in self.ds]
        return [
            Piece(
                "approach-1",
                approach,
                self._counts(d, pools),
                cost(d, OFF_THRESHOLD, kappa=self.kappa, runs=pools),
            )
            for d, pools in zip(self.ds, counts, strict=True)
        ]


def scan_peak(d: int, k: int, length: int, sigma: float, pools: int, seed: int) -> Arrays:
    errors, xis = [], []
    for pool in range(pools):
        rng = np.random.default_rng([seed, d, pool])
        tasks, n = simulation.draw_tasks(rng, k, d), d * (d + 1) + OFFSETS.max()
        contexts = simulation.sample_contexts(rng, tasks, n, length, sigma)
        learned, xi = fits_near_threshold(contexts, OFFSETS)
        errors.append(simulation.exact_errors(learned, tasks, length, sigma)[1])
        xis.append(xi)
    return {"errors": np.array(errors, np.float32), "xi": np.array(xis, np.float32)}


def approach(d: int, k: int, length: int, sigma: float, pools: int, seed: int) -> Arrays:
    (own_seed,) = np.random.SeedSequence([seed, d]).generate_state(1).tolist()
    run = linear.simulate(
        d=d,
        tau=OFF_THRESHOLD,
        kappa=k / d,
        alpha=length / d,
        sigma=sigma,
        pools=pools,
        seed=own_seed,
    )
    return {"errors": run.runs_icl[:, 0]}
