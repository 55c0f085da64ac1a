"""Where rare training sets give such large weights that a standard error does not exist.

With no ridge, |P| grows as one over the distance to a singular training set. If it takes
c coincidences to make one, then |P| exceeds x with a chance ∝ x⁻ᶜ. So the weights, and the
ξ fitted to them, have a mean if c > 1 and a variance if c > 2. A test error is quadratic
in them, and needs c > 2 and c > 4.
"""

import math

import numpy as np

from iclbook.linear.laws import Relaxation, label_variances
from iclbook.validation import Array


def tail_exponent(
    modes: Relaxation, pool: Array, n: int, ridge: float, runs: int
) -> float:
    """c for n contexts, or inf if a ridge or an exact fit cuts the tail off."""
    law, (d, rank) = modes.law, modes.rates.shape
    if math.isinf(law.length) and law.sigma == 0:  # P = (I, 0) fits every label
        return math.inf
    uses = n // len(pool) + (np.arange(len(pool)) < n % len(pool))
    uses = uses[label_variances(pool, law.inputs, law.sigma) > 0]
    surplus = uses.sum() - d * rank
    c = abs(surplus) + 1  # as for a Gaussian matrix
    if math.isinf(law.length):
        # A task's contexts share one v, so their queries have a threshold of their own, at d.
        spare = np.maximum(uses[: rank - 1] - d, 0).sum()
        c = c - spare if surplus > 0 else min(c, d - uses[0] + 1)
    elif surplus <= 0 and law.sigma > 0:  # a query, or a context's labels, may vanish
        c = min(c, d, law.length)
    elif surplus <= 0:  # v may vanish, or two contexts be parallel
        c = min(c, law.length, (law.length + d - 1) / 2, max(2 * d - 2, 1))
    elif (
        law.length == 1 or law.sigma == 0
    ):  # half the contexts may miss one mode, if d ≤ 2
        c = min(c, uses.sum() / 2 - d + 1)
    # A ridge rounds the peak over so many contexts. About widthᶜ of the runs feel it.
    width = modes.rates.size * math.sqrt(ridge * np.mean(1 / modes.rates))
    return math.inf if runs * min(width, 1) ** c >= 1 else float(c)
