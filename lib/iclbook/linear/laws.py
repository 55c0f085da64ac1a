"""A law of prompts with any covariances, and the exact error of given weights on it."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from iclbook import validation
from iclbook.linear import arguments
from iclbook.validation import Array

__all__ = ["pool_law"]


class PromptLaw:
    """All that a linear layer's error depends on. `pool_law` describes its attributes.

    `tasks` is a matrix F with d + 1 rows, such that FFᵀ is the mean of (w, s)(w, s)ᵀ.
    """

    def __init__(self, inputs: Array, tasks: Array, length: float, sigma: float) -> None:
        self.inputs, self.tasks, self.length, self.sigma = inputs, tasks, length, sigma
        d, w = len(inputs), tasks[:-1]
        self._means = np.vstack([inputs @ w, tasks[-1]])
        self.label_variance = float(np.sum(w * self._means[:-1]) / d + sigma**2)
        signal = self._means @ self._means.T
        self._blur = 2 * signal / length  # the covariance of v about m
        self._blur[:d, :d] = (signal[:d, :d] + d * self.label_variance * inputs) / length
        self.source, self.second_moment = signal[:-1], signal + self._blur

    def error(self, learned: Array) -> Array:
        """The mean squared error of d × (d + 1) weights P, or of each in a stack.

        It equals ⟨s⟩ − (2/d) P·b + (1/d) tr(PᵀΣPE), but is summed so that nothing cancels.
        """
        miss = np.sum(self.inputs * self.miss(learned), axis=(-2, -1))
        return self.sigma**2 + miss / len(self.inputs)

    def miss(self, learned: Array) -> Array:
        """The mean of (w − Pv)(w − Pv)ᵀ, where Pv is the layer's estimate of the task."""
        bias = self.tasks[:-1] - learned @ self._means
        return bias @ bias.mT + learned @ self._blur @ learned.mT


class Relaxation:
    """R = Σ ⊗ E in its eigenbasis. Arrays of modes end in the axes (input, context average)."""

    def __init__(self, law: PromptLaw, input_modes: tuple[Array, Array]) -> None:
        self.law, (self.variances, self.left) = law, input_modes
        values, vectors = np.linalg.eigh(law.second_moment)
        # With endless contexts, a direction that no task reaches stays at zero weight.
        reached = values > arguments.rounding_level(values)
        self.values, self.right = values[reached], vectors[:, reached]
        self.rates = np.outer(self.variances, self.values)
        self.source = self.left.T @ law.source @ self.right

    def gains(self, xi: Array) -> Array:
        """r/(r + ξ), for each ξ."""
        return self.rates / (self.rates + xi[:, None, None])

    def mean_weights(self, xi: Array) -> Array:
        """(R + ξ)⁻¹b, for each ξ."""
        return self.left @ (self.source / (self.rates + xi[:, None, None])) @ self.right.T

    def diagonal(self, test: PromptLaw) -> Array:
        """The diagonal of a test law's own R, in this basis."""
        left = np.sum(self.left * (test.inputs @ self.left), axis=0)
        right = np.sum(self.right * (test.second_moment @ self.right), axis=0)
        return np.outer(left, right)


def pool_law(
    tasks: ArrayLike,
    length: float,
    sigma: float,
    input_covariance: ArrayLike | None = None,
) -> PromptLaw:
    """The law of prompts whose tasks are taken equally often from a pool.

    Inputs are N(0, Σ/d), and labels w·x + noise. The label variance of a task w is
    s = wᵀΣw/d + σ². Its context average v, of Eq. 12, has the mean m = (Σw, s).

    The result has `inputs` (Σ), `length`, `sigma` and `label_variance`, the mean of s. Its
    `source` is b, the mean of Σw mᵀ, which generalises S of Eq. 33. Its `second_moment` is E,
    the mean of vvᵀ, exact at this length, which generalises Eqs. 35 and 110. For weights P,
    `error(P)` is the mean squared error, and `miss(P)` the mean of (w − Pv)(w − Pv)ᵀ.

    Parameters
    ----------
    tasks, length, sigma
        As in `sample_contexts`. The tasks may have any norms.
    input_covariance
        Σ, by default the identity.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook.linear.laws import pool_law
    >>> law = pool_law([[3, 4]], length=10, sigma=0.5)
    >>> float(law.error(np.zeros((2, 3))))  # predicting zero costs s
    12.75
    """
    pool = arguments.tasks(tasks)
    inputs = np.eye(pool.shape[1])
    if input_covariance is not None:
        inputs = arguments.input_covariance(input_covariance, len(inputs))
    sigma = validation.non_negative_number("sigma", sigma)
    return of_pool(pool, inputs, arguments.context_length(length), sigma)


def of_pool(pool: Array, inputs: Array, length: float, sigma: float) -> PromptLaw:
    k, d = pool.shape
    rows = np.column_stack([pool, label_variances(pool, inputs, sigma)]) / np.sqrt(k)
    factor = np.linalg.qr(rows, mode="r") if k > d else rows
    return PromptLaw(inputs, np.transpose(factor), length, sigma)


def of_sphere(inputs: Array, length: float, sigma: float) -> PromptLaw:
    """Tasks that are uniform on |w|² = d."""
    d = len(inputs)
    spread = 2 * (np.sum(inputs**2) - np.trace(inputs) ** 2 / d) / (d * (d + 2))
    return _symmetric(np.eye(d), max(spread, 0), inputs, length, sigma)


def of_gaussian(root: Array, inputs: Array, length: float, sigma: float) -> PromptLaw:
    """Tasks from N(0, root²)."""
    spread = 2 * np.sum((root @ inputs @ root) ** 2) / len(inputs) ** 2
    return _symmetric(root, spread, inputs, length, sigma)


def label_variances(pool: Array, inputs: Array, sigma: float) -> Array:
    return np.vecdot(pool @ inputs, pool) / len(inputs) + sigma**2


def _symmetric(
    root: Array, spread: float, inputs: Array, length: float, sigma: float
) -> PromptLaw:
    """Since w and −w are equally likely, s is uncorrelated with w. `spread` is its variance."""
    mean = np.sum(root * (inputs @ root)) / len(inputs) + sigma**2
    return PromptLaw(
        inputs, linalg.block_diag(root, np.sqrt(mean**2 + spread)), length, sigma
    )
