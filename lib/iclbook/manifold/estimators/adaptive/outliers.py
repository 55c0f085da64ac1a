"""Labels that are far from those of their neighbours."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.adaptive.prediction import Model
from iclbook.validation import Array

_NEIGHBOURS = 16
_FENCE = 3  # times the neighbours' range
_SUSPECTS = 4096  # rows that are compared with their neighbours
_CUT = 6  # median absolute residuals, where the weight of lowess reaches zero
_LEAST_CUT = 0.02  # of the labels' spread, so that a kink in clean data is not cut away


def spikes(points: Array, labels: Array, trim: int) -> NDArray[np.bool_]:
    """Labels far outside their neighbours' range, less the `trim` highest and lowest."""
    found = np.zeros(len(labels), dtype=bool)
    size = min(_NEIGHBOURS, len(labels) - 1)
    if size < 4:
        return found
    trim = min(trim, size // 4)
    tree = KDTree(points, balanced_tree=False)
    # The tree lists near rows together, so a running median picks the suspects cheaply.
    listed = labels[tree.indices]
    surprise = np.abs(listed - ndimage.median_filter(listed, _NEIGHBOURS + 1))
    suspects = tree.indices[np.argsort(-surprise)[:_SUSPECTS]]

    rows = tree.query(points[suspects], size + 1)[1]
    others = np.argsort(rows == suspects[:, None], axis=1, kind="stable")[:, :size]
    near = np.sort(labels[np.take_along_axis(rows, others, 1)], axis=1)
    low, high, own = near[:, trim], near[:, -1 - trim], labels[suspects]
    beyond = np.maximum(own - high, low - own) > _FENCE * (high - low)
    # If many labels stand out from equal neighbours, they are counts or rare events.
    if np.sum(beyond & (high == low)) > max(2, len(labels) / 200):
        beyond &= high > low
    found[suspects[beyond]] = True
    return found


def far_from_fit(model: Model, points: Array, labels: Array) -> NDArray[np.bool_]:
    """The rows to which lowess would give no weight, judged region by region."""
    each = []
    for region in model.regions.each:
        # A smaller window would follow the row itself, and a larger one only costs time.
        least = 4 * monomials.count(region.plane.dim, region.choice.degree) + 4
        count = min(max(min(region.choice.count, 64), least), len(model.places))
        each.append(replace(region, choice=replace(region.choice, count=count, gain=1)))
    pilot = replace(model, regions=replace(model.regions, each=each))
    residuals = np.abs(labels - pilot.predict(points, np.zeros(len(points)))["value"])
    numbers = model.regions.containing(points)
    medians = ndimage.median(residuals, numbers, np.arange(len(each)))
    spread = np.subtract(*np.quantile(model.places.means, [0.9, 0.1]))
    return residuals > np.maximum(_CUT * medians[numbers], _LEAST_CUT * spread + 1e-12)
