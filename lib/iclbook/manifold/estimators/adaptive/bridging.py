"""A fit for a query in a gap or past an edge, where hiding labels has tested nothing.

The window is widened step by step. Of the stable fits, the one with the least estimated
error wins: the noise that it lets in, plus its misfit, magnified as it extrapolates.
"""

import numpy as np
from numpy.typing import NDArray

from iclbook.manifold.estimators.adaptive.neighbourhoods import (
    Fits,
    Neighbourhoods,
    Plane,
    chunks,
)
from iclbook.manifold.estimators.adaptive.places import Places
from iclbook.manifold.estimators.adaptive.selection import MAX_WINDOW, Region
from iclbook.manifold.estimators.adaptive.trials import Given, ladder
from iclbook.validation import Array

MAX_BRIDGE = 4 * MAX_WINDOW
_PATIENCE = 3  # wider windows that do no better, after which the rest are not tried
_BATCH = 500_000
_REMOTE = 100  # a query ten standard deviations from its window
_ONE_SIDED = 5  # two of them: more than between two clumps that weigh alike
_MISFIT = 4  # times the noise: residuals that show that the fit is the wrong shape
_ROUNDING = 1e-13  # of a residual variance, for labels of size 1
_BRIDGE = np.dtype(
    [
        *((name, float) for name in ("value", "variance", "radius")),
        *(("dim", int), ("degree", int), ("strained", bool)),
    ]
)


def bridge(
    places: Places, region: Region, given: Given, queries: Array
) -> NDArray[np.void]:
    """The best fit at each query. Where none is stable, its variance is infinite.

    It is `strained` if it reaches the query from one side, or misses its own labels.
    """
    best = np.zeros(len(queries), _BRIDGE)
    best["variance"] = np.inf
    # Rows on parallel lines look like curves, until a window spans two of the lines.
    dim, ambient = region.plane.dim, places.points.shape[1]
    dims = [dim] if given.dim or dim == ambient else [dim, dim + 1]
    top = max(region.choice.degree, 1) if given.degree is None else given.degree
    stale = np.zeros(len(queries), dtype=int)
    least = 1 if given.radius else region.choice.count // 2
    for count in ladder(least, max(MAX_BRIDGE, 4 * least), len(places)):
        waiting = np.flatnonzero(stale < _PATIENCE)
        stale[waiting] += np.isfinite(best["variance"][waiting])
        for dim in dims:
            degree = min(top, given.highest_degree(dim, count))
            if degree < min(top, 1):
                continue
            for part in chunks(len(waiting), count, _BATCH):
                rows = waiting[part]
                around = Neighbourhoods(places, queries[rows], count, Plane(dim, count))
                found = _best_degree(around.fit(count, degree), dim, region.choice.noise)
                better = found["variance"] < best["variance"][rows]
                best[rows[better]], stale[rows[better]] = found[better], 0
    return best


def _best_degree(fits: Fits, dim: int, noise: float) -> NDArray[np.void]:
    noise = max(noise, _ROUNDING)
    by_chance = noise * (1 + 2 * np.sqrt(2 / np.maximum(fits.freedom, 1)))
    risks = (
        noise * fits.gains + np.maximum(fits.residuals - by_chance, 0) * fits.leverages
    )
    # Places with no extent towards the query give a line no slope in that direction.
    usable = fits.stable & (fits.remoteness < _REMOTE)[:, None]
    usable[:, 0] &= usable.shape[1] == 1  # a constant would jump across the gap
    risks[~usable] = np.inf
    used = np.arange(len(risks)), risks.argmin(axis=1)

    found = np.zeros(len(risks), _BRIDGE)
    found["value"], found["variance"] = fits.values[used], risks[used]
    found["radius"], found["dim"], found["degree"] = fits.radii, dim, used[1]
    misfits = fits.residuals[used] > _MISFIT * noise
    found["strained"] = misfits | (fits.remoteness > _ONE_SIDED)
    return found
