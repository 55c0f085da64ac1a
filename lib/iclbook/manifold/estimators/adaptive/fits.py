"""Weighted polynomial fits in many windows at once, for every degree up to a given one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.local_polynomial import is_stable
from iclbook.validation import Array

_RIDGE = 1e-14  # for each coefficient: just above the rounding of a unit Gram matrix
_UNDETERMINED = 1e7  # a leverage that only the ridge keeps finite
_FLAT = 1e-9  # of a window's radius: a spread that is only rounding


@dataclass(frozen=True, eq=False)
class Polynomials:
    """Arrays have a row for each window and a column for each degree."""

    values: Array
    weights: Array  #: on the labels, along a third axis
    #: 1 at the window's centre of mass for a line, and growing as the fit extrapolates
    leverages: Array
    misfits: Array  #: the weighted mean of the squared residuals
    stable: NDArray[np.bool_]
    spreads: Array  #: the total variance of the coordinates, one for each window


def fit_polynomials(
    t: Array, shares: Array, labels: Array, degree: int, at: Array
) -> Polynomials:
    """Fit `labels` on the coordinates `t`, and take the mean of each fit over the points `at`.

    `t` and `at` have the axes coordinate, window, point. A window's `shares` add up to 1.
    """
    # Standard coordinates span the same polynomials, and keep the Gram matrix well scaled.
    middle = np.vecdot(t, shares)[..., None]
    t = t - middle
    variances = np.vecdot(t * t, shares)
    gains = (variances > _FLAT**2) / np.sqrt(np.maximum(variances, _FLAT**2))
    t *= gains[..., None]
    powers = monomials.evaluate(t, degree).transpose(1, 0, 2)
    target = monomials.evaluate((at - middle) * gains[..., None], degree).mean(axis=2).T

    weighted = powers * shares[:, None]
    gram = weighted @ powers.mT
    norms = np.sqrt(np.linalg.diagonal(gram)).clip(_FLAT)
    unit = gram / norms[:, None] / norms[..., None]
    unit += _RIDGE * norms.shape[1] * np.eye(norms.shape[1])
    # Its rows make orthonormal polynomials of rising degree, so one factor serves all.
    whiten = np.linalg.inv(np.linalg.cholesky(unit)) / norms[:, None]
    sizes = np.array([monomials.count(len(t), each) for each in range(degree + 1)])
    within = np.arange(sizes[-1]) < sizes[:, None]

    pulls = np.matvec(whiten, target)[:, None] * within
    weights = pulls @ whiten @ weighted
    level = np.vecdot(shares, labels)[:, None]
    labels = labels - level
    explained = np.matvec(whiten, np.matvec(weighted, labels)) ** 2 @ within.T
    leverages = np.vecdot(pulls, pulls)
    return Polynomials(
        values=level + np.matvec(weights, labels),
        weights=weights,
        leverages=leverages,
        misfits=np.maximum(np.vecdot(shares, labels**2)[:, None] - explained, 0),
        stable=(leverages < _UNDETERMINED) & is_stable(weights, sizes),
        spreads=variances.sum(axis=0),
    )
