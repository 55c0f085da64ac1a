import mpmath
import numpy as np
import pytest
from scipy.stats import sem

from iclbook import manifold
from iclbook.manifold.environment import Environment
from iclbook.manifold.risk import log_slope


def test_the_rate_of_the_papers_environment_in_high_precision():
    world = Environment()
    parts = zip(world.masses, world.dims, world.smoothness, strict=True)
    with mpmath.workdps(40):
        exact = mpmath.fsum(
            p * mpmath.power(40_000 * p, -mpmath.mpf(2 * a) / (2 * a + d))
            for p, d, a in parts
        )
    rate = manifold.aggregate_rate(
        n=40_000, masses=world.masses, dims=world.dims, smoothness=world.smoothness
    )
    assert rate == pytest.approx(float(exact), rel=1e-13)


def test_a_balanced_mixture_has_the_rate_of_one_component():
    n = np.array([[1e3, 1e6], [1e9, 1e12]])
    assert manifold.aggregate_rate(n, [0.125] * 8, 2, 1.5) == pytest.approx(
        (n / 8) ** -0.6
    )
    assert manifold.bandwidths(2e5, [0.5, 0.5], [2, 4], [1.5, 0.5]) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        ({}, set()),
        ({"kappa": 0.95}, {"sample size"}),
        ({"size": 0.09}, {"reach"}),
        ({"size": 0.11}, set()),
        ({"separation": 0}, {"separation"}),
        ({"covariate_noise": [0.04, 0]}, {"covariate noise"}),
        ({"covariate_noise": [0, 0.04]}, set()),  # below α = 1 the scale is h, not h^α
        ({"margin": 0.05}, {"reach", "separation"}),
    ],
)
def test_the_condition_that_fails_is_named(change, failed):
    limits = {k: v for k, v in change.items() if k in ("kappa", "margin")}
    shape = {"covariate_noise": 1e-3} | {k: change[k] for k in change.keys() - limits}
    spheres = manifold.Mixture.random(
        masses=0.5, dims=[2, 4], smoothness=[1.5, 0.5], ambient=5, elongation=1, **shape
    )
    found = spheres.scale_violations(2e5, **limits)
    assert set(found) == failed


@pytest.mark.slow
def test_the_risk_is_squared_bias_plus_variance():
    world = manifold.Mixture.random(dims=2, smoothness=1.5, ambient=4)
    errors = manifold.measure_risk(world, 20_000, prompts=600, sigma=0.05, multiplier=1.5)
    rest = errors.error**2 - errors.bias**2 - errors.variance
    assert abs(rest.mean()) < 4 * sem(rest) < errors.variance.mean()


def test_the_error_of_a_slope_is_its_scatter():
    rng, sizes = np.random.default_rng(0), np.array([1, 10, 100.0])
    shared, own = rng.exponential(size=(400, 1, 300)), rng.exponential(size=(400, 3, 300))
    slopes, errors = np.transpose(
        [log_slope(sizes, run * sizes[:, None] ** -0.6) for run in 2 * shared + own]
    )
    assert abs(slopes.mean() + 0.6) < 4 * sem(slopes)
    assert errors.mean() == pytest.approx(slopes.std(), rel=4 / np.sqrt(2 * 400))
