"""Algorithm 1 of the paper, on anyone's arrays."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from iclbook import validation
from iclbook.manifold.estimators.adaptive.progress import progress
from iclbook.manifold.estimators.adaptive.regressor import LocalRegressor
from iclbook.manifold.estimators.graph_fit import tangent_basis
from iclbook.manifold.estimators.inputs import checked_dim, checked_labels, checked_points
from iclbook.manifold.estimators.local_polynomial import (
    intercept_weights,
    stable_intercept,
)
from iclbook.manifold.estimators.window import Window
from iclbook.validation import Array


@dataclass(frozen=True)
class Structure:
    dim: int
    smoothness: float  #: when chosen, the degree plus one: no estimate of the exponent
    bandwidth: float


def regress(
    x: ArrayLike,
    y: ArrayLike,
    query: ArrayLike,
    *,
    dim: int | None = None,
    smoothness: float | None = None,
    bandwidth: float | None = None,
    bound: float | None = None,
    projector: ArrayLike | None = None,
) -> float | Array:
    """Predict at a query from examples that lie near a manifold (the paper's Algorithm 1).

    It estimates the tangent space at the query, fits the labels there by weighted least
    squares with a polynomial of degree ⌈α⌉ − 1, and returns the intercept. If the window
    is too poorly filled for that degree, a lower one is used. If you omit `dim`,
    `smoothness` or `bandwidth`, it estimates that from the data, as `LocalRegressor` does.

    Parameters
    ----------
    x, y
        The examples' inputs, one a row, and their labels.
    query
        One point, or a row for each of several. A data frame's columns are matched with
        those of x by name.
    dim, smoothness, bandwidth
        The manifold's dimension, the function's exponent α, and the radius of the window.
    bound
        If given, the answer is clipped to ±bound.
    projector
        Onto the tangent space, if you know it. It replaces the estimate.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import manifold
    >>> angle = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    >>> x = np.c_[np.cos(angle), np.sin(angle)]
    >>> y = 1 + x[:, 1]
    >>> round(manifold.regress(x, y, [1, 0], dim=1, smoothness=2, bandwidth=0.3), 6)
    1.0
    """
    points, queries = checked_points(x, query)
    labels, rows = checked_labels(y, len(points)), np.atleast_2d(queries)
    limit = math.inf if bound is None else validation.positive_number("bound", bound)
    known = None if projector is None else _range_of(projector, points.shape[1], dim)
    dim = dim if known is None else known.shape[1]

    if not len(rows):
        return np.empty(0)
    if bandwidth is None and known is None:
        model = LocalRegressor(dim=dim, smoothness=smoothness).fit(points, labels)
        values = np.asarray(model.predict(rows))
    else:
        structures = _structures(points, labels, rows, dim, smoothness, bandwidth)
        pairs = progress(list(zip(rows, structures, strict=True)), "Predicting", "query")
        values = np.array([_algorithm_1(points, labels, *pair, known) for pair in pairs])
    values = values.clip(-limit, limit)
    return float(values[0]) if queries.ndim == 1 else values


def choose_structure(
    x: ArrayLike,
    y: ArrayLike,
    query: ArrayLike,
    *,
    dim: int | None = None,
    smoothness: float | None = None,
    bandwidth: float | None = None,
) -> Structure:
    """The `dim`, `smoothness` and `bandwidth` that `regress` would use at one query.

    The dimension comes from the spectra of the examples' neighbourhoods, and the other
    two from leaving one out. A chosen `smoothness` is the degree plus one, and no
    estimate of α.

    Parameters
    ----------
    x, y, query
        As in `regress`, with one query.
    dim, smoothness, bandwidth
        Those that you give are kept.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import manifold
    >>> angle = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    >>> x = np.c_[np.cos(angle), np.sin(angle)]
    >>> manifold.choose_structure(x, x[:, 1], [1, 0]).dim
    1
    """
    points, centre = checked_points(x, query)
    if centre.ndim != 1:
        raise ValueError(f"query must be one point, got the shape {centre.shape}")
    labels = checked_labels(y, len(points))
    return _structures(points, labels, centre[None], dim, smoothness, bandwidth)[0]


def equivalent_kernel(
    window: Window, dim: int, smoothness: float, basis: Array | None = None
) -> Array:
    """Algorithm 1 is linear in the responses until it clips. These are their weights."""
    order = math.ceil(smoothness)
    if basis is None:
        basis = tangent_basis(window, dim, order)
    return intercept_weights(window, basis, order - 1)


def _algorithm_1(
    x: Array, y: Array, query: Array, structure: Structure, basis: Array | None
) -> float:
    window = Window.occupied(x, query, structure.bandwidth)
    order = math.ceil(structure.smoothness)
    if basis is None:
        basis = tangent_basis(window, structure.dim, order)
    return stable_intercept(window, basis, order - 1, y[window.rows])


def _structures(
    x: Array,
    y: Array,
    queries: Array,
    dim: int | None,
    smoothness: float | None,
    bandwidth: float | None,
) -> list[Structure]:
    """For each query, what was given, with the rest chosen."""
    if dim is not None:
        dim = checked_dim(dim, x.shape[1])
    if smoothness is not None:
        smoothness = validation.positive_number("smoothness", smoothness)
    if bandwidth is not None:
        bandwidth = validation.positive_number("bandwidth", bandwidth)
    if dim and smoothness and bandwidth:
        return [Structure(dim, smoothness, bandwidth)] * len(queries)
    model = LocalRegressor(dim=dim, smoothness=smoothness, bandwidth=bandwidth).fit(x, y)
    chosen = model.structure(queries)[["dim", "degree", "bandwidth"]].to_numpy().tolist()
    return [
        Structure(dim or int(found), smoothness or degree + 1.0, bandwidth or radius)
        for found, degree, radius in chosen
    ]


def _range_of(projector: ArrayLike, ambient: int, dim: int | None) -> Array:
    matrix = validation.finite("projector", projector)
    if matrix.shape != (ambient, ambient):
        raise ValueError(
            f"projector must have the shape {(ambient, ambient)}, got {matrix.shape}"
        )
    values, vectors = np.linalg.eigh(matrix)
    basis = vectors[:, values > 0.5]
    if not basis.size or not np.allclose(basis @ basis.T, matrix, atol=1e-5):
        raise ValueError("projector must be symmetric, equal to its square and not zero")
    if dim is not None and dim != basis.shape[1]:
        raise ValueError(f"dim must be the projector's rank {basis.shape[1]}, got {dim}")
    return basis
