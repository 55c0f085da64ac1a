"""The order parameter read off the Gram matrix, with no labels and no fit."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from iclbook import validation
from iclbook.linear import arguments
from iclbook.linear.simulation.contexts import Contexts
from iclbook.validation import Array, Sizes


def trace_order_parameter(
    contexts: Contexts, ridge: float, sizes: Sequence[int] | Sizes
) -> Array:
    """ξ = n / Tr(K + λ)⁻¹ for the first n contexts, where K is d/n times their Gram matrix.

    It follows from Eq. 70, and is 0 where K + λ is singular.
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
