import dataclasses
import itertools
import json
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iclbook import linear

REFERENCE = json.loads(Path(__file__).with_name("theory_values.json").read_text())
INPUTS = ("tau", "kappa", "alpha", "sigma", "ridge")


def printed_equations(tau, kappa, gamma, sigma, ridge):
    """Eqs. 48–56 exactly as printed, with enough digits to survive their cancellations."""
    with mp.workdps(220):
        tau, kappa, gamma, sigma, ridge = map(mp.mpf, (tau, kappa, gamma, sigma, ridge))

        def resolvent(z):
            return 2 / (
                z + 1 - 1 / kappa + mp.sqrt((z + 1 - 1 / kappa) ** 2 + 4 * z / kappa)
            )

        def imbalance(xi):
            return xi**2 * resolvent(gamma + xi) - tau * ridge - xi * (1 - tau)

        low, high = mp.mpf("1e-70"), mp.mpf("1e30")
        for _ in range(25):
            xi = mp.sqrt(low * high)
            low, high = (low, xi) if imbalance(xi) > 0 else (xi, high)
        xi = low
        if imbalance(low) < 0:  # or else the root is 0
            # The secant method takes the five digits of bisection to over a hundred.
            xi = mp.findroot(imbalance, (low, high), maxsteps=8, verify=False)

        def mean_errors(shift):
            z = gamma + shift
            value = resolvent(z)
            slope = (resolvent(z * (1 + mp.mpf("1e-70"))) - value) / (z * mp.mpf("1e-70"))
            squared = 1 - 2 * z * value - z**2 * slope
            idg = sigma**2 + z * (1 - z * value) - shift * squared
            return idg, sigma**2 - 1 + 2 * z * value + (1 + gamma) * squared, value, slope

        idg, icl, value, slope = mean_errors(xi)
        chi = 1 / (tau - 1 + 2 * xi * value + xi**2 * slope)
        results = {
            "xi": xi,
            "resolvent": value,
            "chi": chi,
            "c_e": idg * chi,
            "mean_idg": idg,
            "fluctuation_idg": idg * chi * (1 - 2 * xi * value - xi**2 * slope),
            "mean_icl": icl,
            "fluctuation_icl": idg * chi * (1 + gamma) * (value + xi * slope),
            "error_idg": idg + idg * chi * (1 - 2 * xi * value - xi**2 * slope),
            "error_icl": icl + idg * chi * (1 + gamma) * (value + xi * slope),
            "annealed_idg": mean_errors(ridge)[0],
            "annealed_icl": mean_errors(ridge)[1],
        }
        return {name: float(number) for name, number in results.items()}


def decades(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


def near(centre):
    offsets = st.tuples(st.sampled_from([-1, 0, 1]), decades(-13, -1))
    return offsets.map(lambda pair: centre * (1 + pair[0] * pair[1]))


@st.composite
def points(draw):
    kappa = draw(decades(-3, 4) | near(1.0))
    return {
        "tau": draw(decades(-6, 6) | near(1.0) | near(kappa)),
        "kappa": kappa,
        "gamma": draw(decades(-8, 1) | st.sampled_from([0.0, 1e-8, 10.0])),
        "sigma": draw(st.just(0.0) | decades(-4, 1)),
        "ridge": draw(st.just(0.0) | decades(-24, 4)),
    }


@pytest.mark.parametrize("row", REFERENCE, ids=lambda row: str([row[k] for k in INPUTS]))
def test_matches_the_reference_values(row):
    theory = linear.asymptotics(**{name: row[name] for name in INPUTS})
    for name in row.keys() - set(INPUTS):
        expected = np.inf if row[name] is None else row[name]
        assert getattr(theory, name) == pytest.approx(expected, rel=1e-10, abs=0), name


@settings(max_examples=150)
@given(points().filter(lambda p: p["ridge"] > 0 or (p["gamma"] > 0 and p["tau"] != 1)))
@pytest.mark.slow
def test_matches_high_precision_anywhere(point):
    theory = linear.asymptotics(**point)
    for name, expected in printed_equations(**point).items():
        assert getattr(theory, name) == pytest.approx(expected, rel=1e-10, abs=1e-69), (
            name
        )


@pytest.mark.parametrize(
    ("tau", "kappa", "sigma"),
    list(itertools.product([0.3, 0.5, 0.8, 1, 2], [0.5, 1, 3], [0, 0.5])),
)
def test_no_ridge_and_no_blur_is_the_limit_of_a_vanishing_ridge(tau, kappa, sigma):
    theory = linear.asymptotics(tau=tau, kappa=kappa, alpha=np.inf, sigma=sigma, ridge=0)
    for name, approach in printed_equations(tau, kappa, 0, sigma, 1e-45).items():
        # The slowest approach to a limit, finite or not, is the cube root of the ridge.
        expected = np.inf if approach > 1e13 else approach
        assert getattr(theory, name) == pytest.approx(expected, abs=1e-13), name


def test_no_corner_gives_nan_or_a_negative_value():
    tau, kappa, gamma, sigma, ridge = np.ix_(
        [1e-9, 0.5, 1, 2, 1e12],
        [1e-9, 0.5, 1, 2, 1e12],
        [0, 1e-200, 1e-8, 1e6],
        [0, 1],
        [-0.0, 1e-200, 1, 1e12],
    )
    theory = linear.asymptotics(
        tau=tau, kappa=kappa, gamma=gamma, sigma=sigma, ridge=ridge
    )
    for name, values in dataclasses.asdict(theory).items():
        assert values.shape == (5, 5, 4, 2, 4)
        assert np.all(values >= 0), name


def test_broadcasting_equals_a_loop_and_scalars_stay_scalars():
    taus, ridges = [0.4, 1.0, 2.0], [0.0, 1e-3]
    grid = linear.asymptotics(
        tau=taus, kappa=0.6, alpha=10, ridge=np.array(ridges)[:, None]
    )
    for (i, ridge), (j, tau) in itertools.product(enumerate(ridges), enumerate(taus)):
        one = linear.asymptotics(tau=tau, kappa=0.6, alpha=10, ridge=ridge)
        assert isinstance(one.error_icl, float)
        assert grid.error_icl[i, j] == pytest.approx(one.error_icl, rel=1e-13)
    assert linear.asymptotics(tau=[], kappa=1, alpha=1).xi.shape == (0,)


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize(
    "bad", [-1, np.nan, -np.inf, [1, np.nan], "1", 1j, [1, [2]], True]
)
def test_a_bad_argument_is_named(name, bad):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        linear.asymptotics(**{"tau": 1, "kappa": 1, "alpha": 1} | {name: bad})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tau": 0, "alpha": 1}, "tau must be a finite number > 0, got 0"),
        ({"tau": [1, 2], "alpha": [1, 2, 3]}, r"tau \(2,\), alpha \(3,\)"),
        ({"tau": 1}, "exactly one of alpha and gamma"),
        ({"tau": 1, "alpha": 1, "gamma": 1}, "exactly one of alpha and gamma"),
        ({"tau": [1, 2], "alpha": 1, "ridge": [1, 2, 3]}, r"tau \(2,\), ridge \(3,\)"),
    ],
)
def test_arguments_that_do_not_fit_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        linear.asymptotics(kappa=1, **arguments)


def test_overflow_is_an_error_and_not_nan():
    with pytest.raises(ValueError, match="range of double precision"):
        linear.asymptotics(tau=2, kappa=1e-200, gamma=1)
