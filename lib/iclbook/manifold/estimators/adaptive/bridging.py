"""A fit for a query in a gap or past an edge, where hiding labels has tested nothing.

The window is widened step by step. Of the stable fits, the one with the least estimated
error wins: the noise that it lets in, plus its misfit, magnified as it extrapolates.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.adaptive.neighbourhoods import (
    Fits,
    Neighbourhoods,
    Plane,
    chunks,
)
from iclbook.manifold.estimators.adaptive.places import Places
from iclbook.validation import Array

MISFIT = 4  # times the noise: residuals that show that a fit is the wrong shape
ROUNDING = 1e-13  # of a residual variance, for labels of size 1
_PATIENCE = 3  # wider windows that do no better, after which the rest are not tried
_BATCH = 500_000  # neighbours looked up at a time
_REMOTE = 100  # a query ten standard deviations from its window
_ONE_SIDED = 5  # two of them: more than between two clumps that weigh alike
_BRIDGE = np.dtype(
    [
        *((name, float) for name in ("value", "variance", "radius")),
        *(("dim", int), ("degree", int), ("count", int), ("strained", bool)),
    ]
)


def bridge(
    places: Places,
    queries: Array,
    dims: Sequence[int],
    degrees: range,
    counts: Sequence[int],
    noise: float,
) -> NDArray[np.void]:
    """The best fit at each query. Where none is stable, its variance is infinite.

    It is `strained` if it reaches the query from one side, or misses its own labels.
    """
    best = np.zeros(len(queries), _BRIDGE)
    best["variance"] = np.inf
    stale = np.zeros(len(queries), dtype=int)
    for count in counts:
        waiting = np.flatnonzero(stale < _PATIENCE)
        stale[waiting] += np.isfinite(best["variance"][waiting])
        for dim in dims:
            if (top := monomials.affordable_degree(dim, degrees[-1], count)) < degrees[0]:
                continue
            for part in chunks(len(waiting), count, _BATCH):
                rows = waiting[part]
                around = Neighbourhoods(places, queries[rows], count, Plane(dim, count))
                found = _best_degree(around.fit(count, top), degrees[0], noise)
                found["dim"], found["count"] = dim, count
                better = found["variance"] < best["variance"][rows]
                best[rows[better]], stale[rows[better]] = found[better], 0
    return best


def _best_degree(fits: Fits, lowest: int, noise: float) -> NDArray[np.void]:
    noise = max(noise, ROUNDING)
    by_chance = noise * (1 + 2 * np.sqrt(2 / np.maximum(fits.freedom, 1)))
    excess = np.maximum(fits.residuals - by_chance, 0)
    risks = noise * fits.gains + excess * fits.leverages
    # Places with no extent towards the query give a line no slope in that direction.
    risks[~fits.stable | (fits.remoteness > _REMOTE)[:, None]] = np.inf
    risks[:, :lowest] = np.inf
    used = np.arange(len(risks)), risks.argmin(axis=1)

    found = np.zeros(len(risks), _BRIDGE)
    found["value"], found["variance"] = fits.values[used], risks[used]
    found["radius"], found["degree"] = fits.radii, used[1]
    misfits = fits.residuals[used] > MISFIT * noise
    found["strained"] = misfits | (fits.remoteness > _ONE_SIDED)
    return found
