"""The examples in units of their own, and merged into design points: the distinct inputs."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from iclbook.manifold.estimators.base import in_units
from iclbook.validation import Array, Sizes

_FLAT = 1e-13  # of the widest spread, below which a direction is only rounding


@dataclass(frozen=True, eq=False)
class Units:
    """Centred inputs and labels of size about 1, so that no offset or scale costs digits.

    The inputs keep only the directions in which they vary, and their distances.
    """

    origin: Array
    length: float
    axes: Array
    level: float
    height: float

    @classmethod
    def of(cls, x: Array, y: Array) -> "Units":
        origin, level = np.median(x, axis=0), float(np.median(y))
        length = float(np.abs(x - origin).max()) or 1.0
        _, spreads, axes = np.linalg.svd(
            np.linalg.qr((x - origin) / length, mode="r"), full_matrices=False
        )
        varied = max(int(np.sum(spreads > _FLAT * spreads[0])), 1)
        height = float(np.abs(y - level).max()) or 1.0
        return cls(origin, length, axes[:varied].T, level, height)

    def points(self, x: Array) -> tuple[Array, Array]:
        """The coordinates, and the distance in the directions that were dropped."""
        offsets = in_units(x - self.origin, self.length)
        points = offsets @ self.axes
        return points, np.linalg.norm(offsets - points @ self.axes.T, axis=1)

    def labels(self, y: Array) -> Array:
        return (y - self.level) / self.height


class DesignPoints:
    """The rows at each of `points`: their number, mean weight, mean label and its variance.

    The order is a fixed shuffle of the order of the labels. So the first few are a random
    sample, which stays the same if the rows are reordered or the axes turned.
    """

    def __init__(
        self, points: Array, labels: Array, weights: Array, which: Sizes
    ) -> None:
        """Rows with the same number in `which` are at one point."""
        _, first, which = np.unique(which, return_index=True, return_inverse=True)
        counts, totals = np.bincount(which).astype(float), np.bincount(which, weights)
        means = np.bincount(which, weights * labels) / totals
        scatters = np.bincount(which, weights * (labels - means[which]) ** 2) / totals
        order = np.random.default_rng(0).permutation(np.argsort(means, kind="stable"))
        self.points, self.counts = points[first[order]], counts[order]
        self.means, self.scatters = means[order], scatters[order]
        self.weights = (totals / counts)[order]
        self.tree = KDTree(self.points, balanced_tree=False)

    def __len__(self) -> int:
        return len(self.points)

    def nearest(self, centres: Array, count: int) -> tuple[Array, Sizes, Array]:
        """Distances, points and their counts, with a column for each of `count` ranks.

        Ranks past the last point have the count 0, and lie twice as far as it does.
        """
        found = min(count, len(self))
        lengths, rows = (
            np.reshape(each, (len(centres), found))
            for each in self.tree.query(centres, found)
        )
        counts, extra = self.counts[rows], ((0, 0), (0, count - found))
        if found < count:
            lengths, rows = np.pad(lengths, extra, "edge"), np.pad(rows, extra, "edge")
            lengths[:, found:] *= 2
            counts = np.pad(counts, extra)
        return lengths, rows, counts

    def most_within(self, centres: Array, radius: float) -> int:
        """The number of points in the fullest ball, and at least 1."""
        return max(
            self.tree.query_ball_point(centres, radius, return_length=True).max(), 1
        )
