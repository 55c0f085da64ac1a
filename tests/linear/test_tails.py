"""A standard error is inf exactly where the runs have no variance."""

import numpy as np
import pytest

from iclbook import linear, runs
from iclbook.experiments.phase_diagram import PhaseMap
from iclbook.linear import laws, simulation, tails
from iclbook.linear.problem import Problem

MODEL = dict(d=6, kappa=2, alpha=3, sigma=0.3, pools=4)


def without_variance(field, sizes, **changes):
    model = MODEL | changes
    run = linear.simulate(tau=sizes / model["d"] ** 2, shift=linear.Shift(), **model)
    assert np.isfinite(run.runs_icl).all()
    return run.n[np.isinf(getattr(run, field))].tolist()


@pytest.mark.parametrize("ridge", [0, 1e-12])
def test_the_window_is_that_of_an_inverse_wishart_matrix(ridge):
    """Its entries have a mean if |n − N| > 1, and a variance if |n − N| > 3."""
    sizes = np.arange(36, 49)
    for field in ("error_idg_se", "error_icl_se", "error_shifted_se"):
        assert without_variance(field, sizes, ridge=ridge) == [*range(39, 46)]
    assert without_variance("xi_se", sizes, ridge=ridge) == [41, 42, 43]


def test_a_phase_map_has_the_same_window():
    sizes = np.arange(39, 46)
    request = PhaseMap(d=6, gammas=[0.1], kappas=[2], taus=sizes / 36, pools=3)
    result = request.assemble([runs.Record(piece(), {}) for piece in request.pieces()])
    assert sizes[np.isinf(result.xi_se[0, 0])].tolist() == [41, 42, 43]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (dict(ridge=1e-3), []),
        (dict(alpha=np.inf, sigma=0), []),
        (dict(kappa=1 / 6, sigma=0), range(33, 40)),  # only d² weights are reached
        (dict(kappa=1 / 3, alpha=np.inf), range(5, 20)),  # two regressions in d = 6
        (dict(d=4), range(1, 24)),
        (dict(alpha=4 / 6), range(1, 46)),
    ],
)
def test_the_window_follows_the_model(changes, expected):
    assert without_variance("error_icl_se", np.arange(1, 49), **changes) == [*expected]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("d", "k", "n", "length", "sigma"),
    [
        (3, 6, 11, 9, 0.3),
        (3, 6, 12, 9, 0.3),
        (3, 6, 13, 9, 0.3),
        (2, 4, 2, 30, 0.5),
        (5, 5, 3, 2, 0.5),
        (5, 5, 3, 1, 0),
        (2, 1, 2, 30, 0),
        (3, 1, 10, 9, 0),
        (4, 2, 6, np.inf, 0.3),
        (4, 2, 11, np.inf, 0.3),
        (3, 5, 6, np.inf, 0.3),
    ],
)
def test_the_exponent_is_that_of_the_largest_sampled_weights(d, k, n, length, sigma):
    rng, sets, largest = np.random.default_rng(0), 15_000, 200
    pool = simulation.draw_tasks(rng, k, d)
    problem = Problem(d, n / d**2, tasks=pool, alpha=length / d, sigma=sigma)
    modes = laws.Relaxation(problem.law(pool), problem.input_modes)
    drawn = simulation.sample_contexts(
        rng, pool[np.arange(n) % k], sets * n, length, sigma
    )
    reached = simulation.Contexts(
        drawn.queries, drawn.averages @ modes.right, drawn.labels
    )
    h, y = reached.features().reshape(sets, n, -1), drawn.labels.reshape(sets, n, 1)
    if n <= h.shape[-1]:
        weights = h.mT @ np.linalg.solve(h @ h.mT, y)
    else:
        weights = np.linalg.solve(h.mT @ h, h.mT @ y)
    logs = np.sort(np.log(np.linalg.norm(weights, axis=(1, 2))))
    hill = 1 / np.mean(logs[-largest:] - logs[-largest - 1])
    assert hill == pytest.approx(tails.exponents(problem, 0, 1)[0], rel=3 / largest**0.5)
