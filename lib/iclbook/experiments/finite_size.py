"""The linear problem at several d: across the threshold, and far from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from iclbook import linear, validation
from iclbook.cost import Cost
from iclbook.experiments.stored import Experiment, StoredResult, first_rows
from iclbook.linear import simulation
from iclbook.linear.problem import Problem, cost
from iclbook.runs.pieces import Arrays, Piece, Record
from iclbook.validation import Array, Sizes

__all__ = ["PeakScan"]

#: The sizes at which `PeakScan` fits, in contexts past the threshold d(d + 1).
OFFSETS = np.array([-32, -16, -8, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6, 8, 16, 32])
#: The two values of τ at which `approach` simulates.
OFF_THRESHOLD = (0.5, 2.0)


def key(d: int, kappa: float, alpha: float, sigma: float, seed: int) -> dict[str, Any]:
    """The checked counts and the seed that name a piece. Its contexts must be finite."""
    validation.positive("alpha", alpha)
    problem = Problem(d, kappa=kappa, alpha=alpha, sigma=sigma)
    return problem.counts() | {"seed": validation.whole("seed", seed, minimum=0)}


@dataclass(frozen=True, kw_only=True)
class PeakScan:
    """A request for ridgeless fits within 32 contexts of the threshold, at several d.

    The result has a `Record` for each d.

    Parameters
    ----------
    ds
        The dimensions, each at least 6.
    kappa, alpha, sigma, seed
        As in `simulate`.
    pools
        The number of runs at each.

    Examples
    --------
    >>> from iclbook import runs
    >>> from iclbook.experiments import finite_size
    >>> runs.load_or_compute(finite_size.PeakScan())[0].arrays["errors"].shape
    (400, 17)
    """

    ds: Sequence[int] = (8, 12, 18, 27, 40)
    kappa: float = 2.0
    alpha: float = 10.0
    sigma: float = 0.1
    pools: int = 400
    seed: int = 0

    def pieces(self) -> list[Piece]:
        pools, pieces = validation.whole("pools", self.pools, minimum=2), []
        for d in [validation.whole("d", d, minimum=6) for d in self.ds]:
            needs = Cost(pools * (2e-3 + (d * (d + 1.0)) ** 3 / 1.5e10), 3e-8 * d**4)
            model = key(d, self.kappa, self.alpha, self.sigma, self.seed)
            pieces.append(PEAK.piece(scan_peak, needs, pools=pools, **model))
        return pieces

    def assemble(self, records: list[Record]) -> list[Record]:
        return records


def approach(
    ds: Sequence[int] = (12, 25, 50, 100, 200),
    kappa: float = 2.0,
    alpha: float = 10.0,
    sigma: float = 0.1,
    pools: int = 8,
    seed: int = 0,
) -> list[Piece]:
    """A piece for each d, with the ridgeless errors at τ = 0.5 and 2. See `PeakScan`.

    The largest d gets `pools` runs. A smaller one, whose runs scatter more, gets more.
    """
    pools, pieces = validation.whole("pools", pools, minimum=2), []
    for d in [validation.whole("d", d, minimum=6) for d in ds]:
        model, runs = (
            key(d, kappa, alpha, sigma, seed),
            math.ceil(pools * (max(ds) / d) ** 1.5),
        )
        needs = cost(d, OFF_THRESHOLD, kappa=kappa, runs=runs)
        pieces.append(APPROACH.piece(_far_errors, needs, pools=runs, **model))
    return pieces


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


def fits_near_threshold(
    contexts: simulation.Contexts, offsets: Sizes
) -> tuple[Array, Array]:
    """Ridgeless fits within a few contexts of the threshold, all from one inverse.

    For the first n = d(d + 1) + offset contexts: P, and ξ = n/Tr K⁻¹, which is 0 past it.
    """
    d = contexts.queries.shape[1]
    size, features, labels = d * (d + 1), contexts.features(), contexts.labels
    inverse = linalg.inv(features[:size], check_finite=False)
    exact, total = inverse @ labels[:size], np.vdot(inverse, inverse)
    # Dropping a context frees P along its column of the inverse. Nested sets share a basis.
    freed = np.linalg.qr(inverse[:, : size + min(offsets.min(), -1) - 1 : -1]).Q
    lost = np.r_[0, np.cumsum(np.sum((freed.T @ inverse) ** 2, axis=1))]
    extra, misses = features[size:] @ inverse, labels[size:] - features[size:] @ exact

    learned, xi = [], []
    for offset in offsets.tolist():
        if offset <= 0:
            free = freed[:, :-offset]
            learned.append(exact - free @ (free.T @ exact))
            xi.append(d / (total - lost[-offset]))
        else:  # Woodbury's identity
            rows = extra[:offset]
            pulls = np.linalg.solve(np.eye(offset) + rows @ rows.T, misses[:offset])
            learned.append(exact + inverse @ (pulls @ rows))
            xi.append(0.0)
    return np.reshape(learned, (-1, d, d + 1)), np.array(xi)


def _far_errors(d: int, k: int, length: int, seed: int, **others: Any) -> Arrays:
    (own_seed,) = np.random.SeedSequence([seed, d]).generate_state(1).tolist()
    others |= {"kappa": k / d, "alpha": length / d, "seed": own_seed}
    run = linear.simulate(d=d, tau=OFF_THRESHOLD, **others)
    return {"errors": run.runs_icl[:, 0]}


PEAK = Experiment(
    "peak-1",
    {
        "errors, xi": "pools × 17 sizes from 32 below the threshold to 32 above: the "
        "ridgeless ICL error and trace estimate"
    },
    first_rows("pools", 2),
    axes={"errors, xi": "pool offset"},
    ticks=lambda _: {"offset": OFFSETS},
)
APPROACH = Experiment(
    "approach-1",
    {"errors": "pools × 2: the ridgeless ICL error at τ = 0.5 and 2"},
    first_rows("pools", 2),
    axes={"errors": "pool tau"},
    ticks=lambda _: {"tau": list(OFF_THRESHOLD)},
)
STORED = StoredResult(
    "The peak and the approach to the limit, in beyond/finite_size_scaling",
    [PeakScan(), approach()],
    spots=[0, 2, 5, 7],
)
