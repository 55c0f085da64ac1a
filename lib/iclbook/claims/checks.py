"""Ways to compare the two sides of a statement. Each yields one number and its limit."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

from iclbook.claims.outcome import Check, Evidence


def identical(left: Any, right: Any, *, of: str = "") -> Check:
    """A check that sympy reduces every difference to zero. It measures how many it does not.

    Parameters
    ----------
    left, right
        Expressions, matrices or lists of them, of one size.
    of
        What is compared, in words for the verdict.

    Examples
    --------
    >>> import sympy as sp
    >>> from iclbook import claims
    >>> x = sp.Symbol("x")
    >>> claims.identical((x + 1) ** 2, x**2 + 2 * x + 1).passed
    True
    """

    def differs(other: Any) -> NDArray[np.bool_]:
        lefts, rights = sp.flatten([left]), sp.flatten([other])
        if len(lefts) != len(rights) or not lefts:
            raise ValueError(
                f"cannot compare {len(lefts)} expressions with {len(rights)}"
            )
        pairs = zip(lefts, rights, strict=True)
        return np.array([not _vanishes(sp.sympify(a) - b) for a, b in pairs])

    count = int(differs(right).sum())
    reading = "a difference remains" if count else "every difference reduces to zero"
    closeness = 2 if count else -1
    return Check(
        "symbolic", float(count), 0.0, of, reading, (), closeness, right, differs
    )


def close(
    measured: ArrayLike,
    expected: ArrayLike,
    *,
    rtol: ArrayLike = 0.0,
    atol: ArrayLike = 0.0,
    of: str = "",
    evidence: Evidence = "numeric",
) -> Check:
    """A check that |measured − expected| ≤ atol + rtol·|expected| everywhere.

    Parameters
    ----------
    measured, expected
        Numbers or arrays, which broadcast.
    rtol, atol
        The relative and the absolute tolerance.
    of
        What is measured, in words for the verdict.
    evidence
        Pass "simulation" if a statement sets its own limit on a sampled number.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import claims
    >>> claims.close(22 / 7, np.pi, rtol=1e-3).passed
    True
    """
    limit = np.add(atol, np.multiply(rtol, np.abs(expected)))
    return _within(evidence, measured, expected, limit, of)


def consistent(
    measured: ArrayLike,
    expected: ArrayLike,
    se: ArrayLike,
    *,
    samples: int,
    allowance: ArrayLike = 0.0,
    of: str = "",
) -> Check:
    """A check that means lie within three standard errors of a theory, plus a known bias.

    "Three" keeps its meaning, a 0.27% chance of a false alarm for the whole check, so it
    grows with the number of values compared and when the error rests on few samples.

    Parameters
    ----------
    measured, expected, se
        The means, the theory, and the means' standard errors.
    samples
        The number of runs in each mean.
    allowance
        The size of a bias that is known in advance. It must not come from the gap.
    of
        What is measured, in words for the verdict.

    Examples
    --------
    >>> from iclbook import claims
    >>> [claims.consistent(m, 1, 0.1, samples=100).passed for m in (1.2, 1.4)]
    [True, False]
    """
    tail = special.ndtr(-3.0) / max(np.size(np.subtract(measured, expected)), 1)
    multiple = -special.stdtrit(samples - 1, tail)
    limit = np.add(allowance, np.multiply(multiple, se))
    return _within("simulation", measured, expected, limit, of)


def vanishes_with_size(
    at_d: ArrayLike, at_2d: ArrayLike, *, d: int, slope: ArrayLike = 7.0, of: str = ""
) -> Check:
    """A check that gaps between a finite size and its limit shrink, and extrapolate to zero.

    Twice the gap at 2d less the gap at d cancels a term c/d. The next term is allowed for
    as (c/d)(c/2d), with a c that is fixed in advance. A gap must also have lost a quarter of
    its size at 2d, unless it is below its noise plus 2/d², the square of var|x|² over two.

    Parameters
    ----------
    at_d, at_2d
        The logarithms of the value over its limit at the two sizes, with independent runs
        along the first axis. Relative gaps will do if they are small.
    d
        The smaller size.
    slope
        The c above. Errors away from the threshold have gaps of up to about 7/d.
    of
        What is measured, in words for the verdict.

    Examples
    --------
    >>> from iclbook import claims
    >>> claims.vanishes_with_size([0.2, 0.201], [0.1, 0.101], d=20).passed
    True
    >>> claims.vanishes_with_size([0.1, 0.101], [0.2, 0.201], d=20).passed
    False
    """
    small, large = np.asarray(at_d, float), np.asarray(at_2d, float)

    def beside_zero(runs: NDArray[Any], allowance: ArrayLike, floor: float) -> Check:
        mean = runs.mean(axis=0).clip(floor)
        return consistent(
            mean, 0, stats.sem(runs), samples=len(runs), allowance=allowance, of=of
        )

    limit = beside_zero(2 * large - small, np.square(slope) / (2 * d**2), -np.inf)
    small, large = (runs * np.sign(runs.mean(axis=0)) for runs in (small, large))
    growth = beside_zero(large - 0.75 * small, 2 / d**2, 0)
    if limit.passed and not growth.passed:
        shown, words = growth, "the gap at 2d less three quarters of that at d is "
    else:
        shown, words = limit, "extrapolated, log(finite size / limit) is "
    return replace(
        shown,
        reading=words + shown.reading,
        expected=1.0,
        contradicts=lambda factor: limit.contradicts(np.log(factor)),
    )


def at_most(
    smaller: ArrayLike,
    larger: ArrayLike,
    *,
    se: ArrayLike | None = None,
    of: str = "",
    evidence: Evidence = "numeric",
) -> Check:
    """A check that a measurement does not exceed a bound, anywhere.

    Parameters
    ----------
    smaller, larger
        The measurement and the bound, which broadcast. For a lower bound, use `at_least`.
    se
        The measurement's standard error, if it is to stay three of them below the bound.
    of
        What is measured, in words for the verdict.
    evidence
        What the numbers come from. With `se` it is "simulation".

    Examples
    --------
    >>> from iclbook import claims
    >>> claims.at_most([1, 3], 2).passed
    False
    """
    return _bounded(1, smaller, larger, se, of, evidence)


def at_least(
    measured: ArrayLike,
    bound: ArrayLike,
    *,
    se: ArrayLike | None = None,
    of: str = "",
    evidence: Evidence = "numeric",
) -> Check:
    """A check that a measurement reaches a bound, everywhere. It measures the shortfall.

    Parameters
    ----------
    measured, bound
        Numbers or arrays, which broadcast.
    se, of, evidence
        As in `at_most`.

    Examples
    --------
    >>> from iclbook import claims
    >>> claims.at_least(1.9, 1, se=0.2).reading
    '1.9 ± 0.2, held to at least 1 by three standard errors'
    """
    check = _bounded(-1, measured, bound, se, of, evidence)
    tolerance = 0.0 if math.isfinite(check.tolerance) else math.nan
    return replace(check, measured=check.measured - check.tolerance, tolerance=tolerance)


def _within(
    evidence: Evidence, measured: Any, expected: Any, limit: Any, of: str
) -> Check:
    values, targets, limits = np.broadcast_arrays(measured, expected, limit)
    gaps = np.abs(np.subtract(measured, targets))

    def reading(at: int) -> str:
        target, tolerance = _number(targets.flat[at]), float(limits.flat[at])
        held = f"{target} ± {tolerance:.2g}" if tolerance else f"exactly {target}"
        return f"{_number(values.flat[at])}, held to {held}"

    check = _closest_call(evidence, gaps, limits, targets, of, reading)
    return replace(check, contradicts=lambda rival: np.abs(values - rival) > limits)


def _bounded(
    sign: int, measured: Any, bound: Any, se: Any, of: str, evidence: Evidence
) -> Check:
    """sign·measured ≤ sign·bound, with three standard errors to spare."""
    given = np.broadcast_arrays(measured, bound, 0 if se is None else se)
    values, bounds, errors = np.array(given, float)

    def reading(at: int) -> str:
        value = _number(values.flat[at])
        held = f"held to at {'most' if sign > 0 else 'least'} {_number(bounds.flat[at])}"
        if se is None:
            return f"{value}, {held}"
        return f"{value} ± {errors.flat[at]:.2g}, {held} by three standard errors"

    evidence = evidence if se is None else "simulation"
    worst, best = sign * values + 3 * errors, sign * values - 3 * errors
    return replace(
        _closest_call(evidence, worst, sign * bounds, bounds, of, reading),
        # A rival is ruled out only if the measurement is clearly past it.
        contradicts=lambda rival: best > np.multiply(sign, rival),
        directions=(-sign,),
    )


def _closest_call(
    evidence: Evidence,
    values: Any,
    limits: Any,
    expected: Any,
    of: str,
    reading: Callable[[int], str],
) -> Check:
    """Of values ≤ limits. Any failure comes first, and the size expected breaks a tie."""
    values, limits = np.ravel(values).astype(float), np.ravel(limits).astype(float)
    if not values.size:  # it must not pass
        return Check(
            evidence, math.nan, math.nan, of, "there was nothing to compare", (), 2
        )
    with np.errstate(invalid="ignore"):
        excess = (values - limits) / (np.abs(values) + np.abs(limits))
    passes = np.isfinite(limits) & (values <= limits)
    closeness = np.nan_to_num(excess, nan=-1) + np.where(passes, 0, 3)
    ties = np.flatnonzero(closeness == closeness.max())
    at = int(ties[np.argmax(np.abs(np.ravel(expected)[ties]))])
    among = f" (the closest call of {values.size:,})" if values.size > 1 else ""
    value, limit, words = float(values[at]), float(limits[at]), reading(at) + among
    return Check(evidence, value, limit, of, words, (), float(closeness[at]), expected)


def _number(value: Any) -> str:
    number = complex(value)
    if not np.isfinite(number):
        return "no finite value"
    if number.imag:
        return f"{number:.4g}"
    whole = number.real.is_integer() and abs(number) < 1e7
    return f"{int(number.real):,}" if whole else f"{number.real:.4g}"


def _vanishes(difference: Any) -> bool:
    if difference == 0:
        return True
    if not difference.is_commutative:
        return bool(sp.expand(difference) == 0)
    if difference.is_rational_function():
        return bool(sp.expand(sp.together(difference).as_numer_denom()[0]) == 0)
    return bool(sp.simplify(difference) == 0)
