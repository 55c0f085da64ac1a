"""Three ways to minimise the loss of Eq. 13, each for a run of nested training sets.

Sizes come in ascending order. The two fast solvers square the condition number of the
problem, so they hand over to the SVD when that would cost too many digits.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.linalg import lapack, solve_triangular

from iclbook.linear.arguments import Array
from iclbook.linear.simulation.contexts import Contexts

Sizes = NDArray[np.int64]

MAX_CONDITION = 1e10  # leaves six digits at worst
_RESIDUAL = 1e-10
_MAX_ITERATIONS = 100
_CHUNK = 2048  # contexts added to R at a time, to bound the memory


def through_gram_matrix(
    contexts: Contexts, ridge: float, sizes: Sizes
) -> Iterator[Array]:
    """P = Hᵀ(HHᵀ + nλ/d)⁻¹y, with one Cholesky factorisation for every n.

    A leading block of the factor is the factor for fewer contexts, except that its ridge
    is that of the largest n. Conjugate gradients make up the difference.
    """
    if not len(sizes):
        return
    contexts = contexts[: sizes[-1]]
    shifts = sizes * ridge / contexts.queries.shape[1]
    factor = _cholesky(contexts.gram(), shifts[-1])
    if factor is None:
        yield from through_gram_matrix(contexts, ridge, sizes[:-1])
        yield through_svd(contexts, ridge)
        return

    used = np.arange(len(contexts))[:, None] < sizes

    def inverse(columns: Array) -> Array:
        half = solve_triangular(factor, columns, lower=True, check_finite=False)
        return solve_triangular(
            factor, half * used, lower=True, trans=1, check_finite=False
        )

    weights = inverse(contexts.labels[:, None] * used)
    if shifts[0] < shifts[-1]:
        excess = shifts[-1] - shifts
        corrected = _conjugate_gradients(lambda v: v - excess * inverse(v), weights)
        if corrected is None:  # the ridges are too far apart to share a factor
            for part in np.array_split(sizes, 2):
                yield from through_gram_matrix(contexts, ridge, part)
            return
        weights = corrected
    for n, column in zip(sizes, weights.T, strict=True):
        yield (contexts.queries[:n].T * column[:n]) @ contexts.averages[:n]


def through_relaxation_matrix(
    contexts: Contexts, ridge: float, sizes: Sizes
) -> Iterator[Array]:
    """P = R⁻¹S (Eq. 16). R sums xxᵀ ⊗ vvᵀ, so the two triangles of products suffice."""
    if not len(sizes):
        return
    d, width = contexts.queries.shape[1], contexts.averages.shape[1]
    query_pair, average_pair = _pair_index(d), _pair_index(width)
    moments = np.zeros((query_pair.max() + 1, average_pair.max() + 1))
    for start, n in zip([0, *sizes], sizes, strict=False):
        for low in range(start, n, _CHUNK):
            chunk = contexts[low : min(low + _CHUNK, n)]
            moments += _pair_products(chunk.queries) @ _pair_products(chunk.averages).T
        matrix = moments[query_pair[:, None, :, None], average_pair[None, :, None, :]]
        matrix = matrix.reshape(d * width, d * width)
        source = (contexts.queries[:n].T * contexts.labels[:n]) @ contexts.averages[:n]

        # A unit diagonal takes the spread of the task spectrum out of the conditioning.
        shift = n * ridge / d
        scale = 1 / np.sqrt(matrix.diagonal() + shift)
        matrix *= scale
        matrix *= scale[:, None]
        factor = _cholesky(matrix, shift * scale**2)
        if factor is None:
            yield through_svd(contexts[:n], ridge)
        else:
            solution, _ = lapack.dpotrs(factor, scale * source.ravel(), lower=1)
            yield (scale * solution).reshape(d, width)


def through_svd(contexts: Contexts, ridge: float) -> Array:
    """P from the singular values of H itself: slow, and accurate at the threshold."""
    n, d = contexts.queries.shape
    features = contexts.features()
    left, values, right = np.linalg.svd(features, full_matrices=False)
    kept = is_resolved(values, features.shape)
    gain = values[kept] / (values[kept] ** 2 + n * ridge / d)
    return ((gain * (contexts.labels @ left)[kept]) @ right[kept]).reshape(d, -1)


def is_resolved(singular_values: Array, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Which singular values stand above rounding, by the rule of numpy's matrix_rank."""
    return singular_values > singular_values[0] * max(shape) * np.finfo(float).eps


def _cholesky(symmetric: Array, shift: Array | float) -> Array | None:
    """Overwrite `symmetric` with the factor of symmetric + shift; None if ill-conditioned."""
    symmetric[np.diag_indices_from(symmetric)] += shift
    norm = linalg.norm(symmetric.T, 1, check_finite=False)
    factor, failed = lapack.dpotrf(symmetric.T, lower=1, clean=0, overwrite_a=1)
    if failed:
        return None
    if norm < MAX_CONDITION * np.min(shift):
        return factor
    inverse_condition, _ = lapack.dpocon(factor, norm, uplo="L")
    return factor if inverse_condition * MAX_CONDITION > 1 else None


def _conjugate_gradients(apply: Callable[[Array], Array], right: Array) -> Array | None:
    """Solve one system a column, all at once (scipy's takes a single column)."""

    def dot(a: Array, b: Array) -> Array:
        return np.einsum("ij,ij->j", a, b)

    solution, residual, direction = np.zeros_like(right), right.copy(), right.copy()
    size = dot(right, right)
    goal = _RESIDUAL**2 * size
    for _ in range(_MAX_ITERATIONS):
        active = size > goal
        if not active.any():
            return solution
        image = apply(direction)
        step = np.divide(
            size, dot(direction, image), out=np.zeros_like(size), where=active
        )
        solution += step * direction
        residual -= step * image
        previous, size = size, dot(residual, residual)
        direction *= np.divide(size, previous, out=np.zeros_like(size), where=active)
        direction += residual
    return None


def _pair_index(size: int) -> Sizes:
    """The row of `_pair_products` that holds the product of components i and j."""
    rows, columns = np.triu_indices(size)
    index = np.empty((size, size), dtype=np.int64)
    index[rows, columns] = index[columns, rows] = np.arange(len(rows))
    return index


def _pair_products(vectors: Array) -> Array:
    components = np.ascontiguousarray(vectors.T)
    return np.concatenate([row * components[i:] for i, row in enumerate(components)])
