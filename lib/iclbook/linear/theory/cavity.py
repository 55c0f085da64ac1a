"""Test errors in the joint asymptotic limit, annealed (Eq. 49) and quenched (Eq. 56)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from iclbook.linear import arguments
from iclbook.linear.theory.landau import (
    check_representable,
    critical_tau,
    order_parameter,
)
from iclbook.linear.theory.task_spectra import MarchenkoPastur, Spectrum, Tabulated
from iclbook.validation import Array


@dataclass(frozen=True)
class Asymptotics:
    """What `asymptotics` returns. Every field has the broadcast shape of the arguments.

    Attributes
    ----------
    gamma
        The inverse context length, Eq. 35.
    xi, resolvent
        The renormalised ridge ξ, which is the root of Eq. 53, and I_κ(γ + ξ).
    chi, c_e
        The susceptibility, Eq. 64, and the strength of the fluctuations, Eq. 55.
    error_idg, error_icl
        The test errors on the training tasks and on new tasks, Eq. 56.
    mean_idg, mean_icl
        Their parts that come from the mean of the weights, Eq. 54.
    fluctuation_idg, fluctuation_icl
        Their parts that come from the weights' scatter, Eq. 55.
    annealed_idg, annealed_icl
        The errors with endless training data, Eq. 49.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import linear
    >>> t = linear.asymptotics(tau=2, kappa=2, alpha=10, sigma=0.1)
    >>> bool(np.isclose(t.mean_icl + t.fluctuation_icl, t.error_icl))
    True
    """

    gamma: Array
    xi: Array
    resolvent: Array
    chi: Array
    c_e: Array
    error_idg: Array
    error_icl: Array
    mean_idg: Array
    mean_icl: Array
    fluctuation_idg: Array
    fluctuation_icl: Array
    annealed_idg: Array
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
    """The test errors of a trained linear attention layer as d → ∞, Eqs. 48–56.

    Finite training data act as a larger ridge ξ, the root of ξ[τ − 1 + ξ I_κ(γ + ξ)] = τλ
    (Eq. 53), where I_κ is `resolvent`. Arguments broadcast, and a divergent value is inf.

    `ridge=0` is the limit λ → 0⁺. For κ < min(τ, 1) it does not commute with γ → 0. If
    both are zero, γ → 0 is taken first: the fit of least norm to endless contexts.

    Parameters
    ----------
    tau
        Training contexts over d², above 0.
    kappa
        Tasks in the pool over d, above 0.
    alpha, gamma
        Give one: the context length over d, which may be inf, or γ = (1 + σ²)/α.
    sigma
        The standard deviation of the labels' noise.
    ridge
        The penalty λ on the squared weights, Eq. 13.
    spectrum, weights
        In place of `kappa`, the eigenvalues of the tasks' covariance, and their shares if
        these are unequal. Their mean must be 1, and zeros are allowed.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import linear
    >>> t = linear.asymptotics(tau=[0.5, 1, 2], kappa=2, alpha=10, sigma=0.1)
    >>> np.isinf(t.error_icl)  # double descent: with no ridge, it diverges at τ = 1
    array([False,  True, False])
    """
    tasks: Spectrum
    if kappa is not None and spectrum is None and weights is None:
        tasks = MarchenkoPastur()
    elif kappa is None and spectrum is not None:
        tasks = Tabulated(spectrum, weights)
        kappa = tasks.rank
    else:
        raise ValueError(
            "give exactly one of kappa and spectrum, and weights only with spectrum"
        )
    given = arguments.theory_point(tau, kappa, alpha, gamma, sigma, ridge)
    tau, kappa, gamma, sigma, ridge = (array.flatten() for array in given)
    xi = order_parameter(tau, kappa, gamma, ridge, tasks)

    def mean_errors(shrinkage: Array, averages: tuple[Array, ...]) -> tuple[Array, Array]:
        """Eq. 49 with `shrinkage` for λ, and its limit Eq. 51 where γ + λ = 0."""
        z, (_, learned, ss, s, zz, _) = gamma + shrinkage, averages
        idg = np.where(z > 0, gamma * learned + shrinkage * (z * s), 0)
        icl = np.where(z > 0, zz + gamma * ss, np.maximum(1 - kappa, 0))
        return sigma**2 + idg, sigma**2 + icl

    # Each 0/0 and 0·∞ below lies in a branch that np.where replaces by its limit.
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        z = gamma + xi
        resolvent, _, ss, s, zz, inverse = averages = tasks.averages(z, kappa)
        mean_idg, mean_icl = mean_errors(xi, averages)
        annealed_idg, annealed_icl = mean_errors(
            ridge, tasks.averages(gamma + ridge, kappa)
        )
        # What multiplies c_e in the two errors of Eq. 56.
        weight_idg = ss + 2 * gamma * s + (gamma / z) ** 2 * zz
        weight_idg = np.where(z > 0, weight_idg, np.minimum(kappa, 1))
        weight_icl = np.where(z > 0, (1 + gamma) * (s + gamma / z * zz / z), inverse)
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
