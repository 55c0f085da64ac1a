"""Which rows share an input, and which are copies of others."""

import numpy as np
from scipy import sparse, stats
from scipy.spatial import KDTree

from iclbook.validation import Array, Sizes

_FEW = 24  # distinct inputs, whose repeats may be the levels of an experiment
_ROUNDING = 3e-3  # of the data's spread: the most that a copy may differ from its row
_NEARER = 30  # a copy is so many times nearer to its row than the 8th nearest is


def input_numbers(x: Array) -> Sizes:
    """The same number for equal rows."""
    rows = np.ascontiguousarray(x + 0.0)  # -0.0 becomes 0.0
    return np.unique(rows.view(f"V{rows.strides[0]}")[:, 0], return_inverse=True)[1]


def without_copies(x: Array, which: Sizes, y: Array) -> tuple[Sizes, Sizes]:
    """The rows that count as evidence, by input and then by label, and the weight of each.

    `which` is `input_numbers(x)`. A row that was saved twice counts once, even if it was
    rounded. Repeats are real measurements if their labels differ a tenth as often as labels
    picked at random would, or if they are the levels of an experiment.
    """
    order = np.lexsort([y, which])
    is_new = np.r_[True, (np.diff(which[order]) != 0) | (np.diff(y[order]) != 0)]
    rows, copies = order[is_new], np.diff(np.flatnonzero(is_new), append=len(y))
    shares = np.unique(y, return_counts=True)[1] / len(y)

    # Labels that take few values are often equal by chance, so they say nothing of copies.
    is_discrete = len(shares) < len(rows) / 4
    original = _originals(x[rows], None if is_discrete else y[rows])
    inputs = np.unique(which[rows[original]], return_inverse=True)[1]
    labels = y[rows if is_discrete else rows[original]]
    first = np.unique(inputs, return_index=True)[1]
    counts = np.bincount(inputs, copies)
    differing = np.count_nonzero(np.bincount(inputs, labels != labels[first][inputs]))

    is_small = len(first) <= max(_FEW, counts.mean() ** 2)
    if is_small and (counts.min() > 1 or counts.mean() > 4 or differing):
        return order, np.ones(len(y), int)
    if is_small:  # scikit-learn asks that a repeated row is the same as a weight
        return rows, copies
    if differing > 0.1 * np.sum(1 - (shares @ shares) ** (counts - 1)):
        kept = copies // np.gcd.reduce(copies)  # the whole file may have been saved twice
        if not is_discrete:
            kept[original != np.arange(len(rows))] = 0
        ranks = np.arange(len(y)) - np.repeat(np.flatnonzero(is_new), copies)
        rows = order[ranks < np.repeat(kept, copies)]
    else:
        rows = rows[np.sort(np.unique(np.c_[inputs, labels], True, axis=0)[1])]
    return rows, np.ones(len(rows), int)


def _originals(x: Array, y: Array | None) -> Sizes:
    """For each row, the first of those that are equal to it but for rounding."""
    own = np.arange(len(x))
    if len(x) <= 2 * _FEW:
        return own
    # Copies stay close in any view, and in a few dimensions the search is quick.
    views = np.random.default_rng(0).normal(size=(x.shape[1], min(x.shape[1], 4)))
    z = _standard(x @ np.linalg.qr(views).Q)
    tree = KDTree(
        z if y is None else np.c_[z, _standard(y[:, None])], balanced_tree=False
    )

    def nearest(rows: Sizes) -> tuple[Array, Sizes]:
        lengths, others = map(np.asarray, tree.query(tree.data[rows], 9))
        reach = np.minimum(lengths[:, -1:] / _NEARER, _ROUNDING)
        return lengths / (reach + 1e-300), others

    # By chance, as many rows would have their nearest just out of reach as within it.
    gaps = nearest(own[:: len(x) // 1024 + 1])[0][:, 1]
    if np.sum(gaps <= 1) <= 3 * np.sum((gaps > 1) & (gaps <= 2)) + 5:
        return own
    gaps, others = nearest(own)
    starts, ends = np.nonzero(gaps <= 1)[0], others[gaps <= 1]
    links = sparse.coo_array((np.ones(len(ends)), (starts, ends)), shape=(len(x),) * 2)
    groups = sparse.csgraph.connected_components(links, directed=False)[1]
    return np.unique(groups, return_index=True)[1][groups]


def _standard(columns: Array) -> Array:
    """Over a spread that no stray row can set."""
    sample = columns[:: len(columns) // 1024 + 1]
    spread = stats.iqr(sample, axis=0).max() or np.ptp(columns) or 1.0
    return ((columns - np.median(sample, axis=0)) / spread).clip(-1e100, 1e100)
