"""A weighted polynomial fit in tangent coordinates, whose intercept is the prediction."""

import numpy as np

from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.window import Window, kernel, squared_lengths
from iclbook.validation import Array

_RANK_TOLERANCE = 1e-12  # of the Gram matrix's eigenvalues, relative to the largest


def intercept_weights(
    window: Window, basis: Array, degree: int, ridge: float = 0.0
) -> Array:
    """The weights w, one for each example in the window, that make the prediction w·y.

    They equal those of the paper's pseudoinverse in ambient monomials. Where the examples
    do not determine the intercept, the degree is lowered until they do. A ridge acts on
    every coefficient but the intercept.
    """
    t = basis.T @ window.z.T
    weights = window.cutoffs * kernel(squared_lengths(t.T))
    if not weights.any():  # all on the rim, where rounding has put the kernel to zero
        weights = window.cutoffs
    if not ridge:
        degree = monomials.affordable_degree(len(t), degree, len(weights))
    powers = monomials.evaluate(t, degree)
    gram = (powers * weights) @ powers.T
    gram += np.diag(np.r_[0, np.full(len(gram) - 1, ridge)])
    for reduced in range(degree, 0, -1):
        size = monomials.count(len(t), reduced)
        values, vectors = np.linalg.eigh(gram[:size, :size])
        seen = values > _RANK_TOLERANCE * values[-1]
        # The intercept is determined if it has no part in the null space.
        if np.linalg.norm(vectors[0, ~seen]) < 1e-6:
            first_row = vectors[:, seen] @ (vectors[0, seen] / values[seen])
            fitted = weights * (first_row @ powers[:size])
            return fitted / fitted.sum()  # which is 1, but for rounding
    return weights / weights.sum()
