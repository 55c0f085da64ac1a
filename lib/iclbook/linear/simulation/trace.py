"""The order parameter read off the Gram matrix, with no labels and no fit."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from iclbook import validation
from iclbook.linear import arguments
from iclbook.linear.simulation.contexts import Contexts
from iclbook.validation import Array


def trace_order_parameter(contexts: Contexts, ridge: float, sizes: ArrayLike) -> Array:
    """The renormalised ridge from the inputs alone: ξ = n/Tr(K + λ)⁻¹, by Eq. 70.

    K is d/n times the Gram matrix of the first n contexts. Where K + λ is singular, ξ is
    0.

    Parameters
    ----------
    contexts, ridge, sizes
        As in `train`.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook.linear import simulation
    >>> rng = np.random.default_rng(0)
    >>> tasks = simulation.draw_tasks(rng, 8, 4)
    >>> contexts = simulation.sample_contexts(rng, tasks, 12, 40, 0.1)
    >>> simulation.trace_order_parameter(contexts, 0.1, [6, 12]) > 0.1
    array([ True,  True])
    """
    validation.non_negative("ridge", ridge)
    counts = arguments.sizes(sizes, len(contexts))
    d, gram = contexts.queries.shape[1], contexts[: counts.max()].gram()

    def estimate(n: int) -> float:
        kernel = gram[:n, :n] * (d / n)
        kernel[np.diag_indices(n)] += ridge
        factor, singular = lapack.dpotrf(kernel.T, lower=1, overwrite_a=1)
        if singular:
            return 0.0
        inverse = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0].ravel(order="K")
        return n / (inverse @ inverse)

    return np.array([estimate(n) for n in counts])
