"""Compiled loops for `gram_single`, which apply a triangle's leading blocks to a few vectors.

BLAS copies a matrix before it multiplies, which for so few vectors takes longer than the
arithmetic. Here four rows are read once, and serve every vector while they are in the cache.

Matrices are upper triangular, with a multiple of four rows. Vectors come as a row for each
of the `sizes`, and are 0 past their size. Nothing here checks an index.
"""

from collections.abc import Iterable

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from iclbook.compiling import compiled
from iclbook.linear.simulation.contexts import Contexts
from iclbook.validation import Array, Sizes

Single = NDArray[np.float32]


def factorise(
    contexts: Contexts, shift: float, panel: int
) -> tuple[Array, Single | None]:
    """T with T + Tᵀ = HHᵀ, and U with UᵀU ≈ HHᵀ + shift, or None if there is no such U."""
    n = len(contexts) + -len(contexts) % 4
    x, v = (
        np.vstack([rows, np.zeros((n - len(rows), rows.shape[1]))])
        for rows in (contexts.queries, contexts.averages)
    )
    space, single = np.empty(n * n + 3), np.empty((n, n), np.float32)
    # The loops load T fastest from a boundary of 32 bytes.
    half = space[-space.ctypes.data % 32 // 8 :][: n * n].reshape(n, n)
    for low in range(0, n, panel):
        rows = slice(low, low + panel)
        _store_rows(x[rows] @ x[low:].T, v[rows] @ v[low:].T, low, half, single)
    single.flat[:: n + 1] += shift
    lower, failed = lapack.spotrf(single.T, lower=1, clean=0, overwrite_a=1)
    return half, None if failed else lower.T


def solve(u: Single, right: Array, sizes: Sizes) -> Array:
    """(UᵀU)⁻¹ times each row of `right`."""
    result = right.astype(np.float32)
    _forward(u, result, sizes[-len(right) :])
    if len(right) < len(sizes):
        result = np.where(np.arange(right.shape[1]) < sizes[:, None], result, 0)
    _backward(u, result, sizes)
    return result.astype(np.float64)


@numba.njit()
def _span(start: int, stop: int) -> Iterable[int]:
    """A signed index might count from the end, and that doubt stops vectorisation."""
    return range(np.uint64(start), np.uint64(stop))


@compiled
def _store_rows(left: Array, right: Array, low: int, half: Array, single: Single) -> None:
    """`left * right` are rows of a symmetric G, from the row and the column `low` on.

    They go into `single`, and into the triangle `half` with half + halfᵀ = G.
    """
    for k in range(len(left)):
        exact, rough = half[low + k, low:], single[low + k, low:]
        for j in range(len(exact)):
            exact[j] = rough[j] = left[k, j] * right[k, j]
        exact[:k] = 0
        exact[k] /= 2


@compiled
def multiply(t: Array, vectors: Array, sizes: Sizes, shifts: Array) -> Array:
    """(T + Tᵀ + shift)x for each x and its shift. An entry of T serves twice."""
    n = vectors.shape[1]
    x, y = np.zeros((2, len(sizes), len(t)))  # as long as T, and aligned as it is
    for k, size in enumerate(sizes):
        for j in _span(0, size):
            x[k, j], y[k, j] = vectors[k, j], shifts[k] * vectors[k, j]
    for i in range(0, n, 4):
        for k, size in enumerate(sizes):
            if size > i:
                a = b = c = d = 0.0
                p, q, r, s = x[k, i], x[k, i + 1], x[k, i + 2], x[k, i + 3]
                for j in _span(i, size):
                    e, f, g, h = t[i, j], t[i + 1, j], t[i + 2, j], t[i + 3, j]
                    z = x[k, j]
                    a, b, c, d = a + e * z, b + f * z, c + g * z, d + h * z
                    y[k, j] += p * e + q * f + r * g + s * h
                for row, total in enumerate((a, b, c, d)):
                    y[k, i + row] += total
    return y[:, :n]


@compiled
def _forward(u: Single, x: Single, sizes: Sizes) -> None:
    """Overwrites each x with (Uᵀ)⁻¹x."""
    for i in range(0, len(u), 4):
        for row in _span(i, i + 4):
            for k, size in enumerate(sizes):
                if size > row:
                    rest = x[k, row]
                    for j in _span(i, row):
                        rest -= u[j, row] * x[k, j]
                    x[k, row] = rest / u[row, row]
        for k, size in enumerate(sizes):
            if size > i + 4:
                p, q, r, s = x[k, i], x[k, i + 1], x[k, i + 2], x[k, i + 3]
                for j in _span(i + 4, size):
                    e, f, g, h = u[i, j], u[i + 1, j], u[i + 2, j], u[i + 3, j]
                    x[k, j] -= p * e + q * f + r * g + s * h


@compiled
def _backward(u: Single, x: Single, sizes: Sizes) -> None:
    """Overwrites each x with U⁻¹x."""
    for i in range(len(u) - 4, -1, -4):
        for k, size in enumerate(sizes):
            if size > i + 4:
                a = b = c = d = np.float32(0)
                for j in _span(i + 4, size):
                    e, f, g, h = u[i, j], u[i + 1, j], u[i + 2, j], u[i + 3, j]
                    z = x[k, j]
                    a, b, c, d = a + e * z, b + f * z, c + g * z, d + h * z
                for row, total in enumerate((a, b, c, d)):
                    x[k, i + row] -= total
        for row in range(i + 3, i - 1, -1):
            for k, size in enumerate(sizes):
                if size > row:
                    rest = x[k, row]
                    for j in _span(row + 1, min(i + 4, size)):
                        rest -= u[row, j] * x[k, j]
                    x[k, row] = rest / u[row, row]
