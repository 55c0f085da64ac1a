"""Predictions and their standard errors, from the choice of each query's region."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.adaptive.bridging import bridge
from iclbook.manifold.estimators.adaptive.neighbourhoods import (
    Fits,
    Neighbourhoods,
    chunks,
)
from iclbook.manifold.estimators.adaptive.places import Places
from iclbook.manifold.estimators.adaptive.progress import progress
from iclbook.manifold.estimators.adaptive.selection import Region, Regions
from iclbook.manifold.estimators.adaptive.trials import Given
from iclbook.validation import Array

#: What is known of each prediction. It is `doubtful` if the data do not support it.
PREDICTION = np.dtype(
    [
        *((name, float) for name in ("value", "variance", "radius")),
        *(("region", int), ("dim", int), ("degree", int), ("doubtful", bool)),
    ]
)
_BATCH = 500_000  # neighbours looked up at a time
_MOST_QUERIES = 256  # in a batch
_UNUSUAL_GAIN = 30  # times the typical: about that of a cubic in a corner
_LOPSIDED = 10  # a query three standard deviations from its window
_PRIOR_FREEDOM = 8  # the region's noise counts as so many residuals of the window
_MOST_COEFFICIENTS = 170  # of a fit that only judges the bias
_OVERSHOOT = 0.25  # of the labels' range: by more, a bridge has left what was seen
_REACH = 16  # the fewest places whose extent says how far the data speak


@dataclass(frozen=True, eq=False)
class Model:
    places: Places
    regions: Regions
    given: Given

    def predict(
        self, queries: Array, aside: Array, with_bias: bool = False
    ) -> NDArray[np.void]:
        """`aside` is each query's distance from the space that the places span."""
        found = np.zeros(len(queries), PREDICTION)
        numbers = self.regions.containing(queries)
        batches = [
            (region, rows[part])
            for number, region in enumerate(self.regions.each)
            if len(rows := np.flatnonzero(numbers == number))
            for part in chunks(
                len(rows), max(region.choice.count, _BATCH // _MOST_QUERIES), _BATCH
            )
        ]
        for region, rows in progress(batches, "Predicting", "batch"):
            found[rows] = self._predict(region, queries[rows], aside[rows], with_bias)
        found["region"] = numbers
        return found

    def _predict(
        self, region: Region, queries: Array, aside: Array, with_bias: bool
    ) -> NDArray[np.void]:
        found, strained = self._as_chosen(region, queries, with_bias)
        if (off := aside > region.choice.radius / 2).any():
            found["doubtful"][off] = aside[off] > self._reach(region, queries[off])[2]
        if not strained.any():
            return found

        rows = np.flatnonzero(strained)
        nearest, distances, reach = self._reach(region, queries[rows])
        best = bridge(self.places, region, self.given, queries[rows])
        for name in ("value", "variance", "radius", "dim", "degree"):
            found[name][rows] = best[name]
        # In more dimensions, an ordinary query is nearly a window away from any place.
        is_far = distances > reach * (1.5 - 1 / region.plane.dim)
        unsupported = best["strained"] | self._is_outside(queries[rows], nearest, is_far)
        found["doubtful"][rows] |= is_far & unsupported
        low, high = self.places.means.min(), self.places.means.max()
        overshoot = np.maximum(best["value"] - high, low - best["value"])
        found["doubtful"][rows] |= overshoot > _OVERSHOOT * (high - low) + 1e-12
        if (lost := np.isinf(best["variance"])).any():
            edge = self._as_chosen(region, nearest[lost], with_bias=False)[0]
            edge["radius"] += distances[lost]
            edge["doubtful"] = True
            found[rows[lost]] = edge
        found["variance"][found["doubtful"]] += self.places.means.var()
        return found

    def _as_chosen(
        self, region: Region, queries: Array, with_bias: bool
    ) -> tuple[NDArray[np.void], NDArray[np.bool_]]:
        """The fits, and which of their windows are unlike those that the choice was tried on."""
        choice, radius = region.choice, self.given.radius
        count = choice.count
        if radius:
            inside = self.places.tree.query_ball_point(
                queries, radius, return_length=True
            )
            count = max(int(inside.max()), 1)
        around = Neighbourhoods(self.places, queries, count, region.plane)
        fits = around.fit(count, choice.degree, radius)
        used = np.arange(len(queries)), _highest_stable(fits)

        found = np.zeros(len(queries), PREDICTION)
        found["value"], found["radius"] = fits.values[used], fits.radii
        found["dim"], found["degree"] = region.plane.dim, used[1]
        freedom = fits.freedom[used]
        pooled = freedom * fits.residuals[used] + _PRIOR_FREEDOM * choice.noise
        found["variance"] = fits.gains[used] * pooled / (freedom + _PRIOR_FREEDOM)
        if with_bias:
            found["variance"] += self._squared_bias(around, count, region, found["value"])
        unusual = fits.gains[used] > _UNUSUAL_GAIN * choice.gain
        return found, (fits.remoteness > _LOPSIDED) | unusual | (used[1] < choice.degree)

    def _squared_bias(
        self, around: Neighbourhoods, count: int, region: Region, values: Array
    ) -> Array:
        """Judged by how far the answer moves in a window of half the places, or a degree up."""
        dim, degree, radius = region.plane.dim, region.choice.degree, self.given.radius
        half = count if radius else -(-count // 2)
        rivals = [around.fit(half, degree, radius and radius / 2 ** (1 / dim))]
        if monomials.count(dim, degree + 1) <= min(count, _MOST_COEFFICIENTS):
            rivals.append(around.fit(count, degree + 1, radius))
        moves = [np.where(f.stable[:, -1], f.values[:, -1] - values, 0) for f in rivals]
        return np.max(np.square(moves), axis=0)

    def _reach(self, region: Region, queries: Array) -> tuple[Array, Array, Array]:
        """The nearest place, its distance, and the radius of a window around it."""
        distances, rows, _ = self.places.nearest(queries, 1)
        nearest = self.places.points[rows[:, 0]]
        rank = min(max(region.choice.count, _REACH), len(self.places))
        reach = np.ravel(self.places.tree.query(nearest, [rank])[0])
        return nearest, distances[:, 0], reach

    def _is_outside(
        self, queries: Array, nearest: Array, asked: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """Whether no place lies beyond the query, as seen from the nearest one."""
        outside = np.zeros(len(queries), dtype=bool)
        for row in np.flatnonzero(asked):
            away = queries[row] - nearest[row]
            outside[row] = np.max(self.places.points @ away) < queries[row] @ away
        return outside


def _highest_stable(fits: Fits) -> NDArray[np.intp]:
    return fits.stable.shape[1] - 1 - fits.stable[:, ::-1].argmax(axis=1)
