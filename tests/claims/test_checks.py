import numpy as np
import pytest
import sympy as sp
from scipy.stats import sem

from iclbook.claims import at_most, close, consistent, identical, vanishes_with_size

x = sp.Symbol("x", positive=True)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((x**2 - 1) / (x - 1), x + 1),
        (1 / (sp.sqrt(x + 1) + sp.sqrt(x)), sp.sqrt(x + 1) - sp.sqrt(x)),
        (sp.Matrix([[x, 1]]) * 2, [2 * x, 2]),
    ],
)
def test_identical_accepts_an_identity_and_sees_a_tiny_change(left, right):
    assert identical(left, right).passed
    nudged = [entry + x / 10**30 for entry in sp.flatten([right])]
    assert identical(left, nudged).measured == len(nudged)


def test_identical_refuses_sides_of_different_lengths():
    with pytest.raises(ValueError, match="2 expressions with 1"):
        identical([x, x], [x])


def test_close_reports_the_comparison_nearest_to_failing():
    check = close([1000.5, 1.0009], [1000, 1], rtol=1e-3)
    assert check.passed
    assert (check.measured, check.tolerance) == pytest.approx((9e-4, 1e-3))
    assert not close([1000.5, 1.0011], [1000, 1], rtol=1e-3).passed


@pytest.mark.parametrize(
    "check",
    [
        close([1, np.nan], 1, atol=1),
        close([], [], atol=1),
        close(1, np.inf, rtol=0.1),
        consistent(5, 0, np.inf, samples=9),
        consistent([0, 5], 0, [1, np.inf], samples=9),
        consistent(0, 0, np.nan, samples=9),
        consistent(0, 0, 1, samples=1),
        at_most([0, np.nan], 1),
        at_most([-3, -1], -2),
    ],
)
def test_nothing_passes_for_want_of_a_number(check):
    assert not check.passed


def test_one_value_from_many_samples_gets_three_standard_errors():
    assert consistent(0, 0, 2, samples=10**7, allowance=1).tolerance == pytest.approx(
        7, abs=1e-4
    )


@pytest.mark.parametrize(("samples", "values"), [(4, 1), (10, 50)])
def test_false_alarms_stay_as_rare_as_three_sigma(samples, values):
    trials = np.random.default_rng(0).standard_normal((10_000, samples, values))
    means, errors = trials.mean(axis=1), sem(trials, axis=1)
    alarms = sum(
        not consistent(mean, 0, se, samples=samples).passed
        for mean, se in zip(means, errors, strict=True)
    )
    assert abs(alarms - 27) < 3 * 27**0.5


def test_a_gap_in_one_over_d_vanishes_and_a_constant_one_does_not():
    noise = 1e-3 * np.random.default_rng(0).standard_normal((2, 30))
    assert vanishes_with_size(0.2 + noise[0], 0.1 + noise[1], d=20).passed
    assert not vanishes_with_size(0.1 + noise[0], 0.1 + noise[1], d=20).passed
