"""Ellipsoids, tasks and the window-only sampler."""

import numpy as np
import pytest
from scipy import stats

from iclbook import manifold
from iclbook.manifold.environment import SEPARATION, Environment
from iclbook.manifold.sphere import Cap, directions

ALARM = 1e-3  # for each test of a law
CROWD = manifold.Mixture.random(
    dims=[1, 2, 2],
    smoothness=[0.75, 1.5, 3],
    masses=[0.2, 0.5, 0.3],
    ambient=4,
    stacked=True,
    separation=0.3,
    elongation=2,
    tilt=0.8,
    covariate_noise=[0.05, 0.2, 0],
)


def brute_force(rng, part, count):
    """Every point by rejection from the whole sphere, with none of the sampler's code."""
    u = rng.standard_normal((4 * count + 50, part.dim + 1))
    u /= np.linalg.norm(u, axis=1, keepdims=True)
    u = u[2 * rng.random(len(u)) < 1 + u @ part.tilt][:count]
    # Dropping two coordinates of a uniform direction leaves a uniform point of the ball.
    kicks = rng.standard_normal((count, len(part.centre) + 2))
    kicks = (kicks / np.linalg.norm(kicks, axis=1, keepdims=True))[:, 2:]
    return part.centre + u * part.semi_axes @ part.frame.T + part.covariate_noise * kicks


@pytest.mark.parametrize("seed", range(4))
def test_a_window_has_the_law_of_a_whole_prompt_cut_down(seed):
    rng, n, radius = np.random.default_rng(seed), 150_000, 0.7
    window = manifold.sample_prompt(rng, CROWD, n, radius=radius)
    assert len(set(window.components)) > 1
    for k, count in enumerate(rng.multinomial(n, CROWD.masses)):
        whole = brute_force(rng, CROWD.components[k], count) - window.query
        whole = whole[np.linalg.norm(whole, axis=1) <= radius]
        drawn = window.x[window.components == k] - window.query
        assert abs(len(drawn) - len(whole)) <= 4 * np.sqrt(len(drawn) + len(whole))
        if len(whole) > 100:
            for view in (
                lambda x: np.linalg.norm(x, axis=1),
                lambda x: x @ [1, -2, 1, 3],
            ):
                assert stats.ks_2samp(view(drawn), view(whole)).pvalue > ALARM


def test_a_trillion_examples_put_the_right_number_on_a_tiny_cap():
    sphere = manifold.Mixture.random(
        dims=2, smoothness=1, ambient=5, elongation=1, tilt=0
    )
    prompt = manifold.sample_prompt(np.random.default_rng(0), sphere, 10**12, radius=2e-4)
    expected = 10**12 * 2e-4**2 / 4  # Archimedes: the cap's area is πr²
    assert abs(len(prompt.x) - expected) < 4 * np.sqrt(expected)


@pytest.mark.parametrize("width", [2, 3, 9])
def test_a_cap_has_the_probability_that_counting_gives(width):
    rng = np.random.default_rng(width)
    u, (pole, lean) = directions(rng, 200_000, width), directions(rng, 2, width)
    weights = (1 + 0.9 * u @ lean) * ((1 - u @ pole) / 2 <= 0.4)
    gap = Cap(pole, 0.4).probability(0.9 * lean) - weights.mean()
    assert abs(gap) < 4 * stats.sem(weights)


def test_a_prompt_holds_the_truth_behind_it():
    prompt = manifold.sample_prompt(np.random.default_rng(1), CROWD, 20_000, sigma=0.3)
    assert len(prompt.x) == 20_000 and np.abs(prompt.clean).max() <= 1
    assert stats.kstest((prompt.y - prompt.clean) / 0.3, "norm").pvalue > ALARM
    assert (
        stats.chisquare(np.bincount(prompt.components), 20_000 * CROWD.masses)[1] > ALARM
    )
    for k, part in enumerate(CROWD.components):
        latent, x = (rows[prompt.components == k] for rows in (prompt.latent, prompt.x))
        u = (latent - part.centre) @ part.frame / part.semi_axes
        assert np.linalg.norm(u, axis=1) == pytest.approx(1)
        assert np.linalg.norm(x - latent, axis=1).max() <= part.covariate_noise + 1e-15


