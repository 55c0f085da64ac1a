"""Test errors in the joint asymptotic limit, annealed (Eq. 49) and quenched (Eq. 56)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from iclbook.linear import arguments
from iclbook.linear.theory.landau import (
    Law,
    check_representable,
    critical_tau,
    order_parameter,
)
from iclbook.linear.theory.marchenko_pastur import SpectralAverages
from iclbook.linear.theory.task_spectrum import TaskSpectrum
from iclbook.validation import Array


@dataclass(frozen=True)
class Asymptotics:
    """The d → ∞ solution. Every field has the broadcast shape of the arguments."""

    gamma: Array  #: inverse context length, Eq. 35
    xi: Array  #: order parameter, Eq. 53
    resolvent: Array  #: I_κ(γ + ξ), Eq. 48
    chi: Array  #: susceptibility, Eq. 64
    c_e: Array  #: strength of the fluctuations, Eq. 55
    error_idg: Array  #: Eq. 56, on the training tasks
    error_icl: Array  #: Eq. 56, on new tasks
    mean_idg: Array  #: the part of error_idg made by the mean of P, Eq. 54
    mean_icl: Array
    fluctuation_idg: Array  #: the part of error_idg made by the covariance of P, Eq. 55
    fluctuation_icl: Array
    annealed_idg: Array  #: Eq. 49
    annealed_icl: Array


def asymptotics(
    *,
    tau: ArrayLike,
    kappa: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    gamma: ArrayLike | None = None,
    sigma: ArrayLike = 0.0,
    ridge: ArrayLike = 0.0,
    spectrum: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Asymptotics:
    """Solve Eqs. 48–56. Arguments broadcast, and a divergent value is inf.

    Give the context length as `alpha` or as `gamma` = (1 + σ²)/α; alpha=inf is γ = 0.
    `ridge=0` is the limit λ → 0⁺. For κ < min(τ, 1) it does not commute with γ → 0.
    If both are zero, γ → 0 is taken first: the minimum-norm fit to endless contexts.

    In place of `kappa`, `spectrum` may list the eigenvalues of the task covariance, with
    equal or given `weights`. Their mean must be 1.
    """
    law, kappa = _task_law(kappa, spectrum, weights)
    given = arguments.theory_point(tau, kappa, alpha, gamma, sigma, ridge)
    tau, kappa, gamma, sigma, ridge = (array.flatten() for array in given)
    xi = order_parameter(tau, kappa, gamma, ridge, law)
    noise = sigma**2

    # Each 0/0 and 0·∞ below lies in a branch that np.where replaces by its limit.
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        mean_idg, mean_icl = _errors_of_shrunk_predictor(xi, kappa, gamma, noise, law)
        annealed_idg, annealed_icl = _errors_of_shrunk_predictor(
            ridge, kappa, gamma, noise, law
        )
        weight_idg, weight_icl = _fluctuation_weights(xi, kappa, gamma, law)
        resolvent = law(gamma + xi, kappa).resolvent
        # Eq. 53 turns V″ = τ − 1 + 2ξI + ξ²I′ into a sum of positive terms.
        curvature = np.where(
            xi > 0,
            tau * (ridge / xi) + xi * weight_icl / (1 + gamma),
            tau - critical_tau(kappa, gamma),
        )
        chi = 1 / curvature
        # 𝒜 of Eq. 55 is mean_idg. Where it vanishes, it does so faster than χ grows.
        c_e = np.where(mean_idg > 0, mean_idg * chi, 0)
        fluctuation_idg = c_e * weight_idg
        fluctuation_icl = np.where(c_e > 0, c_e * weight_icl, 0)

    check_representable(np.isnan(mean_icl + fluctuation_icl + fluctuation_idg), *given)
    fields = {
        "gamma": gamma,
        "xi": xi,
        "resolvent": resolvent,
        "chi": chi,
        "c_e": c_e,
        "error_idg": mean_idg + fluctuation_idg,
        "error_icl": mean_icl + fluctuation_icl,
        "mean_idg": mean_idg,
        "mean_icl": mean_icl,
        "fluctuation_idg": fluctuation_idg,
        "fluctuation_icl": fluctuation_icl,
        "annealed_idg": annealed_idg,
        "annealed_icl": annealed_icl,
    }
    return Asymptotics(
        **{name: a.reshape(given[0].shape)[()] for name, a in fields.items()}
    )


def _task_law(
    kappa: ArrayLike | None, spectrum: ArrayLike | None, weights: ArrayLike | None
) -> tuple[Law, ArrayLike]:
    if kappa is not None and spectrum is None and weights is None:
        return SpectralAverages, kappa
    if kappa is None and spectrum is not None:
        law = TaskSpectrum(spectrum, weights)
        return law, law.rank
    raise ValueError(
        "give exactly one of kappa and spectrum, and weights only with spectrum"
    )


def _errors_of_shrunk_predictor(
    shrinkage: Array, kappa: Array, gamma: Array, noise: Array, law: Law
) -> tuple[Array, Array]:
    """Eq. 49 with `shrinkage` for λ, and its limit Eq. 51 where γ + λ = 0."""
    z = gamma + shrinkage
    spectrum = law(z, kappa)
    idg = gamma * spectrum.learned + shrinkage * (z * spectrum.learned_slope)
    icl = spectrum.missed_squared + gamma * spectrum.learned_squared
    unseen = np.maximum(1 - kappa, 0)
    return noise + np.where(z > 0, idg, 0), noise + np.where(z > 0, icl, unseen)


def _fluctuation_weights(
    xi: Array, kappa: Array, gamma: Array, law: Law
) -> tuple[Array, Array]:
    """What multiplies c_e in the two errors of Eq. 56."""
    z = gamma + xi
    spectrum = law(z, kappa)
    share = gamma / z
    idg = (
        spectrum.learned_squared
        + 2 * gamma * spectrum.learned_slope
        + share**2 * spectrum.missed_squared
    )
    icl = (1 + gamma) * (spectrum.learned_slope + share * spectrum.missed_squared / z)
    rank = np.minimum(kappa, 1)
    return np.where(z > 0, idg, rank), np.where(z > 0, icl, spectrum.inverse_moment)
