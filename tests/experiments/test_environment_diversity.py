"""Pools of ellipses: the prompts' law, the measurements, and the training."""

from dataclasses import replace

import numpy as np
import pytest

from iclbook.experiments import environment_diversity as diversity
from iclbook.experiments.environment_diversity import PoolRun

RUN = PoolRun(pool=3, ambient=5, n=8, sigma=0.2, updates=6, prompts=40, seed=7)


def spectrum(alpha):
    power = np.array([1 / (1 + k) ** (2 * alpha + 1) for k in range(9)])
    return 0.35**2 * power / power.sum()


def locate(points, pool):
    """Which of the pool's ellipses holds all the points, and their angles on it."""
    for which in np.ndindex(pool.shape[:2]):
        centre, axes = pool[which][0], pool[which][1:]
        u = np.linalg.lstsq(axes.T, (points - centre).T)[0].T
        if np.allclose(u @ axes + centre, points, atol=1e-4):
            assert np.allclose(np.hypot(*u.T), 1, atol=1e-4)
            return which, np.arctan2(u[:, 1], u[:, 0])
    return None, None


def within_chance(samples, expected):
    se = samples.std(axis=0) / len(samples) ** 0.5
    return np.all(np.abs(samples.mean(axis=0) - expected) <= 4 * se)


def test_ellipses_have_perpendicular_axes_and_prefer_no_direction():
    drawn = diversity.environments(np.random.default_rng(0), 5000, 3).reshape(-1, 3, 3)
    centre, a, b = drawn.transpose(1, 0, 2)
    assert np.abs(np.sum(a * b, axis=1)).max() < 1e-4
    lengths = np.linalg.norm([a, b], axis=-1)
    assert np.allclose([lengths.min(), lengths.max()], [0.7, 1.3], atol=1e-3)
    for vectors, square in [(centre, 3), (a, 1.03), (b, 1.03)]:
        assert within_chance(
            vectors[:, None] * vectors[..., None], square * np.eye(3) / 3
        )


@pytest.mark.parametrize(("test", "swap"), [("pool", 0), ("swapped", 1)])
def test_examples_lie_on_the_pools_ellipses_at_the_angles_given(test, swap):
    prompts, pool, used = RUN.held_out("validation", test), RUN.own_environments(), set()
    for row, (x, _, query, _, angles) in enumerate(zip(*prompts, strict=True)):
        (home, side), found = locate(np.vstack([query, x[:4]]), pool)
        assert side == (row + swap) % 2
        assert locate(x[4:], pool)[0] == (home, 1 - side)
        turned = np.angle(np.exp(1j * (found[1:] - found[0])))
        assert np.allclose(turned, angles[0], atol=1e-4)
        used.add(home)
    assert used == {0, 1, 2}


def test_the_tests_share_their_labels_and_only_new_leaves_the_pool():
    pool, swapped, new = (RUN.held_out("test", test) for test in diversity.TESTS)
    for other in (swapped, new, replace(RUN, pool=0, seed=1).held_out("test")):
        assert np.array_equal(other.y, pool.y)
        assert np.array_equal(other.target, pool.target)
    assert all(locate(x[:4], RUN.own_environments())[0] is None for x in new.x)
    assert not np.isin(new.target, RUN.held_out("validation").target).any()
    assert not np.isin(
        RUN.own_environments(), replace(RUN, seed=8).own_environments()
    ).any()


@pytest.mark.parametrize(("row", "alphas"), [(0, (0.5, 3)), (1, (3, 0.5))])
def test_labels_have_the_covariance_of_their_smoothness(row, alphas):
    prompts = replace(RUN, prompts=80_000).held_out("validation")
    _, y, _, target, angles = (array[row::2] for array in prompts)
    assert within_chance(y**2, 0.35**2 + 0.2**2)
    assert within_chance(target * y[:, 4], 0)
    for product, apart, alpha in [
        (target * y[:, 0], angles[:, 0, 0], alphas[0]),
        (y[:, 4] * y[:, 5], angles[:, 1, 0] - angles[:, 1, 1], alphas[1]),
    ]:
        projected = product[:, None] * np.cos(np.outer(apart, range(9)))
        projected[:, 1:] *= 2
        assert within_chance(projected, spectrum(alpha))
        assert not within_chance(projected, spectrum(0.75))


def test_a_plain_mean_has_the_risk_that_algebra_gives():
    pytest.importorskip("torch")
    run = replace(RUN, prompts=20_000)
    found = diversity.examine(lambda x, y, query: y[:, :4].mean(dim=1), run, "validation")
    varying = np.array([spectrum(alpha)[1:].sum() for alpha in (0.5, 3)])
    for risks in found["risks"]:
        assert within_chance(risks.T, varying * (1 + 1 / 4) + 0.2**2 / 4)


def test_the_radius_weighs_the_querys_own_examples_by_their_squared_slopes():
    torch = pytest.importorskip("torch")
    weights = torch.tensor([1.0, -2, 0, 0, 5, 5, 5, 5])
    found = diversity.examine(lambda x, y, query: y @ weights, RUN, "validation")
    first, second = np.abs(RUN.held_out("validation").angles[:, 0, :2]).T
    expected = (first + 4 * second) / 5
    assert np.allclose(found["radii"], [expected[::2], expected[1::2]], atol=1e-6)


def test_training_sees_its_own_pool_and_no_other():
    pytest.importorskip("torch")
    training, seen = diversity.start(RUN), []
    training.model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    training.update()
    training.update()
    assert not np.isin(*seen).all()
    for x in np.concatenate(seen):
        assert locate(x[:4], RUN.own_environments())[0]


def test_a_resumed_training_ends_as_an_unbroken_one():
    pytest.importorskip("torch")
    training, (piece,) = diversity.start(RUN), RUN.pieces()
    for _ in range(3):
        training.update()
    resumed = piece(resume=training.state(), keep=len)
    np.testing.assert_equal(resumed, piece(resume=None, keep=len))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pool": -1}, "pool"),
        ({"ambient": 1}, "ambient"),
        ({"n": 7}, "even"),
        ({"sigma": -1}, "sigma"),
        ({"updates": 0}, "updates"),
    ],
)
def test_a_bad_request_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        replace(RUN, **change)


def test_an_unknown_split_or_test_is_refused():
    for arguments in [("final",), ("test", "old")]:
        with pytest.raises(ValueError, match="choose among"):
            RUN.held_out(*arguments)
