"""The learning vector of Eq. 16, by whichever solver suits the size and conditioning."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from iclbook.linear import arguments
from iclbook.linear.arguments import Array
from iclbook.linear.simulation import solvers
from iclbook.linear.simulation.contexts import Contexts

# Up to this many contexts a parameter, sharing the Gram matrix's factor beats building R.
GRAM_REACH = 1.25


def train(contexts: Contexts, ridge: float) -> Array:
    """P of Eq. 16, as a d × (d + 1) matrix. At ridge = 0, the one of least norm."""
    return train_nested(contexts, ridge, [len(contexts)])[0]


def train_nested(
    contexts: Contexts, ridge: float, sizes: Sequence[int] | NDArray[np.int64]
) -> Array:
    """`train` on the first n contexts for each n in `sizes`, stacked in that order."""
    arguments.non_negative("ridge", ridge)
    ascending, order = np.unique(
        [arguments.whole("sizes", n, minimum=1) for n in list(sizes)], return_inverse=True
    )
    if not len(ascending) or ascending[-1] > len(contexts):
        raise ValueError(f"sizes must lie between 1 and {len(contexts)}, got {sizes}")

    # Endless contexts, or a single noiseless task, confine v to a subspace. The solution
    # has no part outside it, and inside it the problem has full rank.
    contexts = contexts[: ascending[-1]]
    basis = _row_space(contexts.averages)
    reduced = Contexts(contexts.queries, contexts.averages @ basis.T, contexts.labels)
    d = contexts.queries.shape[1]
    parameters = d * len(basis)

    # Past the threshold only the ridge keeps the Gram matrix invertible.
    mean_trace = d * np.mean(np.sum(reduced.averages**2, axis=1))
    ridge_suffices = ridge * solvers.MAX_CONDITION > mean_trace
    split = np.searchsorted(
        ascending, GRAM_REACH * parameters if ridge_suffices else parameters, side="right"
    )
    learned = [
        *solvers.through_gram_matrix(reduced, ridge, ascending[:split]),
        *solvers.through_relaxation_matrix(reduced, ridge, ascending[split:]),
    ]
    return (np.stack(learned) @ basis)[order]


def _row_space(matrix: Array) -> Array:
    _, singular_values, directions = np.linalg.svd(matrix, full_matrices=False)
    return directions[solvers.is_resolved(singular_values, matrix.shape)]
