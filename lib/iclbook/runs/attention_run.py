"""Three attention layers, trained on the same prompts, at sizes around the threshold."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from iclbook import validation
from iclbook.cost import Cost
from iclbook.linear import attention, fit, simulation
from iclbook.linear.problem import Problem
from iclbook.runs.pieces import Arrays, Piece, Record, plain

KINDS = get_args(attention.Kind)
TEST_PROMPTS = 1000


@dataclass(frozen=True, kw_only=True)
class AttentionRun:
    """A piece is one number of contexts. The result is the list of their records."""

    d: int = 5
    kappa: float = 2.0
    alpha: float = 6.0
    sigma: float = 0.3
    pools: int = 48
    steps: int = 4000
    seed: int = 0

    @property
    def sizes(self) -> list[int]:
        """Finest between the thresholds of the reduced layer and of the full one."""
        d, size = self.d, self.d * (self.d + 1)
        near = size + d * np.array([-1, -0.4, 0, 0.4, 1, 1.6, 2.4])
        wide = size * np.array([1 / 3, 1 / 2, 2 / 3, 5 / 3, 2, 3, 5])
        return np.unique(np.rint([*near, *wide])).astype(int).tolist()

    def pieces(self) -> list[Piece]:
        p = Problem.resolve(self.d, 1, self.kappa, self.alpha, None, self.sigma, 0)
        shared = plain(
            {
                "d": validation.whole("d", p.d, minimum=2),
                "k": p.k,
                "length": validation.positive_number("alpha × d", p.length),
                "sigma": p.sigma,
                "pools": validation.whole("pools", self.pools, minimum=2),
                "steps": validation.whole("steps", self.steps, minimum=1),
                "seed": validation.whole("seed", self.seed, minimum=0),
            }
        )
        each = self.pools * (p.d + 1.0) * (p.length + p.d)
        return [
            Piece(
                "attention-1",
                train_three,
                shared | {"n": n},
                Cost(
                    self.steps * (3e-4 + 6e-9 * n * each),
                    3e-8 * (n + TEST_PROMPTS) * each,
                ),
            )
            for n in self.sizes
        ]

    def assemble(self, records: list[Record]) -> list[Record]:
        return records


def train_three(
    d: int, k: int, length: int, sigma: float, pools: int, steps: int, seed: int, n: int
) -> Arrays:
    """Arrays have the axes kind, pool. A pool's numbers do not depend on how many there are."""
    streams = [np.random.default_rng([seed, n, pool]) for pool in range(pools)]
    tasks = [simulation.draw_tasks(rng, k, d) for rng in streams]
    seen = [pool[np.arange(n) % k] for pool in tasks]
    training = attention.Prompts.draw(streams, seen, length, sigma)
    new = [simulation.draw_tasks(rng, TEST_PROMPTS, d) for rng in streams]
    test = attention.Prompts.draw(streams, new, length, sigma)

    layers = [attention.train(kind, training, steps) for kind in KINDS]
    losses, errors = (
        np.array([np.mean((x.predict(p) - p.labels) ** 2, axis=1) for x in layers])
        for p in (training, test)
    )
    gamma = (1 + sigma**2) * d / length
    projections = [
        [
            fit.project(matrix * value[-1], pool, gamma, sigma)
            for matrix, value, pool in zip(x.matrix, x.value, tasks, strict=True)
        ]
        for x in layers
    ]
    return {"losses": losses, "errors": errors, "projections": np.array(projections)}
