"""P = Hᵀ(HHᵀ + nλ/d)⁻¹y, with one factorisation for every n.

A leading block of a Cholesky factor is the factor for fewer contexts, except that the
ridge nλ/d moves with n. Conjugate gradients make up that difference.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from iclbook.linear.simulation.contexts import Contexts
from iclbook.linear.simulation.solvers import MAX_CONDITION, svd
from iclbook.linear.simulation.solvers.gram_factor import GramFactor
from iclbook.validation import Array, Sizes

_RESIDUAL = 1e-10
_MAX_ITERATIONS = 100


def solve(contexts: Contexts, ridge: float, sizes: Sizes) -> Iterator[Array]:
    if not len(sizes):
        return
    contexts = contexts[: sizes[-1]]
    n, d = contexts.queries.shape
    # Only systems near or past the threshold feel the ridge, so aim at the middle of those.
    threshold = np.clip(d * contexts.averages.shape[1], sizes[0], n)
    shift = (threshold + n) / 2 * ridge / d
    factor = _factor_if_well_conditioned(contexts, shift)
    if factor is None:
        yield from solve(contexts, ridge, sizes[:-1])
        yield svd.solve(contexts, ridge)
        return

    weights = factor.solve(contexts.labels[None], sizes)
    if ridge > 0 and len(sizes) > 1:
        excess = (shift - sizes * ridge / d)[:, None]
        corrected = _conjugate_gradients(
            lambda a, rows: excess[rows] * factor.solve(a, sizes[rows]), weights
        )
        if corrected is None:  # the ridges are too far apart to share a factor
            for part in np.array_split(sizes, 2):
                yield from solve(contexts, ridge, part)
            return
        weights = corrected
    # Weighting the queries is faster along a column than along a short row.
    contexts = replace(contexts, queries=np.asfortranarray(contexts.queries))
    for size, row in zip(sizes, weights, strict=True):
        yield contexts[:size].combine(row[:size])


def _factor_if_well_conditioned(contexts: Contexts, shift: float) -> GramFactor | None:
    try:
        factor = GramFactor(contexts, shift)
    except np.linalg.LinAlgError:
        return None
    # The largest eigenvalue is about Σ|v|² times an input's largest variance.
    floor = (
        np.sum(contexts.averages**2) * contexts.query_variances().max() / MAX_CONDITION
    )
    return factor if shift > floor or factor.smallest_eigenvalue() > floor else None


def _conjugate_gradients(
    small: Callable[[Array, Sizes], Array], right: Array
) -> Array | None:
    """Solve a − small(a) = right for each row, all at once (scipy's takes one at a time).

    Adding the last residual to the solution is one more step, and costs nothing: it
    leaves the residual small(residual).
    """
    solution, rows = np.zeros_like(right), np.flatnonzero(right.any(axis=1))
    residual = direction = right[rows]
    size = np.vecdot(residual, residual)
    goal = _RESIDUAL**2 * size
    for _ in range(_MAX_ITERATIONS):
        if not len(rows):
            return solution
        change = small(direction, rows)
        image = direction - change
        step = (size / np.vecdot(direction, image))[:, None]
        solution[rows] += step * direction
        residual = residual - step * image
        size, before = np.vecdot(residual, residual), size
        shrinking = np.vecdot(change, change) / np.vecdot(direction, direction)
        direction = residual + (size / before)[:, None] * direction
        if (done := size * np.maximum(shrinking, size / before) <= goal).any():
            solution[rows[done]] += residual[done]
            rows, residual, direction, size, goal = (
                each[~done] for each in (rows, residual, direction, size, goal)
            )
    return None
