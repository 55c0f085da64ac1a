"""A Gram factor in single precision must leave no trace in the weights."""

from dataclasses import replace

import numpy as np
import pytest

from distances import distance
from iclbook.linear import simulation
from iclbook.linear.simulation.solvers import gram, gram_factor, svd

D = 25
SIZES = np.array([1, 72, 73, 200, 300, 450, 600, 649, 650, 651, 780])  # 650 weights


def draw(length, sigma, first_task=1):
    rng = np.random.default_rng(0)
    tasks = simulation.draw_tasks(rng, 15, D)
    tasks[0] *= first_task
    return simulation.sample_contexts(rng, tasks, SIZES[-1], length, sigma)


def worst_error(contexts, ridge, checked=(0, 2, 5, 8, 10)):
    learned = list(gram.solve(contexts, ridge, SIZES))
    return max(
        distance(learned[i], svd.solve(contexts[: SIZES[i]], ridge)) for i in checked
    )


@pytest.fixture
def precisions(monkeypatch):
    """The type of each matrix that is factorised."""
    seen = []

    def factor(matrix, shift):
        seen.append(matrix.dtype)
        return gram_factor.GramFactor(matrix, shift)

    monkeypatch.setattr(gram, "GramFactor", factor)
    return seen


@pytest.mark.parametrize(
    ("length", "sigma", "ridge", "first_task"),
    [
        (8000, 0, 1e-5, 1),
        (250, 0.5, 1e-5, 1),
        (25, 0.1, 1, 1),
        (250, 0.1, 1, 30),
    ],
)
def test_the_weights_have_double_precision(precisions, length, sigma, ridge, first_task):
    assert worst_error(draw(length, sigma, first_task), ridge) < 1e-8
    assert precisions == [np.float32]


def test_a_ridge_that_dwarfs_the_matrix_converges_for_the_smallest_sets_too():
    contexts = draw(250, 0)
    faint = replace(contexts, averages=1e-2 * contexts.averages)
    assert worst_error(faint, 1e3, checked=[0, 1, 2, 3]) < 1e-9


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_a_matrix_outside_the_range_of_single_precision_keeps_double(precisions, scale):
    contexts = draw(250, 0.1)
    scaled = replace(contexts, averages=scale * contexts.averages)
    assert worst_error(scaled, 1e-4 * scale**2, checked=[10]) < 1e-8
    assert precisions == [np.float64]


@pytest.mark.parametrize("scale", [0, 1e-60, 1e60])
def test_the_weights_are_proportional_to_labels_of_any_size(scale):
    contexts = draw(250, 0.1)
    scaled = replace(contexts, labels=scale * contexts.labels)
    expected = scale * np.array(list(gram.solve(contexts, 1e-4, SIZES)))
    learned = list(gram.solve(scaled, 1e-4, SIZES))
    np.testing.assert_allclose(learned, expected, rtol=0, atol=1e-8 * scale)


def test_double_precision_takes_over_if_the_single_factor_fails(precisions, monkeypatch):
    monkeypatch.setattr(gram, "_MAX_SINGLE_CONDITION", np.inf)
    assert worst_error(draw(250, 0.1), 1e-8, checked=[10]) < 1e-5
    assert precisions == [np.float32, np.float64]


@pytest.mark.parametrize("systems", [2, len(SIZES)])
def test_a_product_with_the_gram_matrix_uses_each_leading_block(systems):
    contexts, sizes = draw(250, 0.1), SIZES[-systems:]
    inside = np.arange(len(contexts)) < sizes[:, None]
    vectors = np.random.default_rng(1).standard_normal(inside.shape) * inside
    product = gram_factor.gram_product(gram_factor.lower_gram(contexts), vectors, sizes)
    np.testing.assert_allclose(product, vectors @ contexts.gram() * inside, atol=1e-11)
