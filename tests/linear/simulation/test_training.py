import itertools

import mpmath as mp
import numpy as np
import pytest

from iclbook.linear import simulation
from iclbook.linear.simulation import solvers


def draw(d, k, n, length, sigma):
    rng = np.random.default_rng(0)
    return simulation.sample_contexts(
        rng, simulation.draw_tasks(rng, k, d), n, length, sigma
    )


def distance(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


@pytest.mark.parametrize("ridge", [1e-4, 1e-2, 10])
@pytest.mark.parametrize(("k", "length"), [(1, 12), (3, 12), (3, np.inf), (20, np.inf)])
def test_every_size_of_a_sweep_solves_equation_16(ridge, k, length):
    contexts, sizes = (
        draw(6, k, 150, length, 0.2),
        [150, 1, 17, 18, 41, 42, 43, 52, 53, 17],
    )
    for n, learned in zip(
        sizes, simulation.train_nested(contexts, ridge, sizes), strict=True
    ):
        assert distance(learned, simulation.train_literally(contexts[:n], ridge)) < 1e-8


@pytest.mark.parametrize(
    ("k", "length", "sigma"),
    list(itertools.product([1, 3, 6, 7, 20], [1, 12, np.inf], [0, 0.3])),
)
def test_no_ridge_gives_the_least_norm_on_either_side_of_the_threshold(k, length, sigma):
    contexts, sizes = draw(6, k, 100, length, sigma), np.arange(1, 101)
    for n, learned in zip(
        sizes, simulation.train_nested(contexts, 0, sizes), strict=True
    ):
        part = contexts[:n]
        least_norm = np.linalg.pinv(part.features(), rcond=1e-13) @ part.labels
        assert distance(learned.ravel(), least_norm) < 1e-6, n


@pytest.mark.parametrize("ridge", [0, 1e-18, 1e-13])
@pytest.mark.parametrize("n", [15, 19, 20, 21, 40])
def test_very_long_contexts_keep_their_digits_at_the_threshold(ridge, n):
    contexts = draw(4, 2, n, 1e12, 0.1)  # R has a condition number above 1e12
    with mp.workdps(90):
        H, y = mp.matrix(contexts.features()), mp.matrix(contexts.labels)
        shift = mp.mpf(ridge) * n / 4 + mp.mpf("1e-45")
        exact = np.array(mp.lu_solve(H.T * H + shift * mp.eye(20), H.T * y), dtype=float)
    assert distance(simulation.train(contexts, ridge).ravel(), exact.ravel()) < 1e-6


def test_a_sweep_that_does_not_converge_falls_back_to_separate_factors(monkeypatch):
    monkeypatch.setattr(solvers, "_MAX_ITERATIONS", 1)
    contexts, sizes = draw(6, 3, 40, 12, 0.2), [2, 10, 25, 40]
    for n, learned in zip(
        sizes, simulation.train_nested(contexts, 1.0, sizes), strict=True
    ):
        assert distance(learned, simulation.train_literally(contexts[:n], 1.0)) < 1e-10


def test_more_contexts_than_fit_in_one_chunk():
    contexts = draw(3, 2, 5000, 6, 0.2)
    learned = simulation.train_nested(contexts, 0.01, [2049, 5000])
    assert distance(learned[1], simulation.train_literally(contexts, 0.01)) < 1e-10


@pytest.mark.parametrize("sizes", [[], [0], [11], [2.5]])
def test_impossible_sizes_are_refused(sizes):
    with pytest.raises(ValueError, match=r"^sizes must"):
        simulation.train_nested(draw(3, 2, 10, 6, 0), 0.1, sizes)
