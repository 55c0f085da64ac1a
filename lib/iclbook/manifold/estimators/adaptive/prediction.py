"""Predictions for any queries: each goes to its region, by way of the manifold."""

from dataclasses import dataclass

import numpy as np

from iclbook.manifold.estimators.adaptive.estimates import (
    ESTIMATE,
    Estimates,
    RegionalFit,
    between,
)
from iclbook.manifold.estimators.adaptive.neighbourhoods import chunks
from iclbook.manifold.estimators.adaptive.places import Places
from iclbook.manifold.estimators.adaptive.progress import progress
from iclbook.manifold.estimators.adaptive.selection import Region, Regions
from iclbook.manifold.estimators.adaptive.sheets import nearest_ahead, normal_offsets
from iclbook.manifold.estimators.adaptive.trials import Given
from iclbook.validation import Array

_BATCH = 500_000  # neighbours looked up at a time
_MOST_QUERIES = 256  # in a batch
_OFF = 3  # thicknesses of the manifold, beyond which a query is not on it
_FAR_OFF = 1 / 8  # of a window's radius


@dataclass(frozen=True, eq=False)
class Model:
    places: Places
    regions: Regions
    given: Given

    def predict(self, queries: Array, aside: Array, with_bias: bool = False) -> Estimates:
        """`aside` is each query's distance from the space that the places span."""
        found = np.zeros(len(queries), ESTIMATE)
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
        found["variance"][found["doubtful"]] += self.places.means.var()
        return found

    def _predict(
        self, region: Region, queries: Array, aside: Array, with_bias: bool
    ) -> Estimates:
        offsets = normal_offsets(self.places, queries, region.plane)
        heights = np.linalg.norm(offsets, axis=1)
        tolerance = _OFF * region.thickness + 1e-12
        is_off = heights > tolerance
        feet = queries - offsets * is_off[:, None]
        found = RegionalFit(self.places, region, self.given).estimate(feet, with_bias)
        found["radius"][is_off] = np.hypot(found["radius"], heights)[is_off]

        off = np.flatnonzero(is_off)
        rows, across = nearest_ahead(self._elsewhere(region), queries[off], offsets[off])
        if len(rows := off[rows]):  # between two sheets, such as the levels of a factor
            other = self.predict(across, np.zeros(len(rows)), with_bias)
            ahead = np.linalg.norm(across - queries[rows], axis=1)
            found[rows] = between(found[rows], other, heights[rows], ahead)
            heights[rows] = 0
        limit = max(tolerance, _FAR_OFF * region.choice.radius)
        found["doubtful"] |= np.hypot(heights, aside) > limit
        return found

    def _elsewhere(self, region: Region) -> Array:
        """The landmarks of the other patches."""
        patches = np.array([each.patch for each in self.regions.each])
        return self.regions.landmarks.data[patches[self.regions.numbers] != region.patch]
