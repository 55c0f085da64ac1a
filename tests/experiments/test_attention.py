import numpy as np
import pytest
from scipy import optimize, special

from iclbook.experiments import attention
from iclbook.linear import simulation

D, SIZE, LENGTH = 3, 12, 15


def draw(n):
    rng = np.random.default_rng(0)
    return attention.draw(rng, simulation.draw_tasks(rng, n, D), LENGTH, 0.3)


def test_labels_follow_the_tasks():
    prompts, tasks = draw(2000), simulation.draw_tasks(np.random.default_rng(0), 2000, D)
    x, y = prompts.tokens[:, :D] / np.sqrt(D), prompts.tokens[:, D]
    for noise in (
        y - np.einsum("nd,ndl->nl", tasks, x),
        prompts.labels - np.vecdot(tasks, prompts.queries),
    ):
        assert noise.std() == pytest.approx(0.3, rel=4 / np.sqrt(2 * noise.size))


@pytest.mark.parametrize("kind", ["full", "softmax"])
def test_predictions_and_gradients_are_those_of_the_literal_layer(kind):
    prompts, weights = draw(5), np.random.default_rng(1).normal(size=SIZE + D + 1)
    tokens = prompts.tokens[4].T
    keys = tokens * np.r_[[D**0.5] * D, 1]

    def miss(w):
        scores = keys @ (prompts.queries[4] @ w[:SIZE].reshape(D, -1))
        shares = special.softmax(scores) if kind == "softmax" else scores / LENGTH
        return shares @ tokens @ w[SIZE:] - prompts.labels[4]

    misses, slopes = attention.linearise(kind, weights, prompts)
    assert misses[4] == pytest.approx(miss(weights))
    steps = 1e-5 * np.eye(len(weights))
    differences = [(miss(weights + h) - miss(weights - h)) / 2e-5 for h in steps]
    assert slopes[4] == pytest.approx(differences, abs=1e-8)


@pytest.mark.parametrize("n", [5, SIZE, SIZE + 1, 40])
def test_the_control_is_the_librarys_ridgeless_fit(n):
    prompts = draw(n)
    x, y = prompts.tokens[:, :D] * D**0.5, prompts.tokens[:, D:]
    averages = np.mean(np.concatenate([x, y], axis=1) * y, axis=-1)
    contexts = simulation.Contexts(prompts.queries, averages, prompts.labels)
    expected = simulation.train(contexts, 0).ravel()
    assert attention.least_squares(prompts) == pytest.approx(expected)
    found = attention.best_fit("reduced", prompts, 1, [0])
    assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("kind", ["full", "softmax"])
def test_a_layer_fits_more_contexts_than_the_reduced_one_can(kind):
    prompts = draw(SIZE + 1)
    weights = attention.best_fit(kind, prompts, 6, [0])
    assert attention.error(kind, weights, prompts) < attention.EXACT


@pytest.mark.parametrize("kind", ["full", "softmax"])
def test_scipy_can_hardly_improve_a_fit_past_the_threshold(kind):
    prompts = draw(60)
    weights = attention.best_fit(kind, prompts, 1, [0])
    best = optimize.least_squares(
        lambda w: attention.linearise(kind, w, prompts)[0], weights
    )
    # With large misses the last digits come slowly. The chapter plots only the magnitude.
    polished = np.mean(best.fun**2)
    assert attention.error(kind, weights, prompts) == pytest.approx(polished, rel=0.01)
