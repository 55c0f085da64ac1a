"""The learning vector of Eq. 16, by whichever solver suits the size and conditioning."""

from collections.abc import Sequence

import numpy as np

from iclbook import validation
from iclbook.linear import arguments
from iclbook.linear.simulation import planning
from iclbook.linear.simulation.contexts import Contexts
from iclbook.linear.simulation.solvers import (
    MAX_CONDITION,
    gram,
    iterative,
    relaxation,
    svd,
)
from iclbook.validation import Array, Sizes


def train(contexts: Contexts, ridge: float) -> Array:
    """P of Eq. 16, as a d × (d + 1) matrix. At ridge = 0, the one of least norm."""
    return train_nested(contexts, ridge, [len(contexts)])[0]


def train_nested(
    contexts: Contexts,
    ridge: float,
    sizes: Sequence[int] | Sizes,
    memory_limit_gb: float = planning.MEMORY_LIMIT_GB,
) -> Array:
    """`train` on the first n contexts for each n in `sizes`, stacked in that order."""
    validation.non_negative("ridge", ridge)
    ascending, order = np.unique(
        arguments.sizes(sizes, len(contexts)), return_inverse=True
    )

    # Endless contexts, or a single noiseless task, confine v to a subspace. The solution
    # has no part outside it, and inside it the problem has full rank.
    contexts = contexts[: ascending[-1]]
    strengths, axes = svd.principal_axes(contexts)
    reduced = Contexts(contexts.queries, contexts.averages @ axes.T, contexts.labels)
    n, d = contexts.queries.shape
    plan = planning.plan(
        ascending,
        d,
        len(axes),
        memory_limit_gb,
        past_threshold=bool(ridge * MAX_CONDITION > np.sum(strengths**2) / n),
        spread=strengths[0] / strengths[-1],
    )

    learned = np.empty((len(ascending), d, len(axes)))
    for solver, chosen in [(gram, plan.gram), (relaxation, plan.relaxation)]:
        if chosen.any():
            learned[chosen] = list(solver.solve(reduced, ridge, ascending[chosen]))
    for i in np.flatnonzero(~plan.gram & ~plan.relaxation):
        try:
            learned[i] = iterative.solve(reduced[: ascending[i]], ridge)
        except iterative.ConvergenceError:
            if not plan.fits[i]:
                raise
            direct = gram if ascending[i] <= d * len(axes) else relaxation
            (learned[i],) = direct.solve(reduced, ridge, ascending[[i]])
    return (learned @ axes)[order]
