"""Values and error bars for queries on the manifold, within one region."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.adaptive.bridging import MISFIT, ROUNDING, bridge
from iclbook.manifold.estimators.adaptive.neighbourhoods import Neighbourhoods
from iclbook.manifold.estimators.adaptive.places import Places
from iclbook.manifold.estimators.adaptive.selection import MAX_WINDOW, Region
from iclbook.manifold.estimators.adaptive.sheets import nearest_ahead
from iclbook.manifold.estimators.adaptive.trials import Given, ladder
from iclbook.validation import Array

#: What is known of each prediction. It is `doubtful` if the data do not support it.
ESTIMATE = np.dtype(
    [
        *((name, float) for name in ("value", "variance", "radius")),
        *((name, int) for name in ("region", "dim", "degree", "count")),
        ("doubtful", bool),
    ]
)
Estimates = NDArray[np.void]
Mask = NDArray[np.bool_]

MAX_BRIDGE = 4 * MAX_WINDOW
_UNUSUAL_GAIN = 30  # times the typical: about that of a cubic in a corner
_LOPSIDED = 10  # a query three standard deviations from its window
_REPEATED = 1.5  # rows at a place, on average, from which repeats decide the choice
_FEW_PLACES = 0.4  # the sum of the squared weights, if two or three places carry a fit
_PRIOR_FREEDOM = 8  # the region's noise counts as so many residuals of the window
_MOST_COEFFICIENTS = 170  # of a fit that only judges the bias
_FEW_COEFFICIENTS = 10  # of one that may take a wider window to do so
_HIDDEN_BIAS = 1.5  # a rival fit shares some of the bias, so their gap understates it
_OVERSHOOT = 0.25  # of the labels' range: by more, a fit has left what was seen
_REACH = 16  # the fewest places whose extent says how far the data speak


def between(near: Estimates, far: Estimates, behind: Array, ahead: Array) -> Estimates:
    """On the straight line from one estimate to another, at those distances from them."""
    share, step = behind / (behind + ahead), far["value"] - near["value"]
    found = near.copy()
    found["value"] += share * step
    found["variance"] += share * (far["variance"] - near["variance"])
    found["variance"] += (share * (1 - share) * step) ** 2  # the truth may be curved
    return found


@dataclass(frozen=True, eq=False)
class RegionalFit:
    places: Places
    region: Region
    given: Given

    def estimate(self, queries: Array, with_bias: bool) -> Estimates:
        found, untested = self._as_chosen(queries)
        if untested.any():
            found[untested] = self._bridged(queries[untested])
        if with_bias:
            found["variance"] += self._squared_bias(queries, found, ~untested)
        return found

    def _as_chosen(self, queries: Array) -> tuple[Estimates, Mask]:
        """The fits, and which of their windows are unlike those that the choice was tried on."""
        choice, count = self.region.choice, self._count(queries)
        around = Neighbourhoods(self.places, queries, count, self.region.plane)
        fits = around.fit(count, choice.degree, self.given.radius)
        degrees = choice.degree - fits.stable[:, ::-1].argmax(axis=1)
        used = np.arange(len(queries)), degrees

        found = np.zeros(len(queries), ESTIMATE)
        found["value"], found["radius"] = fits.values[used], fits.radii
        found["dim"], found["degree"] = self.region.plane.dim, degrees
        found["count"] = count
        gains, freedom, residuals = (
            fits.gains[used],
            fits.freedom[used],
            fits.residuals[used],
        )
        pooled = freedom * residuals + _PRIOR_FREEDOM * choice.noise
        found["variance"] = gains * pooled / (freedom + _PRIOR_FREEDOM)

        untested = (fits.remoteness > _LOPSIDED) | (degrees < choice.degree)
        untested |= gains > _UNUSUAL_GAIN * choice.gain
        untested |= self._overshoots(found["value"])
        if (repeats := self.places.counts.mean()) >= _REPEATED:
            # A hidden row is predicted by its own repeats, whatever the fit does between.
            is_shaky = residuals > MISFIT * max(choice.noise, ROUNDING)
            is_shaky |= gains * repeats > _FEW_PLACES
            untested |= is_shaky & (around.lengths[:, 0] > ROUNDING)
        return found, untested

    def _bridged(self, queries: Array) -> Estimates:
        places, choice, dim = self.places, self.region.choice, self.region.plane.dim
        # Rows on parallel lines look like curves, until a window spans two of the lines.
        is_fixed = self.given.dim or dim == places.points.shape[1]
        # A constant would jump across the gap.
        top = max(choice.degree, 1) if self.given.degree is None else self.given.degree
        from_nothing = self.given.radius or places.counts.mean() >= _REPEATED
        least = 1 if from_nothing else choice.count // 2
        best = bridge(
            places,
            queries,
            dims=[dim] if is_fixed else [dim, dim + 1],
            degrees=range(min(top, 1), top + 1),
            counts=ladder(least, max(MAX_BRIDGE, 4 * least), len(places)),
            noise=choice.noise,
        )
        found = np.zeros(len(queries), ESTIMATE)
        for name in ("value", "variance", "radius", "dim", "degree", "count"):
            found[name] = best[name]

        distances, rows, _ = places.nearest(queries, 1)
        distances, nearest = distances[:, 0], places.points[rows[:, 0]]
        rank = min(max(choice.count, _REACH), len(places))
        reach = np.ravel(places.tree.query(nearest, [rank])[0])
        # In more dimensions, an ordinary query is nearly a window away from any place.
        is_far = distances > reach * (1.5 - 1 / dim)
        is_wild = np.isinf(best["variance"]) | self._overshoots(best["value"])
        unsupported = best["strained"] | self._is_outside(queries, nearest, is_far)
        found["doubtful"] = is_wild | is_far & unsupported
        if (poor := np.flatnonzero(is_wild | best["strained"])).size:
            found[poor] = self._mended(
                queries[poor], nearest[poor], found[poor], is_far[poor]
            )
        return found

    def _mended(
        self, queries: Array, nearest: Array, found: Estimates, is_far: Mask
    ) -> Estimates:
        """Where windows fail, join the places on either side, or else hold the last value."""
        distances = np.linalg.norm(queries - nearest, axis=1)
        edge = self._as_chosen(nearest)[0]
        edge["radius"] += distances
        edge["doubtful"] = True
        is_lost = np.isinf(found["variance"])
        risks = np.where(self._overshoots(found["value"]), np.inf, found["variance"])
        found = np.where(is_lost, edge, found)

        rows, across = nearest_ahead(self.places.points, queries, queries - nearest)
        if len(rows):
            ahead = np.linalg.norm(across - queries[rows], axis=1)
            line = between(edge[rows], self._as_chosen(across)[0], distances[rows], ahead)
            line["doubtful"] = is_far[rows]
            found[rows] = np.where(line["variance"] < risks[rows], line, found[rows])
        return found

    def _squared_bias(self, queries: Array, found: Estimates, as_chosen: Mask) -> Array:
        """Judged by how far the answer moves with half the places, or with a degree more."""
        plane, radius = self.region.plane, self.given.radius
        degree = self.region.choice.degree
        higher = max(degree, 1) + 1
        coefficients = monomials.count(plane.dim, higher)
        rivals = np.full((3, len(queries)), np.nan)
        if as_chosen.any():
            count = self._count(queries[as_chosen])
            around = Neighbourhoods(self.places, queries[as_chosen], count, plane)
            half = count if radius else -(-count // 2)
            fits = [around.fit(half, degree, radius and radius / 2 ** (1 / plane.dim))]
            if coefficients <= min(count, _MOST_COEFFICIENTS):
                fits.append(around.fit(count, higher, radius))
            for rival, fit in zip(rivals, fits, strict=False):
                rival[as_chosen] = np.where(fit.stable[:, -1], fit.values[:, -1], np.nan)

        # In a window with few distinct places, that takes a wider one. The next degree may
        # add nothing by symmetry, so the one after it is tried too.
        rest = np.isnan(rivals[1])
        for rival, each in zip(rivals[1:], (higher, higher + 1), strict=True):
            if rest.any() and monomials.count(plane.dim, each) <= _FEW_COEFFICIENTS:
                rival[rest] = self._of_degree(
                    queries[rest], each, found["count"][rest].max()
                )
        return _HIDDEN_BIAS * np.nan_to_num((rivals - found["value"]) ** 2).max(axis=0)

    def _of_degree(self, queries: Array, degree: int, count: int) -> Array:
        """The best stable values from windows of up to a few times `count`, or nan."""
        dim = self.region.plane.dim
        widest = min(4 * max(int(count), monomials.count(dim, degree)), MAX_BRIDGE)
        counts, degrees = ladder(1, widest, len(self.places)), range(degree, degree + 1)
        best = bridge(
            self.places, queries, [dim], degrees, counts, self.region.choice.noise
        )
        return np.where(np.isinf(best["variance"]), np.nan, best["value"])

    def _count(self, queries: Array) -> int:
        """Of the places in the fullest window."""
        if not (radius := self.given.radius):
            return self.region.choice.count
        inside = self.places.tree.query_ball_point(queries, radius, return_length=True)
        return max(int(inside.max()), 1)

    def _overshoots(self, values: Array) -> Mask:
        low, high = self.places.means.min(), self.places.means.max()
        return np.maximum(values - high, low - values) > _OVERSHOOT * (high - low) + 1e-12

    def _is_outside(self, queries: Array, nearest: Array, asked: Mask) -> Mask:
        """Whether no place lies beyond the query, as seen from the nearest one."""
        outside = np.zeros(len(queries), dtype=bool)
        for row in np.flatnonzero(asked):
            away = queries[row] - nearest[row]
            outside[row] = np.max(self.places.points @ away) < queries[row] @ away
        return outside
