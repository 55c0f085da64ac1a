"""Checks on the arguments that are particular to the linear problem."""

import math
import reprlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from iclbook.validation import (
    Array,
    Sizes,
    broadcast,
    finite,
    non_negative,
    positive,
    real,
    require,
    whole,
)


def sizes(counts: Sequence[int] | Sizes, available: int) -> Sizes:
    checked = [whole("sizes", n, minimum=1) for n in list(counts)]
    if not checked or max(checked) > available:
        raise ValueError(
            f"sizes must lie between 1 and {available}, got {reprlib.repr(counts)}"
        )
    return np.array(checked)


def context_length(length: float) -> float:
    return length if length == math.inf else whole("length", length, minimum=1)


def tasks(pool: ArrayLike, *, on_sphere: bool = False) -> Array:
    array = real("tasks", pool)
    if array.ndim != 2 or not array.size:
        raise ValueError(f"tasks must be a k × d array, got the shape {array.shape}")
    power = np.mean(array**2, axis=1)
    if on_sphere:
        require(
            "tasks",
            power,
            np.abs(power - 1) < 1e-6,
            "on the sphere |w|²/d = 1",
        )
    require("tasks", power, np.isfinite(power) & (power > 0), "finite and not zero")
    return array


def covariance_root(covariance: ArrayLike, d: int) -> Array:
    """The symmetric square root, in units of the largest entry."""
    matrix = finite("covariance", covariance)
    if matrix.shape != (d, d) or not matrix.any():
        raise ValueError(
            f"covariance must be a {d} × {d} array, not all zero, got the shape {matrix.shape}"
        )
    matrix = matrix / np.abs(matrix).max()
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < -1e-6 or not np.allclose(matrix, matrix.T, atol=1e-6):
        raise ValueError("covariance must be symmetric, with no negative eigenvalue")
    # The root of a rounding error would give a singular covariance new directions.
    return vectors * np.sqrt(np.where(values > 1e-13, values, 0)) @ vectors.T


def alpha_or_gamma(alpha: ArrayLike | None, gamma: ArrayLike | None) -> tuple[str, Array]:
    """The name and value of whichever gives the context length."""
    if gamma is not None and alpha is None:
        return "gamma", non_negative("gamma", gamma)
    if alpha is not None and gamma is None:
        return "alpha", positive("alpha", alpha, or_inf=True)
    raise ValueError(
        "give exactly one of alpha and gamma, "
        f"got alpha={reprlib.repr(alpha)} and gamma={reprlib.repr(gamma)}"
    )


def theory_point(
    tau: ArrayLike,
    kappa: ArrayLike,
    alpha: ArrayLike | None,
    gamma: ArrayLike | None,
    sigma: ArrayLike,
    ridge: ArrayLike,
    **others: Array,
) -> tuple[Array, ...]:
    """τ, κ, γ = (1 + σ²)/α (Eq. 35), σ, λ and the others, checked and broadcast."""
    name, given = alpha_or_gamma(alpha, gamma)
    tau, kappa, given, sigma, *rest = broadcast(
        tau=positive("tau", tau),
        kappa=positive("kappa", kappa),
        **{name: given},
        sigma=non_negative("sigma", sigma),
        ridge=non_negative("ridge", ridge),
        **others,
    )
    return (
        tau,
        kappa,
        (given if name == "gamma" else (1 + sigma**2) / given),
        sigma,
        *rest,
    )
