"""A rough inverse of R that knows which contexts share a task.

With fewer tasks than dimensions, each task has a direction of v nearly to itself. The
weights along it are fitted by that task's few queries alone, whose sample covariance is
far from the identity. That is the largest part of R's scatter about its mean.
"""

from collections.abc import Callable

import numpy as np

from iclbook.validation import Array

_MAX_SHARE = 0.99  # keeps a block well conditioned, however few its queries


def inverse(
    x: Array, v: Array, gains: Array, tasks: int | None
) -> Callable[[Array], Array] | None:
    """For R scaled to the identity on average, or None if tasks have no room of their own.

    x and v have a context in each column. The rows of x have a mean square of 1, and
    those of v are orthonormal. The ridge leaves a share `gains`² of each row of v in R.
    """
    (d, n), width = x.shape, len(v)
    if tasks is None or tasks > width:
        return None
    turns = n // tasks
    queries = x[:, : turns * tasks].reshape(d, turns, tasks).transpose(2, 0, 1).copy()
    means = v[:, : turns * tasks].reshape(width, turns, tasks).mean(axis=1)
    means *= gains[:, None]
    left, _, right = np.linalg.svd(means, full_matrices=False)
    own = left @ right  # the orthonormal directions nearest to the tasks' means
    shares = np.minimum(turns * np.sum(own * means, axis=0) ** 2, _MAX_SHARE)
    identity = np.eye(d, dtype=x.dtype)
    blocks = identity + shares[:, None, None] * (queries @ queries.mT / turns - identity)
    changes = np.linalg.inv(blocks) - identity

    def apply(flat: Array) -> Array:
        along = own.T @ flat.reshape(d, width).T
        return flat + (np.matvec(changes, along).T @ own.T).ravel()

    return apply
