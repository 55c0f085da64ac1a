"""The pool of task vectors and its moments."""

import math

import numpy as np
from numpy.typing import ArrayLike

from iclbook import validation
from iclbook.linear import arguments
from iclbook.validation import Array


def draw_tasks(
    rng: np.random.Generator, k: int, d: int, covariance: ArrayLike | None = None
) -> Array:
    """The pool of Eq. 11: k Gaussian rows, each rescaled onto the sphere of radius √d."""
    shape = validation.whole("k", k, minimum=1), validation.whole("d", d, minimum=1)
    directions = rng.standard_normal(shape)
    if covariance is not None:
        directions = directions @ arguments.covariance_root(covariance, d)
    return directions * np.sqrt(d / np.sum(directions**2, axis=1, keepdims=True))


def pool_matrices(
    tasks: Array, gamma: float, sigma: float, length: float = math.inf
) -> tuple[Array, Array]:
    """The d × (d + 1) source (C, (1 + σ²)b) of Eq. 33 and the matrix E of Eq. 35.

    A finite `length` adds δE of Eq. 110, which makes E the exact average of vvᵀ.
    """
    tasks, length = (
        arguments.tasks(tasks, on_sphere=True),
        arguments.context_length(length),
    )
    validation.non_negative("gamma", gamma)
    validation.non_negative("sigma", sigma)
    k, d = tasks.shape
    signals = np.column_stack([tasks, np.full(k, 1 + sigma**2)])
    signal = signals.T @ signals / k
    correction = signal * np.pad(np.ones((d, d)), (0, 1), constant_values=2) / length
    return signal[:d], signal + np.diag([gamma] * d + [0.0]) + correction
