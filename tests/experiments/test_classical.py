import numpy as np
import pytest
from scipy import stats

from iclbook import manifold, runs
from iclbook.experiments.ablations import ablations
from iclbook.experiments.classical import (
    FINE_MULTIPLIERS,
    baselines,
    krige,
    task_covariance,
)
from iclbook.experiments.whole_context import best_model, model_test, turn


def test_the_two_grids_predict_alike_just_where_they_choose_alike():
    coarse, fine = (
        runs.load_or_compute(baselines(fine=fine)).arrays for fine in (False, True)
    )
    assert set(manifold.LP_CV.multipliers) < set(FINE_MULTIPLIERS)
    np.testing.assert_allclose(coarse["targets"], fine["targets"], atol=1e-6)
    same = np.all(coarse["settings.lp_cv"] == fine["settings.lp_cv"], axis=1)
    gaps = np.abs(coarse["predictions.lp_cv"] - fine["predictions.lp_cv"])
    alike = [gaps[fine["components"] == k].max() < 1e-5 for k in range(12)]
    assert alike == same.tolist() and 0 < same.sum() < 12


def test_a_model_and_its_baselines_are_tested_on_the_same_prompts():
    models, small_baselines = ablations()
    for pieces in (
        [model_test(best_model()), baselines()],
        [models["reference"][0], *small_baselines],
    ):
        targets = runs.load_or_compute(pieces).targets
        assert np.abs(targets - targets[0]).max() < 1e-6
    with pytest.raises(ValueError, match="split must be"):
        baselines(split="tuning")


def test_a_turned_prompt_keeps_its_distances_and_its_handedness():
    prompt = manifold.Environment(n=100, ambient=9).prompt("validation", 0)
    for seed in range(4):
        turned = turn(prompt, seed)
        old, new = prompt.x - prompt.query, turned.x - turned.query
        np.testing.assert_allclose(new @ new.T, old @ old.T, atol=1e-9)
        assert np.linalg.det(new[:9]) == pytest.approx(np.linalg.det(old[:9]))
        assert np.abs(new - old).max() > 1


@pytest.mark.parametrize(("dim", "smoothness"), [(2, 0.75), (8, 3)])
@pytest.mark.slow
def test_the_covariance_is_that_of_drawn_tasks(dim, smoothness):
    rng, angles = np.random.default_rng(0), np.array([0, 0.02, 0.5, 2.5])
    u = np.pad(np.c_[np.cos(angles), np.sin(angles)], [(0, 0), (0, dim - 1)])
    values = np.array([manifold.Task.draw(rng, dim, smoothness)(u) for _ in range(6000)])
    squares = np.c_[values[:, 0], values[:, 1:] - values[:, :1]] ** 2
    variance, *apart = task_covariance(2 * np.sin(angles / 2), dim, smoothness)
    expected = [variance, *(2 * (variance - np.array(apart)))]
    assert np.all(np.abs(squares.mean(axis=0) - expected) < 3.5 * stats.sem(squares))


@pytest.mark.slow
def test_krigings_error_is_orthogonal_to_its_prediction_and_to_the_mean_label():
    """That is what makes a linear prediction the best one."""
    world = manifold.Environment(
        dims=[2], smoothness=[0.75], masses=[1], ambient=4, n=20, sigma=0.3
    )
    prompts = [world.prompt("validation", number) for number in range(1000)]
    guesses = np.array([krige(p, world.mixture.components[0], 0.3) for p in prompts])
    misses = guesses - [p.target for p in prompts]
    overlaps = misses * [guesses, [p.y.mean() for p in prompts]]
    assert np.all(np.abs(overlaps.mean(axis=1)) < 3 * stats.sem(overlaps, axis=1))
    assert np.mean(misses**2) < 0.7 * np.mean([p.target**2 for p in prompts])
