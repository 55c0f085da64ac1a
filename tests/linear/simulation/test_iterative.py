import dataclasses

import numpy as np
import pytest

from distances import distance
from iclbook.linear import simulation
from iclbook.linear.simulation import training
from iclbook.linear.simulation.solvers import direct, iterative

D = 16


def aligned(tau, k, length, sigma=0.1, decay=0):
    rng = np.random.default_rng(0)
    tasks = simulation.draw_tasks(rng, k, D)
    contexts = simulation.sample_contexts(rng, tasks, round(tau * D**2), length, sigma)
    contexts.queries[:] *= np.arange(1, D + 1) ** (-decay / 2)
    axes = np.linalg.svd(contexts.averages, full_matrices=False).Vh
    return dataclasses.replace(contexts, averages=contexts.averages @ axes.T)


@pytest.mark.parametrize("ridge", [0, 1e-5, 10])
@pytest.mark.parametrize(
    ("tau", "k", "length", "decay"),
    [(2, 10, 160, 0), (1.3, 32, 16, 0), (5, 1, 1e6, 0), (3, 10, 2, 0), (2, 10, 160, 2)],
)
def test_both_find_the_least_squares_weights(tau, k, length, decay, ridge):
    contexts = aligned(tau, k, length, decay=decay)
    expected = direct.svd(contexts, ridge)
    for solve in (iterative.message_passing, iterative.relaxation_cg):
        assert distance(solve(contexts, ridge), expected) < 1e-7


def test_messages_need_fewer_passes_than_any_method_that_hears_all_contexts_at_once(
    monkeypatch,
):
    """Those gain at best a factor of √(contexts per weight) a pass."""
    contexts, goal = aligned(2.2, 200, D), 1e-5
    scale = iterative._scaled_system(contexts, 0)[2]
    features = contexts.features() * scale.ravel()
    source = features.T @ contexts.labels
    source /= np.linalg.norm(source)
    passes = 2 * np.log(1 / goal) / np.log(len(contexts) / len(source))
    monkeypatch.setattr(iterative, "MAX_ITERATIONS", int(0.8 * passes))
    monkeypatch.setattr(iterative, "_MAX_ROUNDS", 1)
    rough = iterative._rough_solver(contexts, scale, 0)
    solution = rough(source.reshape(D, -1), goal).ravel()
    assert np.linalg.norm(features.T @ (features @ solution) - source) < goal


@pytest.mark.parametrize("answer", [None, np.zeros((D, D + 1))], ids=["stalls", "wrong"])
def test_conjugate_gradients_take_over_if_messages_fail(monkeypatch, answer):
    contexts = aligned(2, 10, 160)
    monkeypatch.setattr(iterative, "_rough_solver", lambda *_: lambda *_: answer)
    learned, names = training.solve(contexts, 1e-5, [len(contexts)], memory_limit_gb=1e-6)
    assert names == ["relaxation_cg"]
    assert distance(learned[0], direct.svd(contexts, 1e-5)) < 1e-7
