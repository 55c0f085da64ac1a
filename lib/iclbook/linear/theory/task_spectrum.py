"""A reader's own spectrum of the task covariance, in place of Marchenko and Pastur's."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from iclbook import validation
from iclbook.linear.rounding import rounding_level
from iclbook.validation import Array


class TaskSpectrum:
    """Eigenvalues with their weights. Its `rank`, the weight off zero, plays the part of κ."""

    def __init__(self, spectrum: ArrayLike, weights: ArrayLike | None = None) -> None:
        values = validation.finite("spectrum", spectrum)
        if values.ndim != 1 or not values.size:
            raise ValueError(
                f"spectrum must be a list of eigenvalues, got the shape {values.shape}"
            )
        if weights is None:
            # An eigenvalue routine returns the zeros of a singular matrix as rounding.
            values, weights = (
                np.where(abs(values) < rounding_level(values), 0, values),
                np.ones(len(values)),
            )
        validation.non_negative("spectrum", values)
        shares = validation.non_negative("weights", weights)
        if shares.shape != values.shape or not shares.any():
            raise ValueError(
                f"weights must hold one number for each of the {len(values)} eigenvalues, "
                f"not all zero, got the shape {shares.shape}"
            )
        if abs((mean := np.average(values, weights=shares)) - 1) > 1e-6:
            raise ValueError(
                "spectrum must have the mean 1, as tasks have |w|² = d, got the mean "
                f"{mean:.7g}: divide by it"
            )
        kept = (values > 0) & (shares > 0)
        self.values, self.weights = values[kept], shares[kept] / shares.sum()
        self.rank = float(1 - shares[~kept].sum() / shares.sum())

    def __call__(self, z: Array, rank: Array) -> "TabulatedAverages":
        return TabulatedAverages(z, rank, self.values, self.weights)


class TabulatedAverages:
    """The averages of `SpectralAverages`, as sums of positive terms."""

    def __init__(self, z: Array, rank: Array, values: Array, weights: Array) -> None:
        self.z, self._atom, self._values, self._weights = z, 1 - rank, values, weights

    @cached_property
    def resolvent(self) -> Array:
        atom = np.divide(
            self._atom, self.z, out=np.zeros(self.z.shape), where=self._atom > 0
        )
        return atom + self._sum(lambda s, z: 1 / (s + z))

    @cached_property
    def learned(self) -> Array:
        return self._sum(lambda s, z: s / (s + z))

    @cached_property
    def shortfall(self) -> Array:
        return self._sum(lambda s, z: z / (s + z))

    @cached_property
    def learned_slope(self) -> Array:
        return self._sum(lambda s, z: s / (s + z) / (s + z))

    @cached_property
    def learned_squared(self) -> Array:
        return self._sum(lambda s, z: (s / (s + z)) ** 2)

    @cached_property
    def missed_squared(self) -> Array:
        return self._atom + self._sum(lambda s, z: (z / (s + z)) ** 2)

    @cached_property
    def inverse_moment(self) -> Array:
        return np.full(self.z.shape, np.sum(self._weights / self._values))

    def _sum(self, term: Callable[[Array, Array], Array]) -> Array:
        """Over the positive eigenvalues, a few million terms at a time."""
        parts = np.array_split(
            self.z.ravel(), 1 + self.z.size * len(self._values) // 2**22
        )
        sums = [term(self._values, z[:, None]) @ self._weights for z in parts]
        return np.concatenate(sums).reshape(self.z.shape)
