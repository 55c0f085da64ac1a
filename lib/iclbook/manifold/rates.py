"""The aggregate rate, the bandwidths that attain it, and the conditions for both."""

import numpy as np
from numpy.typing import ArrayLike

from iclbook import validation
from iclbook.validation import Array


def structure(masses: ArrayLike, dims: ArrayLike, smoothness: ArrayLike) -> list[Array]:
    """The three lists that describe a mixture, checked. One number stands for all."""
    arrays = validation.broadcast(
        masses=np.atleast_1d(validation.positive("masses", masses)),
        dims=validation.positive("dims", dims),
        smoothness=validation.positive("smoothness", smoothness),
    )
    mass, dim, _ = arrays
    if mass.ndim != 1:
        raise ValueError(
            f"masses, dims and smoothness must be flat lists, got the shape {mass.shape}"
        )
    validation.require("dims", dim, dim == np.rint(dim), "whole numbers")
    if abs(mass.sum() - 1) > 1e-6:
        raise ValueError(
            f"masses must add up to 1, got {len(mass)} that add up to {mass.sum():.7g}"
        )
    return list(arrays)


def bandwidths(
    n: ArrayLike, masses: ArrayLike, dims: ArrayLike, smoothness: ArrayLike
) -> Array:
    """h = (nπ)^(−1/(2α + d)), with the components on a last axis after those of n."""
    mass, dim, alpha = structure(masses, dims, smoothness)
    return (_sizes(n)[..., None] * mass) ** (-1 / (2 * alpha + dim))


def aggregate_rate(
    n: ArrayLike, masses: ArrayLike, dims: ArrayLike, smoothness: ArrayLike
) -> Array:
    """Rₙ = Σ π (nπ)^(−2α/(2α + d)), with the shape of n."""
    mass, dim, alpha = structure(masses, dims, smoothness)
    return bandwidths(n, mass, dim, alpha) ** (2 * alpha) @ mass


def scale_violations(
    n: float,
    masses: ArrayLike,
    dims: ArrayLike,
    smoothness: ArrayLike,
    *,
    reach: float,
    separation: float,
    covariate_noise: ArrayLike = 0.0,
    kappa: float = 0.5,
    margin: float = 1.0,
) -> dict[str, str]:
    """The conditions of Assumption 3 that fail, each with its reason. Empty if it holds.

    `margin` is the paper's a_sc, which it takes to be small enough without giving a value.
    """
    size = validation.single("n", _sizes(n))
    mass, dim, alpha = structure(masses, dims, smoothness)
    exponent = validation.single("kappa", validation.positive("kappa", kappa))
    if exponent >= 1:
        raise ValueError(f"kappa must lie in (0, 1), got {exponent:g}")
    margin = validation.single("margin", validation.positive("margin", margin))
    noise, _ = validation.broadcast(
        covariate_noise=validation.non_negative("covariate_noise", covariate_noise),
        masses=mass,
    )
    h = bandwidths(size, mass, dim, alpha)

    found = {}
    if (fewest := size * mass.min()) < size**exponent:
        found["sample size"] = (
            f"component {mass.argmin()} expects {fewest:.3g} examples, "
            f"fewer than n^kappa = {size**exponent:.3g}"
        )
    for name, given in (("reach", reach), ("separation", separation)):
        lengths = validation.real(name, given)
        validation.require(name, lengths, lengths >= 0, "a number ≥ 0, or inf")
        if (length := lengths.min()) < h.max() / margin:
            found[name] = (
                f"the {name} is {length:.3g}, below the largest bandwidth over the "
                f"margin, {h.max() / margin:.3g}"
            )
    allowed = margin * h ** np.maximum(alpha, 1)
    if noise[worst := np.argmax(noise / allowed)] > allowed[worst]:
        found["covariate noise"] = (
            f"component {worst} has covariate noise {noise[worst]:.3g}, "
            f"above its bias scale times the margin, {allowed[worst]:.3g}"
        )
    return found


def _sizes(n: ArrayLike) -> Array:
    sizes = validation.positive("n", n)
    return validation.require("n", sizes, sizes >= 1, "at least 1")
