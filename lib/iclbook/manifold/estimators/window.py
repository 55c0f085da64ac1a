"""The examples near a query, in units of the bandwidth, and the weights they get."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from iclbook import validation
from iclbook.validation import Array, Sizes

CUTOFF_SLOPE = 4.0


def cutoff(squared_length: Array) -> Array:
    """Of the ambient |z|²: one up to 3/4, then falling linearly to zero at 1."""
    return np.clip(CUTOFF_SLOPE * (1 - squared_length), 0, 1)


def kernel(squared_length: Array) -> Array:
    """Of the projected |Πz|²: Epanechnikov's parabola."""
    return np.maximum(1 - squared_length, 0)


def squared_lengths(rows: Array) -> Array:
    return np.einsum("...i,...i->...", rows, rows)


@dataclass(frozen=True, eq=False)
class Window:
    z: Array  #: (x − query)/bandwidth, for the examples with |z| < 1
    rows: Sizes  #: which examples those are
    cutoffs: Array

    @classmethod
    def around(cls, x: Array, query: Array, bandwidth: float) -> "Window":
        """It may be empty."""
        z = x - query
        with np.errstate(over="ignore"):  # what overflows is far outside
            z /= bandwidth
            cutoffs = cutoff(squared_lengths(z))
        rows = np.flatnonzero(cutoffs)
        return cls(z[rows], rows, cutoffs[rows])

    @classmethod
    def occupied(cls, x: Array, query: Array, bandwidth: float) -> "Window":
        window = cls.around(x, query, bandwidth)
        if not len(window.rows):
            raise ValueError(
                f"the window is empty: no row of x lies within bandwidth = {bandwidth:.6g} "
                f"of the query, and the nearest is {distances(x, query).min():.6g} away"
            )
        return window


def distances(x: Array, query: Array) -> Array:
    offsets = x - query
    scale = np.abs(offsets).max() or 1.0  # so that no square overflows or vanishes
    return scale * np.sqrt(squared_lengths(offsets / scale))


def checked_points(x: ArrayLike, query: ArrayLike) -> tuple[Array, Array]:
    points, queries = validation.finite("x", x), validation.finite("query", query)
    if points.ndim != 2 or not points.size:
        raise ValueError(
            "x must have a row for each example and a column for each coordinate, "
            f"got the shape {points.shape}"
        )
    ambient = points.shape[1]
    if queries.ndim not in (1, 2) or queries.shape[-1] != ambient:
        raise ValueError(
            f"query must have the shape ({ambient},) or (queries, {ambient}), to match x "
            f"of shape {points.shape}, got the shape {queries.shape}"
        )
    return points, queries


def checked_dim(dim: int, ambient: int) -> int:
    if (dim := validation.whole("dim", dim, minimum=1)) > ambient:
        raise ValueError(f"dim must be at most the {ambient} columns of x, got {dim}")
    return dim
