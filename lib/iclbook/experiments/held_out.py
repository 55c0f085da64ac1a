"""Twelve manifolds, each with a function, that the invariant transformer never trained on.

Each takes uniform numbers, a row for each hidden coordinate, and returns the columns of x
and then the function.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import cos, exp, pi, sin, sqrt

from iclbook.validation import Array

Columns = list[Array]


def _doppler(t: Array) -> Columns:
    f = sqrt(t * (1 - t)) * sin(2.1 * pi / (t + 0.05))
    return [cos(6 * pi * t), sin(6 * pi * t), 4 * t, f]


def _knot(t: Array) -> Columns:
    a, f = 2 * pi * t, 4 * sin(4 * pi * t) - np.sign(t - 0.3) - np.sign(0.72 - t)
    return [sin(a) + 2 * sin(2 * a), cos(a) - 2 * cos(2 * a), sin(3 * a), f]


def _roll(u: Array, v: Array) -> Columns:
    a = 1.5 * pi * (1 + 2 * u)
    return [a * cos(a), 21 * v, a * sin(a), np.abs(a - 8 - 3 * v) ** 0.75]


def _torus(u: Array, v: Array) -> Columns:
    a, b = 2 * pi * u, 2 * pi * v
    ring = 2 + cos(b)
    return [ring * cos(a), ring * sin(a), sin(b), exp(1.5 * cos(a - b)) * sin(a)]


def _moebius(u: Array, v: Array) -> Columns:
    a, b, ring = 9 * u, 9 * v, 1 + (v - 0.5) * cos(pi * u)
    franke = (
        0.75 * exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )
    return [ring * cos(6 * u), ring * sin(6 * u), (v - 0.5) * sin(pi * u), franke]


def _saddle(u: Array, v: Array) -> Columns:
    a, b = 15 * u - 5, 15 * v
    valley = b - 5.1 * a**2 / (4 * pi**2) + 5 * a / pi - 6
    return [u, v, (u - 0.5) * (v - 0.5), valley**2 + 10 * (1 - 1 / (8 * pi)) * cos(a)]


def _klein(u: Array, v: Array) -> Columns:
    a, b, ring = 2 * pi * u, 2 * pi * v, 2 + cos(2 * pi * v)
    patch = (np.hypot(u - 0.5, v - 0.5) < 0.3).astype(float)
    return [ring * cos(a), ring * sin(a), sin(b) * cos(a / 2), sin(b) * sin(a / 2), patch]


def _cone(u: Array, v: Array) -> Columns:
    a, b = 2 * sqrt(u) * cos(2 * pi * v), 2 * sqrt(u) * sin(2 * pi * v)
    ripples = exp((cos(2 * pi * a) + cos(2 * pi * b)) / 2)
    return [a, b, np.hypot(a, b), -20 * exp(-0.2 * np.hypot(a, b) / sqrt(2)) - ripples]


def _rotations(t: Array, u: Array, v: Array) -> Columns:
    """A unit quaternion q and −q are one rotation, so x holds the products of its entries."""
    q = [
        r * w(2 * pi * a) for r, a in ((sqrt(t), u), (sqrt(1 - t), v)) for w in (sin, cos)
    ]
    return [*(q[i] * q[j] for i in range(4) for j in range(i + 1)), np.arccos(abs(q[0]))]


def _spheres(*u: Array) -> Columns:
    first, second = (
        np.array([2 * z - 1, *(2 * sqrt(z - z**2) * w(2 * pi * a) for w in (sin, cos))])
        for z, a in (u[:2], u[2:])
    )
    return [*first, *second, 1 / (1.5 - np.sum(first * second, axis=0))]


def _friedman(*u: Array) -> Columns:
    return [
        *u,
        10 * sin(pi * u[0] * u[1]) + 20 * (u[2] - 0.5) ** 2 + 10 * u[3] + 5 * u[4],
    ]


def _simplex(*u: Array) -> Columns:
    shares = np.log(u) / np.log(u).sum(axis=0)
    return [*shares, -np.sum(shares * np.log(shares), axis=0)]


class Problem(NamedTuple):
    dim: int
    uniforms: int
    columns: Callable[..., Columns]
    noise: float  #: in standard deviations of the function
    freedom: float = np.inf  #: of Student's law for the noise


#: By "manifold, function": its `dim`, and its `noise` in standard deviations of the function.
PROBLEMS = {
    "helix, Doppler": Problem(1, 1, _doppler, 0.2),
    "trefoil, broken sine": Problem(1, 1, _knot, 0.15),
    "Swiss roll, crease": Problem(2, 2, _roll, 0.1),
    "torus, peaks": Problem(2, 2, _torus, 0.2),
    "twisted strip, Franke": Problem(2, 2, _moebius, 0.3),
    "saddle, Branin": Problem(2, 2, _saddle, 0.05),
    "Klein bottle, patch": Problem(2, 2, _klein, 0.3),
    "cone, Ackley": Problem(2, 2, _cone, 0.15, freedom=3),
    "rotations, angle": Problem(3, 3, _rotations, 0.2),
    "two spheres, repulsion": Problem(4, 4, _spheres, 0.1),
    "cube, Friedman": Problem(5, 5, _friedman, 0.2),
    "simplex, entropy": Problem(6, 7, _simplex, 0.2),
}


def draw_problem(
    rng: np.random.Generator, name: str, n: int
) -> tuple[Array, Array, Array]:
    """Inputs, their labels, and the function there, which has a standard deviation of 1.

    Parameters
    ----------
    rng, name, n
        A numpy Generator, a key of `PROBLEMS`, and the number of rows.
    """
    problem = PROBLEMS[name]
    *x, f = problem.columns(*rng.random((problem.uniforms, n)))
    f = (f - f.mean()) / f.std()
    heavy = np.isfinite(problem.freedom)
    noise = rng.standard_t(problem.freedom, n) if heavy else rng.standard_normal(n)
    return np.transpose(x), f + problem.noise * noise, f
