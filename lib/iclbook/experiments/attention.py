"""Three attention layers, two of which lack the simplification of Eq. 95, and their best fits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, special

from iclbook.linear import simulation
from iclbook.validation import Array

#: "reduced" is Eq. 95, "full" is Eq. 91, and "softmax" is Eq. 91 with a softmax for its 1/ℓ.
KINDS = ("reduced", "full", "softmax")
#: A mean squared training error below this counts as an exact fit.
EXACT = 1e-18
_STEPS, _STALLED = 400, 1e-7


@dataclass(frozen=True)
class Prompts:
    """Prompts with every example written out, as a token (√d x, y)."""

    tokens: Array  #: axes: context, coordinate, example
    queries: Array
    labels: Array

    @cached_property
    def moments(self) -> Array:
        return self.tokens @ self.tokens.mT / self.tokens.shape[-1]


def draw(rng: np.random.Generator, tasks: Array, length: int, sigma: float) -> Prompts:
    """A prompt for each row of `tasks`."""
    n, d = tasks.shape
    draws = rng.standard_normal((n, d + 1, length + 1))
    x = draws[:, :d] / math.sqrt(d)
    draws[:, d:] = tasks[:, None] @ x + sigma * draws[:, d:]
    return Prompts(draws[..., :-1].copy(), x[..., -1].copy(), draws[:, d, -1].copy())


def linearise(kind: str, weights: Array, prompts: Prompts) -> tuple[Array, Array]:
    """A layer's miss on each prompt, and its derivative in each weight.

    It predicts the mean over examples of (query · M · key)(v · token), Eq. 91. The weights
    are M, row by row, and then v. The reduced layer has only M, which is then the P of
    `train`, and v = (0, …, 0, 1).
    """
    d = prompts.queries.shape[1]
    matrix, value = np.split(weights, [d * (d + 1)])
    value = np.eye(d + 1)[-1] if kind == "reduced" else value
    scale = np.r_[np.full(d, math.sqrt(d)), 1]  # a key is (d x, y), as in Eq. 12
    probes = (prompts.queries @ matrix.reshape(d, -1) * scale)[:, None]
    if kind == "softmax":
        shares = special.softmax(probes @ prompts.tokens, axis=-1)
        values = value[None] @ prompts.tokens
        centred = values - np.vecdot(shares, values)[..., None]
        by_probe = np.vecdot(prompts.tokens, shares * centred)
        by_value = np.vecdot(prompts.tokens, shares)
    else:
        by_probe, by_value = value @ prompts.moments, (probes @ prompts.moments)[:, 0]
    slopes = simulation.Contexts(
        prompts.queries, by_probe * scale, prompts.labels
    ).features()
    misses = by_value @ value - prompts.labels
    return misses, slopes if kind == "reduced" else np.hstack([slopes, by_value])


def error(kind: str, weights: Array, prompts: Prompts) -> float:
    return float(np.mean(linearise(kind, weights, prompts)[0] ** 2))


def least_squares(prompts: Prompts) -> Array:
    """The reduced layer's exact answer: of all the best fits, the shortest."""
    d = prompts.queries.shape[1]
    features = linearise("reduced", np.zeros(d * (d + 1)), prompts)[1]
    return np.asarray(np.linalg.lstsq(features, prompts.labels)[0], dtype=float)


def best_fit(kind: str, prompts: Prompts, starts: int, seed: Sequence[int]) -> Array:
    """From M = 0 and v = (0, …, 0, 1), and then from random weights, until exact."""
    d, rng = prompts.queries.shape[1], np.random.default_rng(seed)
    start = np.zeros(d * (d + 1))
    if kind == "reduced":  # its loss has one valley
        return _descend(kind, start, prompts)
    start, fits = np.r_[start, np.eye(d + 1)[-1]], []
    for attempt in range(starts):
        kick = 0.3 * rng.standard_normal(len(start)) / d**0.5 if attempt else 0
        fits.append(_descend(kind, start + kick, prompts))
        if error(kind, fits[-1], prompts) < EXACT:
            break
    return min(fits, key=lambda weights: error(kind, weights, prompts))


def _descend(kind: str, weights: Array, prompts: Prompts) -> Array:
    """Levenberg–Marquardt. Each step is corrected for the bend of the valley.

    scipy's version needs more equations than unknowns, and crawls without that correction.
    """
    damping, (misses, slopes) = 1.0, linearise(kind, weights, prompts)
    for _ in range(_STEPS):
        loss, inverse = np.mean(misses**2), _damped_inverse(slopes, damping)
        step = -inverse(misses)
        reached, _ = linearise(kind, weights + step, prompts)
        moved = weights + step - inverse(reached - misses - slopes @ step)
        new_misses, new_slopes = linearise(kind, moved, prompts)
        gain = 1 - np.mean(new_misses**2) / loss
        if gain > 0:
            weights, misses, slopes = moved, new_misses, new_slopes
        if loss < 1e-4 * EXACT or 0 < gain < _STALLED or damping > 1e12:
            break
        damping = damping / 3 if gain > 0 else 4 * damping
    return weights


def _damped_inverse(slopes: Array, damping: float) -> Callable[[Array], Array]:
    """r ↦ (JᵀJ + damping)⁻¹ Jᵀ r, through the smaller of JᵀJ and JJᵀ."""
    wide = len(slopes) <= slopes.shape[1]
    gram = slopes @ slopes.T if wide else slopes.T @ slopes
    shift = max(damping, 1e-15 * np.trace(gram))  # below that, rounding decides
    factor = linalg.cho_factor(gram + shift * np.eye(len(gram)))
    if wide:
        return lambda misses: linalg.cho_solve(factor, misses) @ slopes
    return lambda misses: linalg.cho_solve(factor, misses @ slopes)
