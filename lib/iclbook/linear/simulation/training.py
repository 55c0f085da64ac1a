"""The learning vector of Eq. 16, by whichever solver suits the size and conditioning."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from iclbook import validation
from iclbook.cost import MEMORY_LIMIT_GB
from iclbook.linear import arguments
from iclbook.linear.simulation import solvers
from iclbook.linear.simulation.contexts import MAX_CONDITION, Contexts
from iclbook.validation import Array


class ConvergenceError(RuntimeError):
    """The solver that you named cannot find the weights, or none that fits in memory can.

    Examples
    --------
    >>> from iclbook import linear
    >>> try:
    ...     linear.simulate(d=5, tau=2, kappa=2, alpha=10, solver="gram")
    ... except linear.ConvergenceError:
    ...     print("past the threshold, the Gram matrix needs a ridge")
    past the threshold, the Gram matrix needs a ridge
    """


def train(contexts: Contexts, ridge: float, sizes: ArrayLike | None = None) -> Array:
    """The weights P of the attention layer, as a d × (d + 1) matrix (Eq. 16).

    They minimise (d/n) Σ (y − P·H)² + λ|P|². At ridge = 0 they are the minimum of least
    norm.

    Parameters
    ----------
    contexts
        The training set.
    ridge
        The penalty λ on the squared weights, Eq. 13.
    sizes
        A list of values of n. The result is then a stack, trained on the first n contexts.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook.linear import simulation
    >>> rng = np.random.default_rng(0)
    >>> contexts = simulation.sample_contexts(rng, np.eye(4), 12, 40, 0.1)
    >>> learned = simulation.train(contexts, 0)  # 20 weights fit 12 labels exactly
    >>> np.allclose(contexts.predict(learned), contexts.labels)
    True
    """
    learned, _ = solve(contexts, ridge, [len(contexts)] if sizes is None else sizes)
    return learned[0] if sizes is None else learned


def solve(
    contexts: Contexts,
    ridge: float,
    sizes: ArrayLike,
    solver: str = "auto",
    memory_limit_gb: float = MEMORY_LIMIT_GB,
) -> tuple[Array, NDArray[np.str_]]:
    """The weights for each size, and the name of the solver that found them."""
    validation.non_negative("ridge", ridge)
    n, order = np.unique(arguments.sizes(sizes, len(contexts)), return_inverse=True)
    # Endless contexts, or a single noiseless task, confine v to a subspace. The solution
    # has no part outside it, and inside it the problem has full rank.
    contexts, d = contexts[: n[-1]], contexts.queries.shape[1]
    values, axes = _principal_axes(contexts)
    reduced = replace(contexts, averages=contexts.averages @ axes.T)
    largest = d * contexts.query_variances().max() * np.sum(values**2) / n[-1]
    invertible, spread = bool(ridge * MAX_CONDITION > largest), values[0] / values[-1]
    tries, _ = solvers.plan(
        n.astype(float), d, len(axes), solver, memory_limit_gb, invertible, spread
    )

    learned, names = np.empty((len(n), d, len(axes))), np.full(len(n), "", "U16")
    for name, allowed in tries.items():
        if len(left := np.flatnonzero(allowed & (names == ""))):
            found = solvers.SOLVERS[name](reduced, ridge, n[left])
            for i, weights in zip(left, found, strict=True):
                if weights is not None:
                    learned[i], names[i] = weights, name
    if len(unsolved := n[names == ""]):
        raise ConvergenceError(
            f"solver={solver!r} cannot train on n = {unsolved[0]} contexts. Raise the ridge, "
            "move tau away from 1, give tasks of more similar norms, or let solver='auto' "
            "choose, with a memory_limit_gb at which a direct solver fits"
        )
    return (learned @ axes)[order], names[order]


def _principal_axes(contexts: Contexts) -> tuple[Array, Array]:
    """The singular values of the context averages that are not zero, and their axes."""
    squares, columns = np.linalg.eigh(contexts.averages.T @ contexts.averages)
    # If none is in doubt, squaring did no harm.
    if squares[0] * MAX_CONDITION > squares[-1]:
        return np.sqrt(squares[::-1]), columns.T[::-1]
    triangles = [np.linalg.qr(chunk.averages, mode="r") for chunk in contexts.chunks()]
    _, values, axes = np.linalg.svd(np.vstack(triangles), full_matrices=False)
    kept = values > arguments.rounding_level(values, max(contexts.averages.shape))
    return values[kept], axes[kept]
