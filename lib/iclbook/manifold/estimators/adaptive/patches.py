"""The parts of the data that hang together, the dimension of each, and its small blocks."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from iclbook.manifold.estimators.adaptive.neighbourhoods import SPECTRUM_SIZE
from iclbook.validation import Array, Sizes

_LINKS = 24  # so many that a patch on a curve does not fall apart by chance
_SPECTRA = 256  # neighbourhoods whose spectra are pooled
_TANGENT_SHARE = 0.1  # of the largest pooled variance, above which a direction counts
_BLOCK = 12  # the fewest places whose mean squared error says anything


def patches(tree: KDTree) -> list[Sizes]:
    """The sets of the tree's points that are linked by steps between near neighbours."""
    links = min(_LINKS + 1, tree.n)
    ends = np.ravel(tree.query(tree.data, links)[1])
    starts = np.arange(tree.n).repeat(links)
    graph = sparse.coo_array((np.ones(len(ends)), (starts, ends)), shape=(tree.n,) * 2)
    count, numbers = sparse.csgraph.connected_components(graph, directed=False)
    return [np.flatnonzero(numbers == number) for number in range(count)]


def spectrum_size(places: int) -> int:
    """How many of a patch's places make a neighbourhood that is small enough to be flat."""
    return min(SPECTRUM_SIZE, max(places // 4, 8), places)


def dimension(points: Array) -> int:
    """One neighbourhood's spectrum is too noisy to read, so average them first."""
    centres = points[:_SPECTRA]
    rows = KDTree(points).query(centres, spectrum_size(len(points)))[1]
    near = points[np.reshape(rows, (len(centres), -1))]
    variances = np.linalg.svdvals(near - near.mean(axis=1, keepdims=True)) ** 2
    pooled = (variances / variances[:, :1].clip(1e-300)).mean(axis=0)
    return max(int(np.sum(pooled > _TANGENT_SHARE)), 1)


def blocks(points: Array) -> list[Sizes]:
    """Halve the points across their longest axis, again and again.

    Each half of the list, and each half of those, is then one piece of space.
    """
    found = [np.arange(len(points))]
    while min(map(len, found)) >= 2 * _BLOCK:
        found = [half for rows in found for half in _halves(points, rows)]
    return found


def _halves(points: Array, rows: Sizes) -> list[Sizes]:
    offsets = points[rows] - points[rows].mean(axis=0)
    along = np.linalg.svd(offsets, full_matrices=False).U[:, 0]
    # The sign of an axis is arbitrary, and must not decide where an odd place goes.
    return np.array_split(rows[np.argsort(along * np.copysign(1, along[0]))], 2)
