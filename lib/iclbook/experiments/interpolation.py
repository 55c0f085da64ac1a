"""How many contexts each attention layer can fit exactly, by an optimiser that converges."""

import numpy as np

from iclbook import validation
from iclbook.cost import Cost
from iclbook.experiments import attention
from iclbook.experiments.attention import KINDS
from iclbook.experiments.finite_size import key
from iclbook.experiments.stored import Experiment, StoredResult
from iclbook.linear import simulation
from iclbook.runs.pieces import Arrays, Piece

_TEST_PROMPTS = 1000


def threshold_scan(
    d: int,
    kappa: float = 2.0,
    alpha: float = 6.0,
    sigma: float = 0.3,
    pools: int = 24,
    starts: int = 6,
    seed: int = 0,
) -> list[Piece]:
    """A piece for each pool, which fits the three layers at each of its `sizes`.

    The `fine_sizes` are single steps about N = d(d + 1) and N + d + 1, and one size between.
    There, up to `starts` starting points are tried. The rest is as in `simulate`.
    """
    shared = key(validation.whole("d", d, minimum=2), kappa, alpha, sigma, seed)
    shared["starts"], size = validation.whole("starts", starts, minimum=1), d * (d + 1)
    fine = {size + offset for offset in [-1, 0, 1, 2, d // 2, *range(d - 2, d + 4)]}
    wide = {size // 2, size - d, size + 2 * d + 2, 2 * size}
    shared |= {"sizes": sorted(wide | fine), "fine_sizes": sorted(fine)}
    n, entries = 2 * size, (d + 1.0) * (shared["length"] + d)
    seconds = 400 * (10 + 7 * starts) * (3e-4 + 1e-11 * n**3 + 4e-9 * n * entries)
    cost = Cost(seconds, 3e-8 * ((n + _TEST_PROMPTS) * (entries + size) + n**2))
    every = range(validation.whole("pools", pools, minimum=2))
    return [INTERPOLATION.piece(fit_pool, cost, pool=pool, **shared) for pool in every]


def fit_pool(
    d: int,
    k: int,
    length: int,
    sigma: float,
    sizes: list[int],
    fine_sizes: list[int],
    starts: int,
    seed: int,
    pool: int,
) -> Arrays:
    """Each training set holds the smaller ones, and is fitted afresh."""
    rng = np.random.default_rng([seed, d, pool])
    tasks = simulation.draw_tasks(rng, k, d)
    test = attention.draw(
        rng, simulation.draw_tasks(rng, _TEST_PROMPTS, d), length, sigma
    )
    seen = attention.draw(rng, tasks[np.arange(max(sizes)) % k], length, sigma)
    found = np.empty((2, len(KINDS) + 1, len(sizes)))
    for column, n in enumerate(sizes):
        part = attention.Prompts(seen.tokens[:n], seen.queries[:n], seen.labels[:n])
        tries = starts if n in fine_sizes else 1
        fits = [(x, attention.best_fit(x, part, tries, [seed, pool, n])) for x in KINDS]
        for row, layer in enumerate([*fits, ("reduced", attention.least_squares(part))]):
            found[:, row, column] = [attention.error(*layer, p) for p in (part, test)]
    return {"losses": found[0], "errors": found[1]}


def _fewest_contexts(piece: Piece, kept: Arrays) -> tuple[Arrays, Arrays]:
    """Rounding decides which valley a fit near a threshold finds, but not far below one."""
    sizes = piece.parameters["sizes"]
    fresh = piece(sizes=[sizes[0], sizes[-1]])
    return {"errors": fresh["errors"][:, 0]}, {"errors": kept["errors"][:, 0]}


def _same_exact_answers(first: Arrays, second: Arrays) -> bool:
    """Least squares agrees everywhere, and every layer does with the fewest contexts."""
    same = np.isclose(first["errors"], second["errors"], rtol=1e-4)
    return bool(same[-1].all() and same[:, 0].all())


INTERPOLATION = Experiment(
    "interpolation-1",
    {
        "losses, errors": "for three layers and least squares × sizes: the training loss, "
        "and the ICL error"
    },
    _fewest_contexts,
    agree=_same_exact_answers,
    axes={"losses, errors": "layer n"},
    ticks=lambda given: {"layer": [*KINDS, "least squares"], "n": given["sizes"]},
)
STORED = StoredResult(
    "The thresholds of three attention layers, in beyond/real_attention",
    [threshold_scan(d) for d in (8, 12)],
    spots=[0],
)
