"""P = Hᵀ(HHᵀ + nλ/d)⁻¹y, with one factorisation for every n.

A leading block of a Cholesky factor is the factor for fewer contexts, except that the
ridge nλ/d moves with n. Conjugate gradients make up that difference. Given the true matrix
they also make up for rounding, so a large factor can be in single precision.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from iclbook.linear.simulation.contexts import Contexts
from iclbook.linear.simulation.solvers import MAX_CONDITION, svd
from iclbook.linear.simulation.solvers.gram_factor import (
    GramFactor,
    gram_product,
    in_single_precision,
    lower_gram,
)
from iclbook.validation import Array, Sizes

_RESIDUAL = 1e-10
_MAX_ITERATIONS = 100
_MAX_SINGLE_CONDITION = 1e7
_MAX_SINGLE_SIZE = 5000  # the factor is a second matrix, of 0.1 GB at this size
_SINGLE_RANGE = 1e10  # a shift within this factor of 1 can neither overflow nor vanish


def solve(contexts: Contexts, ridge: float, sizes: Sizes) -> Iterator[Array]:
    if not len(sizes):
        return
    contexts = contexts[: sizes[-1]]
    n, d = contexts.queries.shape
    # Only systems near or past the threshold feel the ridge, so aim at the middle of those.
    threshold = np.clip(d * contexts.averages.shape[1], sizes[0], n)
    shift, shifts = (threshold + n) / 2 * ridge / d, (sizes * ridge / d)[:, None]
    # The largest eigenvalue is about Σ|v|² times an input's largest variance.
    largest = np.sum(contexts.averages**2) * contexts.query_variances().max()

    weights = None
    if _single_precision_pays(sizes, shift, largest):
        weights = _by_single_factor(contexts, sizes, shift, shifts)
    if weights is None:
        factor = _factor_if_well_conditioned(contexts, shift, largest / MAX_CONDITION)
        if factor is None:
            yield from solve(contexts, ridge, sizes[:-1])
            yield svd.solve(contexts, ridge)
            return
        weights = _by_exact_factor(factor, contexts.labels, sizes, shift - shifts)
    if weights is None:  # the ridges are too far apart to share a factor
        for part in np.array_split(sizes, 2):
            yield from solve(contexts, ridge, part)
        return
    # Weighting the queries is faster along a column than along a short row.
    contexts = replace(contexts, queries=np.asfortranarray(contexts.queries))
    for size, row in zip(sizes, weights, strict=True):
        yield contexts[:size].combine(row[:size])


def _single_precision_pays(sizes: Sizes, shift: float, largest: float) -> bool:
    # It saves n³/6 once, and costs each system a product with the matrix at every step.
    return bool(
        500 + 20 * len(sizes) < sizes[-1] <= _MAX_SINGLE_SIZE
        and largest < _MAX_SINGLE_CONDITION * shift
        and 1 / _SINGLE_RANGE < shift < _SINGLE_RANGE
    )


def _by_single_factor(
    contexts: Contexts, sizes: Sizes, shift: float, shifts: Array
) -> Array | None:
    gram = lower_gram(contexts)
    try:
        factor = GramFactor(in_single_precision(gram), shift)
    except np.linalg.LinAlgError:
        return None

    def apply(vectors: Array, _: Array, rows: Sizes) -> Array:
        return gram_product(gram, vectors, sizes[rows]) + shifts[rows] * vectors

    return _conjugate_gradients(apply, factor, contexts.labels, sizes)


def _factor_if_well_conditioned(
    contexts: Contexts, shift: float, floor: float
) -> GramFactor | None:
    try:
        factor = GramFactor(lower_gram(contexts), shift)
    except np.linalg.LinAlgError:
        return None
    return factor if shift > floor or factor.smallest_eigenvalue() > floor else None


def _by_exact_factor(
    factor: GramFactor, labels: Array, sizes: Sizes, excess: Array
) -> Array | None:
    if not excess.any():
        return factor.solve(labels[None], sizes)

    def apply(vectors: Array, images: Array, rows: Sizes) -> Array:
        return images - excess[rows] * vectors

    return _conjugate_gradients(apply, factor, labels, sizes)


def _conjugate_gradients(
    apply: Callable[[Array, Array, Sizes], Array],
    factor: GramFactor,
    labels: Array,
    sizes: Sizes,
) -> Array | None:
    """Solve all the systems at once (scipy's takes one at a time), helped by the factor.

    `apply` multiplies vectors by the matrices of the systems in `rows`. It is also told
    LLᵀ times the vectors, which a recurrence gives for nothing.
    """
    scale = np.abs(labels).max() or 1.0
    residual = np.where(np.arange(len(labels)) < sizes[:, None], labels / scale, 0)
    direction = factor.solve(labels[None] / scale, sizes)
    solution, rows = np.zeros_like(residual), np.arange(len(sizes))
    image, energy = residual, np.vecdot(residual, direction)
    goal, unfinished = _RESIDUAL**2 * energy, energy > 0
    for _ in range(_MAX_ITERATIONS):
        if not unfinished.any():
            return scale * solution
        if not unfinished.all():
            rows, residual, direction, image, energy, goal = (
                each[unfinished]
                for each in (rows, residual, direction, image, energy, goal)
            )
        product = apply(direction, image, rows)
        step = (energy / np.vecdot(direction, product))[:, None]
        residual = residual - step * product
        correction = factor.solve(residual, sizes[rows])
        energy, before = np.vecdot(residual, correction), energy
        gain = energy / before
        # Adding the last correction is one more step, of length 1, and costs nothing.
        # It gains less if the factor is so far off that the last step's length was not 1.
        unfinished = ~(energy * np.maximum(gain, (1 - 1 / step[:, 0]) ** 2) <= goal)
        change = step * direction
        change[~unfinished] += correction[~unfinished]
        solution[rows] += change
        direction = correction + gain[:, None] * direction
        image = residual + gain[:, None] * image
    return None
