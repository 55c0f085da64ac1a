"""From an estimator to the transformer that computes it."""

import math

from iclbook import validation
from iclbook.manifold.transformers.compiled.comparator import compile_grid
from iclbook.manifold.transformers.compiled.grid_estimator import GridEstimator
from iclbook.manifold.transformers.compiled.mixed import compile_mixed
from iclbook.manifold.transformers.compiled.network import Transformer
from iclbook.manifold.transformers.compiled.tangent_estimator import TangentEstimator


def compile_estimator(
    estimator: GridEstimator | TangentEstimator,
    *,
    precision: float | None = None,
    teeth: int | None = None,
) -> Transformer:
    """Write down the weights of a transformer that computes an estimator (Theorem 3).

    On `estimator.tokens(...)`, its output in the last row is the prediction.

    Parameters
    ----------
    estimator
        The `GridEstimator` or `TangentEstimator` to imitate.
    precision
        A product errs by at most this share of its bound. By default it is 1e-12 for a
        `GridEstimator`. For a `TangentEstimator` it falls as 1/n, which keeps the network
        within 1/n of the estimator on the good event.
    teeth
        The pieces of the zigzag from which products are made. More need fewer layers, and
        wider ones. The default is 4, or ln(1/precision)/9 if that is more, so that the
        depth grows no faster than ln(1/precision).

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import manifold
    >>> from iclbook.manifold.transformers import compiled
    >>> curve = manifold.Mixture.random(dims=1, smoothness=0.75, ambient=3)
    >>> estimator = compiled.TangentEstimator(mixture=curve, n=200)
    >>> p = manifold.sample_prompt(np.random.default_rng(0), curve, 200)
    >>> tokens = estimator.tokens(p.x, p.y, p.query)
    >>> network = compiled.compile_estimator(estimator)
    >>> bool(abs(network(tokens)[-1, 0] - estimator.predict(p)) < 1 / 200)
    True
    """
    if precision is None:
        precision = estimator.precision
    if teeth is None:
        digits = -math.log(validation.positive_number("precision", precision))
        teeth = max(4, math.ceil(digits / 9))
    if isinstance(estimator, GridEstimator):
        return compile_grid(estimator, precision, teeth)
    return compile_mixed(estimator, precision, teeth)
