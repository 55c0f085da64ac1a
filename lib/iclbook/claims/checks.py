"""Ways to compare the two sides of a statement. Each yields one number and its limit."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy import special

Evidence = Literal["symbolic", "numeric", "simulation"]


@dataclass(frozen=True)
class Check:
    evidence: Evidence
    measured: float
    tolerance: float

    @property
    def passed(self) -> bool:
        return math.isfinite(self.tolerance) and self.measured <= self.tolerance


def identical(left: Any, right: Any) -> Check:
    """Two sympy expressions, matrices or lists agree. Measures how many entries do not."""
    lefts, rights = sp.flatten([left]), sp.flatten([right])
    if len(lefts) != len(rights) or not lefts:
        raise ValueError(f"cannot compare {len(lefts)} expressions with {len(rights)}")
    differing = sum(
        not _vanishes(sp.sympify(a) - b) for a, b in zip(lefts, rights, strict=True)
    )
    return Check("symbolic", float(differing), 0.0)


def close(
    measured: ArrayLike,
    expected: ArrayLike,
    *,
    rtol: ArrayLike = 0.0,
    atol: ArrayLike = 0.0,
) -> Check:
    """Two deterministic results differ by at most atol + rtol·|expected|."""
    gap = np.abs(np.subtract(measured, expected))
    return _tightest("numeric", gap, np.add(atol, np.multiply(rtol, np.abs(expected))))


def consistent(
    measured: ArrayLike,
    expected: ArrayLike,
    se: ArrayLike,
    *,
    samples: int,
    allowance: ArrayLike = 0.0,
) -> Check:
    """A mean of `samples` runs lies within three standard errors, plus a known bias.

    "Three" keeps its meaning, a 0.27% chance of a false alarm for the whole check, so it
    grows with the number of values compared and when the error rests on few samples.
    """
    gap = np.abs(np.subtract(measured, expected))
    tail = special.ndtr(-3.0) / max(gap.size, 1)
    multiple = -special.stdtrit(samples - 1, tail)
    return _tightest("simulation", gap, np.add(allowance, np.multiply(multiple, se)))


def vanishes_with_size(at_d: ArrayLike, at_2d: ArrayLike, *, d: int) -> Check:
    """Relative gaps from independent runs (axis 0) at sizes d and 2d extrapolate to zero.

    Twice the second less the first cancels a term c/d. The next term is allowed for as
    (c/d)(c/2d), with c measured from the two sizes, and at least the 2 of var|x|² = 2/d.
    """
    small, large = np.asarray(at_d), np.asarray(at_2d)
    limit = 2 * large - small
    se = limit.std(axis=0, ddof=1) / math.sqrt(len(limit))
    first_order = np.maximum(2 * np.abs(np.mean(small - large, axis=0)), 2 / d)
    return consistent(
        limit.mean(axis=0), 0, se, samples=len(limit), allowance=first_order**2 / 2
    )


def at_most(
    smaller: ArrayLike, larger: ArrayLike, *, evidence: Evidence = "numeric"
) -> Check:
    """An inequality holds at every point."""
    return _tightest(evidence, smaller, larger)


def strain(measured: ArrayLike, tolerance: ArrayLike) -> np.ndarray:
    """Ranks comparisons: −1 for room to spare, 0 at the limit, above 0 for a failure."""
    with np.errstate(invalid="ignore"):
        scale = np.abs(measured) + np.abs(tolerance)
        return np.where(scale == 0, -1.0, np.subtract(measured, tolerance) / scale)


def _tightest(evidence: Evidence, measured: ArrayLike, tolerance: ArrayLike) -> Check:
    values, limits = np.broadcast_arrays(measured, tolerance)
    if not values.size:  # nothing was compared, which must not pass
        return Check(evidence, math.nan, math.nan)
    worst = np.argmax(strain(values, limits))  # argmax picks a nan, which then fails
    return Check(evidence, float(values.flat[worst]), float(limits.flat[worst]))


def _vanishes(difference: Any) -> bool:
    if difference == 0:
        return True
    if not difference.is_commutative:
        return bool(sp.expand(difference) == 0)
    if difference.is_rational_function():
        return bool(sp.expand(sp.together(difference).as_numer_denom()[0]) == 0)
    return bool(sp.simplify(difference) == 0)