def test_the_true_projector_holds_the_chords_of_a_tiny_window():
    world = manifold.Mixture.random(dims=3, smoothness=1, ambient=7, elongation=3)
    prompt = manifold.sample_prompt(np.random.default_rng(2), world, 10**15, radius=1e-4)
    chords = prompt.x - prompt.query
    assert len(chords) > 20
    reach = min(component.reach for component in world.components)
    assert np.abs(chords - chords @ prompt.projector).max() < 1e-8 / reach


@pytest.mark.parametrize("smoothness", [0.5, 0.75, 1.5, 2.5])
def test_a_task_has_its_smoothness_and_no_more(smoothness):
    rng, steps = np.random.default_rng(3), np.array([2.0**-4, 2.0**-14])
    squares = []
    for _ in range(300):
        task = manifold.Task.draw(rng, 1, smoothness)
        angles = rng.uniform(0, 7, (20, 1, 1)) + steps[:, None] * np.arange(6)
        values = task(np.stack([np.cos(angles), np.sin(angles)], axis=-1))
        squares.append(np.mean(np.diff(values, 5)[..., 0] ** 2, axis=0))
    slope, se = manifold.risk.log_slope(steps, np.transpose(squares))
    # The waves slower than ω = 1 are missing, which is felt at the larger step.
    assert abs(slope - 2 * smoothness) < 4 * se + steps[0] ** 2


@pytest.mark.parametrize("stacked", [False, True])
def test_components_keep_their_separation(stacked):
    world = manifold.Mixture.random(
        dims=1,
        smoothness=1,
        masses=[0.1] * 10,
        ambient=4,
        separation=0.4,
        stacked=stacked,
    )
    prompt = manifold.sample_prompt(np.random.default_rng(0), world, 1500)
    gaps = np.linalg.norm(prompt.x[:, None] - prompt.x, axis=-1)
    assert gaps[prompt.components[:, None] != prompt.components].min() >= 0.4


def test_every_method_is_tested_on_the_same_prompt():
    world = Environment(n=6000, ambient=12)
    assert world.prompt("test", 5).target == world.prompt("test", 5, SEPARATION).target
    targets = {
        world.prompt(split, 5).target for split in ("test", "tuning", "validation")
    }
    assert len(targets) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"masses": [0.5, 0.6]}, "masses must add up to 1"),
        ({"dims": 1.5}, "dims must be whole"),
        ({"dims": [1, 2, 3], "masses": [0.5, 0.5]}, "shapes must broadcast"),
        ({"smoothness": np.nan}, "smoothness"),
        ({"ambient": 2}, "ambient must be an integer ≥ 3"),
        ({"ambient": 10**9}, "ambient ×"),
        ({"tilt": 1.5}, "tilt must be shorter than 1"),
        ({"covariate_noise": -1}, "covariate_noise"),
    ],
)
def test_a_bad_mixture_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        manifold.Mixture.random(**{"dims": 2, "smoothness": 1, "ambient": 4} | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": 10**12}, "limit is 4 GB"),
        ({"n": 10**19}, "n must be at most"),
        ({"radius": 0}, "radius"),
        ({"sigma": -1}, "sigma"),
        ({"component": 3}, "component must be below 3"),
    ],
)
def test_a_bad_prompt_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        manifold.sample_prompt(np.random.default_rng(0), CROWD, **{"n": 10} | change)


@pytest.mark.parametrize("length", [0.3 - 2e-16, 0.3 + 2e-16])
def test_the_last_bit_of_a_tilt_does_not_change_the_draws(length):
    cap = Cap(np.eye(3)[0], 1.0)
    exact, rounded = (
        cap.sample(np.random.default_rng(0), 1000, np.array([tilt, 0, 0]))
        for tilt in (0.3, length)
    )
    np.testing.assert_array_equal(rounded, exact)
