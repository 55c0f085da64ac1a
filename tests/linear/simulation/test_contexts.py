import numpy as np
import pytest
from scipy.stats import ks_2samp

from iclbook.linear import simulation


def statistics(contexts, task):
    """Marginals and joint functions. Rounding merges values that are equal in theory."""
    v, x, y = contexts.averages, contexts.queries, contexts.labels
    along = v[:, :-1] @ task
    joint = [
        along,
        along / v[:, -1],
        np.sum(v[:, :-1] ** 2, axis=1) / v[:, -1],
        y * v[:, 0],
    ]
    return np.round([*v.T, *joint, x[:, 0], y, y - x @ task], 9)


@pytest.mark.parametrize(
    ("d", "length", "sigma"),
    [(1, 3, 0.5), (3, 1, 0), (3, 2, 1.5), (4, 40, 0), (4, 7, 0.3)],
)
@pytest.mark.slow
def test_fast_sampler_has_the_distribution_of_the_literal_one(d, length, sigma):
    rng = np.random.default_rng(0)
    tasks = simulation.draw_tasks(rng, 1, d)
    fast, slow = (
        statistics(sample(rng, tasks, 10_000, length, sigma), tasks[0])
        for sample in (simulation.sample_contexts, simulation.sample_contexts_literally)
    )
    p_values = [
        ks_2samp(a, b, method="asymp").pvalue for a, b in zip(fast, slow, strict=True)
    ]
    assert min(p_values) > 0.001 / len(p_values)


def test_tasks_lie_on_the_sphere_and_take_turns():
    rng = np.random.default_rng(0)
    tasks = simulation.draw_tasks(rng, 3, 5)
    contexts = simulation.sample_contexts(rng, tasks, 7, np.inf, 0.5)
    assert np.sum(tasks**2, axis=1) == pytest.approx(5)
    assert np.array_equal(contexts.averages[:, :5], tasks[[0, 1, 2, 0, 1, 2, 0]])
    assert contexts.averages[:, 5] == pytest.approx(1.25)


def test_structured_gram_matrix_is_that_of_the_kronecker_products():
    rng = np.random.default_rng(0)
    contexts = simulation.sample_contexts(
        rng, simulation.draw_tasks(rng, 2, 3), 9, 4, 0.1
    )
    literal = np.array(list(map(np.kron, contexts.queries, contexts.averages)))
    assert np.array_equal(contexts.features(), literal)
    np.testing.assert_allclose(contexts.gram(), literal @ literal.T, atol=1e-13)


@pytest.mark.parametrize(("length", "sigma"), [(1, 0.0), (5, 0.7)])
@pytest.mark.slow
def test_exact_errors_are_the_mean_loss_on_literal_prompts(length, sigma):
    rng = np.random.default_rng(0)
    pool, prompts = simulation.draw_tasks(rng, 2, 3), 30_000
    learned = 0.3 * rng.standard_normal((3, 4))
    exact = simulation.exact_errors(learned, pool, length, sigma)
    for tasks, expected in zip(
        [pool, simulation.draw_tasks(rng, prompts, 3)], exact, strict=True
    ):
        test = simulation.sample_contexts_literally(rng, tasks, prompts, length, sigma)
        losses = (test.labels - test.features() @ learned.ravel()) ** 2
        assert abs(losses.mean() - expected) < 3 * losses.std() / prompts**0.5


def test_contexts_follow_the_generator_and_do_not_depend_on_how_many_are_drawn():
    tasks = simulation.draw_tasks(np.random.default_rng(0), 7, 3)
    few, many = (
        simulation.sample_contexts(
            np.random.Generator(np.random.PCG64(0).jumped()), tasks, n, 5, 1
        )
        for n in (1500, 2500)
    )
    assert np.array_equal(few.averages, many.averages[:1500])
    assert np.array_equal(few.labels, many.labels[:1500])
    endless = simulation.sample_contexts(np.random.default_rng(0), tasks, 2500, np.inf, 0)
    assert np.array_equal(endless.averages[:, :3], tasks[np.arange(2500) % 7])


RNG, TASKS, WEIGHTS = np.random.default_rng(0), np.ones((2, 4)), np.eye(4, 5)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (simulation.exact_errors, (WEIGHTS, 0 * TASKS, 8, 0), "tasks must be finite"),
        (simulation.exact_errors, (WEIGHTS, TASKS, -8, 0), "length must be"),
        (simulation.exact_errors, (WEIGHTS.ravel(), TASKS, 8, 0), "learned must end in"),
        (simulation.pool_matrices, (2 * TASKS, 0.1, 0), "tasks must be on the sphere"),
        (simulation.pool_matrices, (TASKS, -1, 0), "gamma must be"),
        (simulation.sample_contexts, (RNG, TASKS, 5, 0.5, 0), "length must be"),
        (simulation.sample_contexts, (RNG, TASKS[0], 5, 2, 0), "tasks must be a k × d"),
        (
            simulation.sample_contexts_literally,
            (RNG, TASKS, 5, np.inf, 0),
            "length must be",
        ),
    ],
)
def test_the_pieces_name_a_bad_argument(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)
