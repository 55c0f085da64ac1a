"""The learning vector of Eq. 16, by whichever solver suits the size and conditioning."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from iclbook import validation
from iclbook.cost import MEMORY_LIMIT_GB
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
    """The weights P of the attention layer, as a d × (d + 1) matrix (Eq. 16).

    They minimise (d/n) Σ (y − P·H)² + λ|P|². At ridge = 0 they are the minimum of least
    norm.

    Parameters
    ----------
    contexts
        The training set.
    ridge
        The penalty λ on the squared weights, Eq. 13.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook.linear import simulation
    >>> rng = np.random.default_rng(0)
    >>> tasks = simulation.draw_tasks(rng, 8, 4)
    >>> contexts = simulation.sample_contexts(rng, tasks, 12, 40, 0.1)
    >>> learned = simulation.train(contexts, 0)  # 20 weights fit 12 labels exactly
    >>> np.allclose(contexts.predict(learned), contexts.labels)
    True
    """
    return train_nested(contexts, ridge, [len(contexts)])[0]


def train_nested(
    contexts: Contexts,
    ridge: float,
    sizes: Sequence[int] | Sizes,
    memory_limit_gb: float = MEMORY_LIMIT_GB,
) -> Array:
    """`train` on the first n contexts for several n, stacked in that order.

    Parameters
    ----------
    contexts
        The training set.
    ridge
        The penalty λ on the squared weights, Eq. 13.
    sizes
        The values of n, none above the number of contexts.
    memory_limit_gb
        A solver whose matrix is larger than this is not used.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook.linear import simulation
    >>> rng = np.random.default_rng(0)
    >>> tasks = simulation.draw_tasks(rng, 8, 4)
    >>> contexts = simulation.sample_contexts(rng, tasks, 12, 40, 0.1)
    >>> simulation.train_nested(contexts, 0.1, [6, 12]).shape
    (2, 4, 5)
    """
    validation.non_negative("ridge", ridge)
    ascending, order = np.unique(
        arguments.sizes(sizes, len(contexts)), return_inverse=True
    )

    # Endless contexts, or a single noiseless task, confine v to a subspace. The solution
    # has no part outside it, and inside it the problem has full rank.
    contexts = contexts[: ascending[-1]]
    strengths, axes = svd.principal_axes(contexts)
    reduced = replace(contexts, averages=contexts.averages @ axes.T)
    n, d = contexts.queries.shape
    variances = contexts.query_variances()
    largest = d * variances.max() * np.sum(strengths**2) / n  # eigenvalue, roughly
    plan = planning.plan(
        ascending,
        d,
        len(axes),
        memory_limit_gb,
        past_threshold=bool(ridge * MAX_CONDITION > largest),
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
