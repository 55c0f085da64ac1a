"""The order parameter over (γ, κ, τ): the experiment behind the paper's Figures 3 and 4."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from iclbook import linear, validation
from iclbook.linear.experiment import standard_error
from iclbook.linear.problem import Problem, cost
from iclbook.linear.simulation.planning import MEMORY_LIMIT_GB
from iclbook.runs.pieces import Arrays, Piece, Record
from iclbook.validation import Array


@dataclass(frozen=True)
class PhaseMapResult:
    """Arrays end in the axes (γ, κ, τ), and those three are given as rounded."""

    gammas: Array
    kappas: Array
    taus: Array
    xi: Array  #: the fit of Eq. 86
    xi_influence: Array  #: each pool's pull on the fit, with pools on a leading axis
    xi_trace: Array  #: n / Tr(K + λ)⁻¹, with pools on a leading axis
    provenance: list[dict[str, Any]]  #: one for each (γ, κ)

    @property
    def xi_se(self) -> Array:
        return standard_error(self.xi_influence)


@dataclass(frozen=True, kw_only=True)
class PhaseMap:
    """A request for `linear.simulate` at every (γ, κ), each with its own random numbers."""

    d: int
    gammas: Sequence[float] | Array
    kappas: Sequence[float] | Array
    taus: Sequence[float] | Array
    sigma: float = 0.0
    ridge: float = 0.0
    pools: int = 64
    realizations: int = 1
    trace_pools: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        self.pieces()  # a bad argument is reported where it was written

    def pieces(self) -> list[Piece]:
        pools = validation.whole("pools", self.pools, minimum=1)
        realizations = validation.whole("realizations", self.realizations, minimum=1)
        traced = min(validation.whole("trace_pools", self.trace_pools, minimum=0), pools)
        repeats = {"pools": pools, "realizations": realizations, "trace_pools": traced}
        seed = validation.whole("seed", self.seed, minimum=0)
        return [
            Piece(
                "phase-map-1",
                simulate_column,
                _counts(problem) | repeats | {"seed": seed},
                cost(
                    problem.d,
                    self.taus,
                    kappa=problem.k / problem.d,
                    runs=pools * realizations,
                    trace_runs=traced,
                ),
            )
            for problem in self._problems()
        ]

    def assemble(self, records: list[Record]) -> PhaseMapResult:
        def stacked(name: str) -> Array:
            columns = np.stack([record.arrays[name] for record in records], axis=-2)
            grid = len(self.gammas), len(self.kappas), len(self.taus)
            return columns.reshape(*columns.shape[:-2], *grid)

        problems, width = self._problems(), len(self.kappas)
        return PhaseMapResult(
            gammas=np.array(
                [(1 + p.sigma**2) * p.d / p.length for p in problems[::width]]
            ),
            kappas=np.array([p.k / p.d for p in problems[:width]]),
            taus=problems[0].n / problems[0].d ** 2,
            xi=stacked("xi"),
            xi_influence=stacked("xi_influence"),
            xi_trace=stacked("xi_trace"),
            provenance=[record.provenance for record in records],
        )

    def _problems(self) -> list[Problem]:
        for name in ("gammas", "kappas", "taus"):
            values = validation.non_negative(name, getattr(self, name))
            if values.ndim != 1 or not values.size:
                raise ValueError(
                    f"{name} must be a list of numbers, got {values.tolist()}"
                )
        return [
            Problem.resolve(self.d, self.taus, kappa, None, gamma, self.sigma, self.ridge)
            for gamma, kappa in itertools.product(self.gammas, self.kappas)
        ]


def _counts(problem: Problem) -> dict[str, Any]:
    return {
        "d": problem.d,
        "n": [int(count) for count in problem.n],
        "k": int(problem.k),
        "length": None if math.isinf(problem.length) else int(problem.length),
        "sigma": problem.sigma,
        "ridge": problem.ridge,
    }


def simulate_column(
    d: int, n: list[int], k: int, length: int | None, seed: int, **others: Any
) -> Arrays:
    """One sweep in τ. Its seed depends on what it simulates, not on its place in a grid."""
    (own_seed,) = np.random.SeedSequence(seed, spawn_key=(k, length or 0)).generate_state(
        1
    )
    taus, runs = np.array(n) / d**2, others["pools"] * others["realizations"]
    needs = cost(d, taus, kappa=k / d, runs=runs, trace_runs=others["trace_pools"])
    run = linear.simulate(
        d=d,
        tau=taus,
        kappa=k / d,
        alpha=(length or math.inf) / d,
        seed=int(own_seed),
        # Whoever asked has weighed the cost, which may be above the default limit.
        memory_limit_gb=max(MEMORY_LIMIT_GB, needs.gigabytes),
        **others,
    )
    # Error bars need few digits, and the influences are nearly all of the file.
    influence = run.xi_influence.astype(np.float32)
    return {"xi": run.xi, "xi_influence": influence, "xi_trace": run.xi_trace}
