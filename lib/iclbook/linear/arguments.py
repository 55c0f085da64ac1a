"""Checks on arguments, so that a bad one is reported by name."""

import math
import reprlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Sizes = NDArray[np.int64]


def positive(name: str, value: ArrayLike, *, or_inf: bool = False) -> Array:
    array = _real(name, value)
    if or_inf:
        return _require(name, array, array > 0, "a number > 0, or inf")
    return _require(name, array, (array > 0) & np.isfinite(array), "a finite number > 0")


def non_negative(name: str, value: ArrayLike) -> Array:
    array = _real(name, value)
    _require(name, array, (array >= 0) & np.isfinite(array), "a finite number ≥ 0")
    return np.abs(array)  # -0.0 would turn a divergence into -inf


def single(name: str, array: Array) -> float:
    if array.ndim:
        raise ValueError(
            f"{name} must be a single number, got {reprlib.repr(array.tolist())}"
        )
    return float(array)


def whole(name: str, value: float, *, minimum: int) -> int:
    """An integer, which may be written as a float such as 30.0."""
    is_integer = isinstance(value, int | np.integer) and not isinstance(value, bool)
    is_whole_float = isinstance(value, float | np.floating) and value.is_integer()
    if not (is_integer or is_whole_float) or value < minimum:
        raise ValueError(
            f"{name} must be an integer ≥ {minimum}, got {reprlib.repr(value)}"
        )
    return int(value)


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
    array = _real("tasks", pool)
    if array.ndim != 2 or not array.size:
        raise ValueError(f"tasks must be a k × d array, got the shape {array.shape}")
    power = np.mean(array**2, axis=1)
    if on_sphere:
        _require("tasks", power, np.abs(power - 1) < 1e-6, "on the sphere |w|²/d = 1")
    _require("tasks", power, np.isfinite(power) & (power > 0), "finite and not zero")
    return array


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


def broadcast(**arrays: Array) -> tuple[Array, ...]:
    try:
        return np.broadcast_arrays(*arrays.values())
    except ValueError:
        shapes = ", ".join(f"{name} {a.shape}" for name, a in arrays.items() if a.ndim)
        raise ValueError(f"the shapes must broadcast together, got {shapes}") from None


def _real(name: str, value: ArrayLike) -> Array:
    complaint = f"{name} must be a real number or an array of them, got "
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(complaint + reprlib.repr(value)) from None
    if array.dtype.kind not in "iuf":
        raise ValueError(complaint + reprlib.repr(value))
    return array.astype(np.float64)


def _require(name: str, array: Array, valid: NDArray[np.bool_], allowed: str) -> Array:
    if not valid.all():
        raise ValueError(f"{name} must be {allowed}, got {array[~valid].flat[0]:g}")
    return array
