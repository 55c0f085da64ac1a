"""Algorithm 1 on fresh prompts, with its error split into bias and variance."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from iclbook import validation
from iclbook.cost import Cost
from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.local_polynomial import equivalent_kernel
from iclbook.manifold.estimators.window import Window
from iclbook.manifold.mixture import Mixture
from iclbook.manifold.prompts import gigabytes, sample_prompt
from iclbook.manifold.tasks import BOUND, OCTAVES
from iclbook.validation import Array

__all__ = ["Errors", "cost", "log_slope"]


@dataclass(frozen=True, eq=False)
class Errors:
    """What `measure_risk` returns: arrays whose last axis runs over the prompts.

    Attributes
    ----------
    error
        The clipped prediction less the target.
    bias
        The same from noiseless labels, and not clipped.
    variance
        Over the labels' noise, exactly, and not clipped.
    count
        The examples in the window. With none, the prediction is zero.

    Examples
    --------
    >>> from iclbook import manifold
    >>> mixture = manifold.Mixture.random(dims=1, smoothness=1.5, ambient=3)
    >>> errors = manifold.measure_risk(mixture, 10_000, prompts=20)
    >>> errors.error.shape
    (20,)
    """

    error: Array
    bias: Array
    variance: Array
    count: Array


def measure_risk(
    mixture: Mixture,
    n: int,
    *,
    prompts: int,
    sigma: float = 0.1,
    multiplier: float = 1.0,
    component: int | None = None,
    octaves: int = OCTAVES,
    seed: int = 0,
) -> Errors:
    """The error of Algorithm 1 on fresh prompts, split into bias and variance.

    A prompt depends on the seed and its own number alone, and keeps its task and its
    latent query when n changes.

    Parameters
    ----------
    mixture, n, sigma, component, octaves
        As in `sample_prompt`.
    prompts, seed
        How many to draw, and from which random numbers.
    multiplier
        The window's width, over the h of `bandwidths`.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import manifold
    >>> mixture = manifold.Mixture.random(dims=1, smoothness=1.5, ambient=3)
    >>> errors = manifold.measure_risk(mixture, 10_000, prompts=20)
    >>> bool(np.mean(errors.error**2) < mixture.rate(10_000))
    True
    """
    radii = validation.positive_number("multiplier", multiplier) * mixture.bandwidths(n)
    seed = validation.whole("seed", seed, minimum=0)
    rows = []
    for number in range(validation.whole("prompts", prompts, minimum=1)):
        prompt = sample_prompt(
            np.random.default_rng([seed, number]),
            mixture,
            n,
            sigma=sigma,
            radius=radii,
            component=component,
            octaves=octaves,
        )
        home = mixture.components[prompt.component]
        window = Window.around(prompt.x, prompt.query, radii[prompt.component])
        count = len(window.rows)
        labels = prompt.y[window.rows]
        weights = equivalent_kernel(window, labels, home.dim, home.smoothness)
        prediction = np.clip(weights @ labels, -BOUND, BOUND)
        bias = weights @ prompt.clean[window.rows] - prompt.target
        rows.append(
            [prediction - prompt.target, bias, sigma**2 * weights @ weights, count]
        )
    return Errors(*np.array(rows).T)


def log_slope(scale: ArrayLike, samples: ArrayLike) -> tuple[float, float]:
    """The slope of log mean(samples) against log scale, and its standard error.

    A column's entries may be correlated: the error comes from each column's effect on the
    slope.

    Parameters
    ----------
    scale
        The values along the horizontal axis, such as n.
    samples
        A row for each of those, and a column for each prompt.

    Examples
    --------
    >>> from iclbook.manifold.risk import log_slope
    >>> slope, se = log_slope([1, 100], [[1, 3], [0.1, 0.3]])
    >>> round(slope, 6), round(se, 6)
    (-0.5, 0.0)
    """
    logs, values = np.log(validation.positive("scale", scale)), np.asarray(samples)
    leverage = (logs - logs.mean()) / np.sum((logs - logs.mean()) ** 2)
    means = values.mean(axis=1)
    return float(leverage @ np.log(means)), float(stats.sem((leverage / means) @ values))


def cost(
    examples: float, dim: int, smoothness: float, ambient: int, multiplier: float
) -> Cost:
    """The time and memory that one prompt of `measure_risk` is expected to need.

    Parameters
    ----------
    examples, dim, smoothness
        Of the query's component, which is of unit size.
    ambient, multiplier
        The dimension of the space, and the window's width over h.

    Examples
    --------
    >>> from iclbook.manifold import risk
    >>> risk.cost(1e9, 2, 0.75, 5, 1).seconds < 1  # only the window is drawn
    True
    """
    log_radius = math.log(multiplier) - math.log(examples) / (2 * smoothness + dim)
    inside = examples * math.exp(min(dim * log_radius, 0)) / 2
    coefficients = min(monomials.count(dim, math.ceil(smoothness)), inside)
    each = 3e-6 + 5e-8 * ambient + 5e-10 * coefficients * (coefficients + ambient)
    return Cost(
        seconds=1e-3 + inside * each + 1e-9 * ambient**3,
        gigabytes=gigabytes(2 * inside, ambient)
        + 8e-9 * (3 * inside * coefficients + ambient**2),
    )
