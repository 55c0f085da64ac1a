"""The examples near a query, in units of the bandwidth, and the weights they get."""

from dataclasses import dataclass

import numpy as np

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
    def occupied(cls, x: Array, query: Array, bandwidth: float, row: int = 0) -> "Window":
        """`row` is the query's place among the user's."""
        window = cls.around(x, query, bandwidth)
        if not len(window.rows):
            raise ValueError(
                f"the window is empty: no row of x lies within bandwidth = {bandwidth:.6g} "
                f"of the query in row {row}, {np.array2string(query, threshold=6)}, and the "
                f"nearest is {distances(x, query).min():.6g} away"
            )
        return window


def distances(x: Array, query: Array) -> Array:
    offsets = x - query
    scale = np.abs(offsets).max() or 1.0  # so that no square overflows or vanishes
    return scale * np.sqrt(squared_lengths(offsets / scale))


def unit_of(z: Array) -> float:
    """The power of two that brings the largest row to a length between 1/2 and 1.

    In a window far wider than its examples, their powers would otherwise vanish.
    """
    return float(np.ldexp(1.0, np.frexp(distances(z, np.zeros(1)).max())[1]))
