"""A Gram matrix and its Cholesky factor, made to serve many leading blocks at once.

LAPACK would treat every system at full size. Working in panels lets the smaller systems
drop out, which saves two thirds of the operations in a sweep of τ.

Vectors come as a row for each system, with `sizes` in ascending order, and are 0 past
their size.
"""

from bisect import bisect

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from iclbook.linear.simulation.contexts import Contexts
from iclbook.validation import Array, Sizes

_WIDTH = 72
_FEW_SYSTEMS = 7  # up to here, BLAS spends longer copying panels than multiplying them
_ROUTINES = {  # by name, since mypy cannot follow scipy's get_lapack_funcs
    "float32": (lapack.spotrf, lapack.strtri),
    "float64": (lapack.dpotrf, lapack.dtrtri),
}


def lower_gram(contexts: Contexts) -> Array:
    """HHᵀ, filled in up to the end of each panel's diagonal block and no further."""
    x, v, n = contexts.queries, contexts.averages, len(contexts)
    x_columns, v_columns, gram = x.T.copy(), v.T.copy(), np.empty((n, n))
    for low, high in _panels(n):
        products = x[low:high] @ x_columns[:, :high], v[low:high] @ v_columns[:, :high]
        np.multiply(*products, out=gram[low:high, :high])
    return gram


def gram_product(gram: Array, vectors: Array, sizes: Sizes) -> Array:
    """HHᵀ times each row of `vectors`, from the `lower_gram`."""
    if len(vectors) <= _FEW_SYSTEMS:
        products = [blas.dsymv(1, gram.T, row) for row in vectors]
        return _truncated(np.array(products), sizes)
    result = np.zeros_like(vectors)
    for low, high, first in _reached(len(gram), sizes):
        result[first:, low:high] = vectors[first:, :high] @ gram[low:high, :high].T
        result[first:, :low] += vectors[first:, low:high] @ gram[low:high, :low]
    return _truncated(result, sizes)


def in_single_precision(gram: Array) -> NDArray[np.float32]:
    """A copy of the filled part. The rest may hold numbers that would overflow."""
    single = np.empty_like(gram, np.float32)
    for low, high in _panels(len(gram)):
        single[low:high, :high] = gram[low:high, :high]
    return single


class GramFactor:
    """L with LLᵀ = HHᵀ + shift, written over a `lower_gram` of either precision.

    Raises LinAlgError if that matrix is not positive definite.
    """

    def __init__(self, gram: NDArray[np.floating], shift: float) -> None:
        gram[np.diag_indices_from(gram)] += shift
        factorise, invert = _ROUTINES[gram.dtype.name]
        upper, failed = factorise(gram.T, clean=0, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("the Gram matrix is not positive definite")
        self._lower = upper.T
        self._inverses = [  # of the blocks on L's diagonal
            np.tril(invert(upper[low:high, low:high])[0].T)
            for low, high in _panels(len(gram))
        ]

    def solve(self, right: Array, sizes: Sizes) -> Array:
        """(LLᵀ)⁻¹ times each row of `right`. If it has one row, every system shares it."""
        lower = self._lower
        steps = list(zip(_reached(len(lower), sizes), self._inverses, strict=False))
        result = right.astype(lower.dtype)
        # Both passes read L by rows, which the smaller systems never reach.
        for (low, high, first), inverse in steps:
            rows = result[min(first, len(right) - 1) :]
            rest = rows[:, low:high] - rows[:, :low] @ lower[low:high, :low].T
            np.matmul(rest, inverse.T, out=rows[:, low:high])
        result = _truncated(result.repeat(len(sizes) // len(right), axis=0), sizes)
        for (low, high, first), inverse in reversed(steps):
            rows = result[first:]
            rows[:, low:high] = solved = rows[:, low:high] @ inverse
            rows[:, :low] -= solved @ lower[low:high, :low]
        return result.astype(np.float64, copy=False)

    def smallest_eigenvalue(self) -> float:
        """An estimate, by two steps of inverse iteration."""
        size = np.array([len(self._lower)])
        probe = self.solve(np.random.default_rng(0).standard_normal((1, *size)), size)
        return float(np.linalg.norm(probe) / np.linalg.norm(self.solve(probe, size)))


def _panels(n: int) -> list[tuple[int, int]]:
    return [(low, min(low + _WIDTH, n)) for low in range(0, n, _WIDTH)]


def _reached(n: int, sizes: Sizes) -> list[tuple[int, int, int]]:
    """The panels that some system reaches, each with the first system that does."""
    ends = sizes.tolist()
    return [(low, high, bisect(ends, low)) for low, high in _panels(n) if low < ends[-1]]


def _truncated(rows: Array, sizes: Sizes) -> Array:
    for row, size in zip(rows, sizes.tolist(), strict=True):
        row[size:] = 0
    return rows
