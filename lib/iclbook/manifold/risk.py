"""Algorithm 1 on fresh prompts, with its error split into bias and variance."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from iclbook import validation
from iclbook.cost import Cost
from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.regression import equivalent_kernel
from iclbook.manifold.estimators.window import Window
from iclbook.manifold.mixture import Mixture
from iclbook.manifold.prompts import gigabytes, sample_prompt
from iclbook.manifold.tasks import BOUND, OCTAVES
from iclbook.validation import Array


@dataclass(frozen=True, eq=False)
class Trials:
    """Arrays whose last axis runs over the prompts."""

    error: Array  #: the clipped prediction less the target
    bias: Array  #: the same from noiseless responses, and not clipped
    variance: Array  #: over the label noise, exactly, and not clipped
    count: Array  #: examples in the window; with none, the prediction is zero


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
) -> Trials:
    """At `multiplier` times the paper's bandwidths.

    A prompt depends on the seed and its own number alone, and keeps its task and its latent
    query when n changes. `octaves=1` makes the tasks infinitely smooth.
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
        weights = (
            equivalent_kernel(window, home.dim, home.smoothness) if count else np.empty(0)
        )
        prediction = np.clip(weights @ prompt.y[window.rows], -BOUND, BOUND)
        bias = weights @ prompt.clean[window.rows] - prompt.target
        rows.append(
            [prediction - prompt.target, bias, sigma**2 * weights @ weights, count]
        )
    return Trials(*np.array(rows).T)


def log_slope(scale: ArrayLike, samples: ArrayLike) -> tuple[float, float]:
    """The slope of log mean(samples) against log scale, and its standard error.

    Samples have a row for each scale and a column for each prompt. A column's entries may
    be correlated: the error comes from each column's pull on the slope.
    """
    logs, values = np.log(validation.positive("scale", scale)), np.asarray(samples)
    leverage = (logs - logs.mean()) / np.sum((logs - logs.mean()) ** 2)
    means = values.mean(axis=1)
    return float(leverage @ np.log(means)), float(stats.sem((leverage / means) @ values))


def cost(
    examples: float, dim: int, smoothness: float, ambient: int, multiplier: float
) -> Cost:
    """Of one prompt, whose query's component is of unit size and has this many examples."""
    log_radius = math.log(multiplier) - math.log(examples) / (2 * smoothness + dim)
    inside = examples * math.exp(min(dim * log_radius, 0)) / 2
    coefficients = min(monomials.count(dim, math.ceil(smoothness)), inside)
    each = 3e-6 + 5e-8 * ambient + 5e-10 * coefficients * (coefficients + ambient)
    return Cost(
        seconds=1e-3 + inside * each + 1e-9 * ambient**3,
        gigabytes=gigabytes(2 * inside, ambient)
        + 8e-9 * (3 * inside * coefficients + ambient**2),
    )
