"""P = R⁻¹S (Eq. 16). R sums xxᵀ ⊗ vvᵀ, so two triangles of products suffice to build it."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from iclbook.linear.simulation.contexts import Contexts
from iclbook.linear.simulation.solvers import MAX_CONDITION, svd
from iclbook.validation import Array, Sizes


def solve(contexts: Contexts, ridge: float, sizes: Sizes) -> Iterator[Array]:
    if not len(sizes):
        return
    d, width = contexts.queries.shape[1], contexts.averages.shape[1]
    query_pair, average_pair = _pair_index(d), _pair_index(width)
    moments = np.zeros((query_pair.max() + 1, average_pair.max() + 1))
    for start, n in zip([0, *sizes], sizes, strict=False):
        for chunk in contexts[start:n].chunks():
            moments += _pair_products(chunk.queries) @ _pair_products(chunk.averages).T
        matrix = moments[query_pair[:, None, :, None], average_pair[None, :, None, :]]
        source = contexts[:n].combine(contexts.labels[:n])
        solution = _solve_in_place(
            matrix.reshape(d * width, -1), n * ridge / d, source.ravel()
        )
        yield (
            svd.solve(contexts[:n], ridge)
            if solution is None
            else solution.reshape(d, width)
        )


def _solve_in_place(matrix: Array, shift: float, right: Array) -> Array | None:
    """None if the system is too ill-conditioned."""
    matrix[np.diag_indices_from(matrix)] += shift
    # A unit diagonal takes the spread of the task spectrum out of the conditioning.
    scale = 1 / np.sqrt(matrix.diagonal())
    matrix *= scale
    matrix *= scale[:, None]
    norm = linalg.norm(matrix.T, 1, check_finite=False)
    factor, failed = lapack.dpotrf(matrix.T, lower=1, clean=0, overwrite_a=1)
    if failed or lapack.dpocon(factor, norm, uplo="L")[0] * MAX_CONDITION < 1:
        return None
    return scale * lapack.dpotrs(factor, scale * right, lower=1)[0]


def _pair_index(size: int) -> Sizes:
    """The row of `_pair_products` that holds the product of components i and j."""
    rows, columns = np.triu_indices(size)
    index = np.empty((size, size), dtype=np.int64)
    index[rows, columns] = index[columns, rows] = np.arange(len(rows))
    return index


def _pair_products(vectors: Array) -> Array:
    components = np.ascontiguousarray(vectors.T)
    return np.concatenate([row * components[i:] for i, row in enumerate(components)])
