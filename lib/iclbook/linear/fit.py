"""Eq. 86: the order parameter read off trained learning vectors, without Eq. 53."""

import math

import numpy as np
from scipy.optimize import brentq

from iclbook.linear.rounding import rounding_level
from iclbook.linear.simulation import pool_matrices
from iclbook.validation import Array

_SCAN = np.concatenate([[0.0], np.logspace(-10, 8, 73), np.logspace(10, 60, 11)])


def project(learned: Array, tasks: Array, gamma: float, sigma: float) -> Array:
    """All that Eq. 86 needs to know of a stack of P from one pool.

    In the eigenbasis of E, Eq. 52 is a sum of orthogonal terms s_j/(e_j + ξ). The result
    has shape (..., 3, d + 1), and holds e_j, |s_j|² and the overlap of P with s_j.
    """
    source, second_moment = pool_matrices(tasks, gamma, sigma)
    eigenvalues, modes = np.linalg.eigh(second_moment)
    # At γ = 0 a mode that no task reaches has s_j = 0 and e_j = 0: leave it out.
    reached = eigenvalues > rounding_level(eigenvalues)
    terms = source @ modes * reached
    overlaps = np.sum((learned @ modes) * terms, axis=-2)
    parts = np.where(reached, eigenvalues, 1), np.sum(terms**2, axis=0), overlaps
    return np.stack(np.broadcast_arrays(*parts), axis=-2)


def fit_order_parameter(projections: Array) -> tuple[float, Array]:
    """The ξ ≥ 0 of Eq. 86 from independent rows of `project`, and each row's influence.

    To first order the fit is a mean over rows, and the influences are that mean's terms,
    less ξ. Their standard error is the fit's. If the best fit is P = 0, ξ is inf.
    """
    eigenvalues, powers, overlaps = np.moveaxis(projections, 1, 0)

    def misfit(xi: float) -> float:
        gain = 1 / (eigenvalues + xi)
        return float(np.sum(gain * (powers * gain - 2 * overlaps)))

    def slopes(xi: float) -> Array:
        gain = 1 / (eigenvalues + xi)
        return np.sum(gain**2 * (overlaps - powers * gain), axis=1)

    # Noisy data can give the misfit several minima, so find them all.
    rising = np.array([slopes(xi).sum() >= 0 for xi in _SCAN])
    minima = [
        brentq(
            lambda xi: slopes(xi).sum(), _SCAN[i], _SCAN[i + 1], xtol=1e-16, maxiter=500
        )
        for i in np.flatnonzero(~rising[:-1] & rising[1:])
    ]
    best = min([0.0, *minima, math.inf], key=misfit)
    if math.isinf(best):
        return best, np.full(len(projections), np.nan)
    # At the wall ξ = 0 the misfit need not be convex, so its expected curvature stands in.
    gain = 1 / (eigenvalues + best)
    residuals = powers * gain - overlaps if best > 0 else 0
    curvature = np.sum(gain**3 * (powers * gain + 2 * residuals))
    return best, -len(projections) * slopes(best) / curvature
