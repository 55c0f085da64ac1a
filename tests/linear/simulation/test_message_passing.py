import dataclasses

import numpy as np
import pytest

from distances import distance
from iclbook.linear import simulation
from iclbook.linear.simulation.solvers import iterative, message_passing, svd

D = 16


def aligned(tau, k, length, sigma=0.1, decay=0):
    rng = np.random.default_rng(0)
    tasks = simulation.draw_tasks(rng, k, D)
    contexts = simulation.sample_contexts(rng, tasks, round(tau * D**2), length, sigma)
    contexts.queries[:] *= np.arange(1, D + 1) ** (-decay / 2)
    axes = svd.principal_axes(contexts)[1]
    return dataclasses.replace(contexts, averages=contexts.averages @ axes.T)


@pytest.mark.parametrize("ridge", [0, 1e-5, 10])
@pytest.mark.parametrize(
    ("tau", "k", "length", "decay"),
    [(2, 10, 160, 0), (1.3, 32, 16, 0), (5, 1, 1e6, 0), (3, 10, 2, 0), (2, 10, 160, 2)],
)
def test_it_finds_the_least_squares_weights_unaided(
    monkeypatch, tau, k, length, decay, ridge
):
    contexts = aligned(tau, k, length, decay=decay)
    monkeypatch.delattr(iterative, "_conjugate_gradients")
    assert distance(iterative.solve(contexts, ridge), svd.solve(contexts, ridge)) < 1e-7


def test_it_needs_fewer_passes_than_any_method_that_hears_all_contexts_at_once():
    """Those gain at best a factor of √(contexts per weight) a pass."""
    contexts, goal = aligned(2.2, 200, D), 1e-5
    variances, power = contexts.query_variances(), np.sum(contexts.averages**2, axis=0)
    features = contexts.features() / np.sqrt(np.outer(variances, power)).ravel()
    source = features.T @ contexts.labels
    source /= np.linalg.norm(source)
    passes = 2 * np.log(1 / goal) / np.log(len(contexts) / len(source))
    rough = message_passing.MessagePassing(contexts, variances, power, 0)
    solution = rough.solve(source.reshape(D, -1), goal, int(0.8 * passes)).ravel()
    assert np.linalg.norm(features.T @ (features @ solution) - source) < goal


@pytest.mark.parametrize("answer", [None, np.zeros((D, D + 1))], ids=["stalls", "wrong"])
def test_conjugate_gradients_take_over_if_it_fails(monkeypatch, answer):
    contexts = aligned(2, 10, 160)
    monkeypatch.setattr(message_passing.MessagePassing, "solve", lambda *_: answer)
    assert distance(iterative.solve(contexts, 1e-5), svd.solve(contexts, 1e-5)) < 1e-7
