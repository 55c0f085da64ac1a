"""Local fits at many places at once, each made without the place itself."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors

from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.window import cutoff, kernel
from iclbook.validation import Array, Sizes

_SPECTRUM_SIZE = 64  # neighbours in a local spectrum
_TANGENT_SHARE = 0.1  # of the largest pooled eigenvalue, above which a direction counts
_CHUNK = 500_000  # numbers worked on at a time, which fit in a processor's cache
_MARGIN = 1.01


def nearest_others(places: Array, centres: Sizes, size: int) -> tuple[Sizes, Array]:
    """The rows of up to `size` other places nearest to each centre, and their distances."""
    size = min(size, len(places) - 1)
    search = NearestNeighbors(n_neighbors=size + 1, algorithm="brute").fit(places)
    lengths, rows = search.kneighbors(places[centres])
    # Rounding may rank a centre behind a close neighbour, so it is looked for by its row.
    others = np.argsort(rows == centres[:, None], axis=1, kind="stable")[:, :size]
    return np.take_along_axis(rows, others, 1), np.take_along_axis(lengths, others, 1)


def rescaled(places: Array, centres: Sizes) -> Array:
    """About the centres' mean and within ±1, so that squared distances keep their digits."""
    offsets = places - places[centres].mean(axis=0)
    return offsets / np.abs(offsets).max()


class Neighbourhoods:
    """The `size` nearest of the distinct `places` to each of the `centres` among them."""

    def __init__(self, places: Array, values: Array, centres: Sizes, size: int) -> None:
        self.places, self.centres = rescaled(places, centres), centres
        self.values = values / (np.abs(values).max() or 1.0)
        self.rows, lengths = nearest_others(self.places, centres, size)
        self.squared = (lengths**2).clip(1e-30)
        self._coordinates: dict[int, Array] = {}

    def dimension(self) -> int:
        """One neighbourhood's spectrum is too noisy to read, so average them first."""
        variances = self._local_axes[0]
        pooled = (variances / variances[:, :1].clip(1e-300)).mean(axis=0)
        return max(int(np.sum(pooled > _TANGENT_SHARE)), 1)

    def errors(self, dim: int, degrees: list[int], count: int) -> Array:
        """Mean squared errors by degree, for a window of `count` places."""
        coordinates = self._tangent_coordinates(dim)
        sizes = [monomials.count(len(coordinates), degree) for degree in degrees]
        total = np.zeros(len(degrees))
        for part in self._chunks(sizes[-1] * count):
            squared = self.squared[part, :count]
            radii = _MARGIN * np.sqrt(squared[:, -1:])
            t = coordinates[:, part, :count] / radii
            weights = cutoff(squared / radii / radii) * kernel(np.sum(t * t, axis=0))
            roots = np.sqrt(weights)
            powers = (monomials.evaluate(t, degrees[-1]) * roots).transpose(1, 0, 2)
            gram = powers @ powers.mT
            # A tiny ridge stands in for the pseudoinverse, which is far slower.
            gram += (1e-10 * gram[:, :1, :1] + 1e-300) * np.eye(sizes[-1])
            source = powers @ (roots * self.values[self.rows[part, :count]])[..., None]
            for index, size in enumerate(sizes):
                fitted = np.linalg.solve(gram[:, :size, :size], source[:, :size])[:, 0, 0]
                total[index] += np.sum((fitted - self.values[self.centres[part]]) ** 2)
        return total / len(self.centres)

    @cached_property
    def _reduced(self) -> Array:
        """The places, less the ambient directions in which the neighbours barely vary."""
        used = self.places[np.union1d(self.rows, self.centres)]
        variances, axes = np.linalg.eigh(used.T @ used)
        return self.places @ axes[:, variances >= 1e-8 * variances[-1]]

    @cached_property
    def _local_axes(self) -> tuple[Array, Array]:
        """Local PCA at every centre: variances, and axes as rows, both from the largest."""
        size = min(_SPECTRUM_SIZE, max(self.rows.shape[1] // 4, 8))
        near = self._reduced[self.rows[:, :size]]
        _, spreads, axes = np.linalg.svd(
            near - near.mean(axis=1, keepdims=True), full_matrices=False
        )
        return spreads**2, axes

    def _tangent_coordinates(self, dim: int) -> Array:
        """Axes: coordinate, centre, neighbour. Local PCA will do, as tilt costs little."""
        if dim not in self._coordinates:
            axes = self._local_axes[1][:, :dim]
            t: NDArray[Any] = np.empty((axes.shape[1], *self.rows.shape), np.float32)
            for part in self._chunks(self.rows.shape[1] * axes.shape[2]):
                own = self._reduced[self.centres[part], None]
                offsets = self._reduced[self.rows[part]] - own
                t[:, part] = (axes[part] @ offsets.mT).transpose(1, 0, 2)
            self._coordinates[dim] = t
        return self._coordinates[dim]

    def _chunks(self, numbers_each: int) -> Iterator[slice]:
        step = max(_CHUNK // numbers_each, 1)
        return (slice(i, i + step) for i in range(0, len(self.centres), step))
