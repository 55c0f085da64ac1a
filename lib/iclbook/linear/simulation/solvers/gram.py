"""P = Hᵀ(HHᵀ + nλ/d)⁻¹y, with one Cholesky factorisation for every n.

A leading block of the factor is the factor for fewer contexts, except that the ridge nλ/d
moves with n. Conjugate gradients make up that difference. Vectors come as a row for each
system, and are 0 past its size. If a right-hand side has one row, every system shares it.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import lapack

from iclbook.linear.simulation.contexts import MAX_CONDITION, Contexts
from iclbook.validation import Array, Sizes

_RESIDUAL = 1e-10
_MAX_ITERATIONS = 100
_PANEL = 72  # rows that are handled at a time: a multiple of four that fits the cache
_MAX_SINGLE_CONDITION = 1e7
_SINGLE_RANGE = 1e10  # a shift within this factor of 1 can neither overflow nor vanish


def gram(contexts: Contexts, ridge: float, sizes: Sizes) -> Iterator[Array | None]:
    """With the factor in double precision."""
    if not len(sizes):
        return
    contexts = contexts[: sizes[-1]]
    shift, shifts, largest = _scales(contexts, ridge, sizes)
    solve = _factorise(contexts, shift, largest / MAX_CONDITION)
    if solve is None:
        yield from gram(contexts, ridge, sizes[:-1])
        yield None
        return

    def multiply(vectors: Array, images: Array, rows: Sizes) -> Array:
        return images + (shifts[rows, None] - shift) * vectors

    if np.all(shifts == shift):
        yield from _combine(contexts, solve(contexts.labels[None], sizes), sizes)
    elif (found := _conjugate_gradients(multiply, solve, contexts, sizes)) is not None:
        yield from _combine(contexts, found, sizes)
    else:  # the ridges are too far apart to share a factor
        del solve
        for part in np.array_split(sizes, 2):
            yield from gram(contexts, ridge, part)


def gram_single(contexts: Contexts, ridge: float, sizes: Sizes) -> Iterator[Array | None]:
    """With the factor in single precision. Products with the true matrix restore the digits."""
    contexts, found = contexts[: sizes[-1]], None
    shift, shifts, largest = _scales(contexts, ridge, sizes)
    if max(largest / _MAX_SINGLE_CONDITION, 1 / _SINGLE_RANGE) < shift < _SINGLE_RANGE:
        # Other runs are spared the half second that numba takes to load.
        from iclbook.linear.simulation.solvers import gram_loops

        half, upper = gram_loops.factorise(contexts, shift, _PANEL)
        if upper is not None:
            found = _conjugate_gradients(
                lambda x, _, rows: gram_loops.multiply(
                    half, x, sizes[rows], shifts[rows]
                ),
                lambda right, sizes: gram_loops.solve(upper, right, sizes),
                contexts,
                sizes,
            )
    yield from [None] * len(sizes) if found is None else _combine(contexts, found, sizes)


def _scales(contexts: Contexts, ridge: float, sizes: Sizes) -> tuple[float, Array, float]:
    """The factor's shift, each system's own, and roughly the largest eigenvalue of HHᵀ."""
    (n, d), v = contexts.queries.shape, contexts.averages
    # Only systems near or past the threshold feel the ridge, so aim among those.
    aim = (2 * np.clip(d * v.shape[1], sizes[0], n) + n) / 3
    largest = np.vdot(v, v) * contexts.query_variances().max()
    return aim * ridge / d, sizes * ridge / d, largest


def _combine(contexts: Contexts, rows: Array, sizes: Sizes) -> Iterator[Array]:
    x, v = contexts.queries.T.copy(), contexts.averages
    return ((x[:, :n] * row[:n]) @ v[:n] for row, n in zip(rows, sizes, strict=True))


def _factorise(
    contexts: Contexts, shift: float, floor: float
) -> Callable[[Array, Sizes], Array] | None:
    """What solves the leading blocks of HHᵀ + shift, unless an eigenvalue is below `floor`.

    LAPACK would solve every system at full size. Working in panels lets the smaller systems
    drop out, which saves two thirds of the operations in a sweep of τ.
    """
    x, v, n = contexts.queries, contexts.averages, len(contexts)
    panels = [slice(low, min(low + _PANEL, n)) for low in range(0, n, _PANEL)]
    lower = np.empty((n, n))  # LAPACK reads only one triangle
    for p in panels:
        block = np.matmul(x[p], x[: p.stop].T, out=lower[p, : p.stop])
        block *= v[p] @ v[: p.stop].T
    lower.flat[:: n + 1] += shift
    if lapack.dpotrf(lower.T, clean=0, overwrite_a=1)[1]:
        return None
    inverses = [np.tril(lapack.dtrtri(lower[p, p].T)[0].T) for p in panels]

    def solve(right: Array, sizes: Sizes) -> Array:
        result = right.astype(np.float64)
        firsts = np.searchsorted(sizes, range(0, sizes[-1], _PANEL), side="right")
        steps = list(zip(panels, inverses, firsts, strict=False))
        # Both passes read the factor by rows, which the smaller systems never reach.
        for p, inverse, first in steps:
            rows = result[min(first, len(right) - 1) :]
            rest = rows[:, p] - rows[:, : p.start] @ lower[p, : p.start].T
            rows[:, p] = rest @ inverse.T
        result = np.where(np.arange(n) < sizes[:, None], result, 0)
        for p, inverse, first in reversed(steps):
            result[first:, p] = solved = result[first:, p] @ inverse
            result[first:, : p.start] -= solved @ lower[p, : p.start]
        return result

    if shift > floor:
        return solve
    # Two steps of inverse iteration estimate the smallest eigenvalue.
    probe = solve(np.random.default_rng(0).standard_normal((1, n)), np.array([n]))
    smallest = np.linalg.norm(probe) / np.linalg.norm(solve(probe, np.array([n])))
    return solve if smallest > floor else None


def _conjugate_gradients(
    multiply: Callable[[Array, Array, Sizes], Array],
    precondition: Callable[[Array, Sizes], Array],
    contexts: Contexts,
    sizes: Sizes,
) -> Array | None:
    """Solve all the systems at once (scipy's takes one at a time), helped by the factor.

    `multiply` applies the matrices of the systems in `rows` to vectors. It is also told
    LLᵀ times the vectors, which a recurrence gives for nothing.
    """
    scale = np.abs(contexts.labels).max() or 1.0
    labels = np.divide(contexts.labels, scale, dtype=np.float64)
    residual = np.where(np.arange(len(labels)) < sizes[:, None], labels, 0)
    direction = precondition(labels[None], sizes)
    solution, rows = np.zeros_like(residual), np.arange(len(sizes))
    image, energy = residual.copy(), np.vecdot(residual, direction)
    goal, unfinished = _RESIDUAL**2 * energy, energy > 0
    for _ in range(_MAX_ITERATIONS):
        if not unfinished.any():
            return scale * solution
        if not unfinished.all():
            rows, residual, direction, image, energy, goal = (
                each[unfinished]
                for each in (rows, residual, direction, image, energy, goal)
            )
        product = multiply(direction, image, rows)
        step = (energy / np.vecdot(direction, product))[:, None]
        residual -= step * product
        correction = precondition(residual, sizes[rows])
        energy, before = np.vecdot(residual, correction), energy
        gain = energy / before
        # Adding the last correction is one more step, of length 1, and costs nothing.
        # It gains less if the factor is so far off that the last step's length was not 1.
        unfinished = ~(energy * np.maximum(gain, (1 - 1 / step[:, 0]) ** 2) <= goal)
        solution[rows] += step * direction
        solution[rows[~unfinished]] += correction[~unfinished]
        for vectors, latest in ((direction, correction), (image, residual)):
            vectors *= gain[:, None]
            vectors += latest
    return None
