"""The descent and the grid, against exact graphs, a general optimiser and a literal loop."""

import itertools

import numpy as np
import pytest
from scipy import optimize
from scipy.stats import ortho_group

from iclbook import manifold


def arc(seed, count=60):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 7) + np.r_[0, rng.uniform(-0.2, 0.45, count)]
    points = np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.003, (count + 1, 2))
    return points[1:], points[0]


def literal_loss(x, query, angle, shape):
    z = (x - query) / 0.4
    t, height = z @ [np.cos(angle), np.sin(angle)], z @ [-np.sin(angle), np.cos(angle)]
    graph = shape[0] + sum(c * t ** (2 + j) for j, c in enumerate(shape[1:]))
    return np.average(
        (height - graph) ** 2, weights=np.clip(4 - 4 * np.sum(z**2, 1), 0, 1)
    )


def projector(angle):
    return np.outer(*[[np.cos(angle), np.sin(angle)]] * 2)


@pytest.mark.parametrize(("dim", "ambient"), [(1, 2), (2, 5), (4, 64)])
def test_an_exact_cubic_graph_is_recovered_from_a_lopsided_window(dim, ambient):
    rng = np.random.default_rng(dim)
    t = rng.uniform(-0.1, 0.3, (500, dim))
    bends, twists = rng.normal(0, ambient**-0.5, (2, dim, ambient - dim))
    frame = ortho_group.rvs(ambient, random_state=rng)
    x = np.c_[t, 0.002 + t**2 @ bends + (t * t[:, :1] ** 2) @ twists] @ frame
    pca, cubic = (
        manifold.tangent_projector(x, np.zeros(ambient), dim=dim, degree=s, bandwidth=1)
        - frame[:dim].T @ frame[:dim]
        for s in (1, 3)
    )
    assert np.abs(cubic).max() < 1e-8 and np.abs(pca).max() > 1e-3


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_the_descent_ends_where_a_general_optimiser_does(degree):
    x, query = arc(degree)
    start = [np.arctan2(query[0], -query[1]), *np.zeros(degree)]
    best = optimize.minimize(lambda v: 1e4 * literal_loss(x, query, v[0], v[1:]), start)
    found = manifold.tangent_projector(x, query, dim=1, degree=degree, bandwidth=0.4)
    # It stops at a thirtieth of the angle's sampling error, which is under 0.01 here.
    assert found == pytest.approx(projector(best.x[0]), abs=3e-4)


@pytest.mark.parametrize(("degree", "threshold"), [(1, 0.05), (2, 1e-9), (3, 0.02)])
def test_the_grid_through_moments_is_the_literal_loop(degree, threshold):
    x, query = arc(degree)
    angles = np.linspace(0, np.pi, 16, endpoint=False)
    grid = list(
        itertools.product(angles, itertools.product([-0.2, 0, 0.2], repeat=degree))
    )
    losses = np.array([literal_loss(x, query, *candidate) for candidate in grid])
    votes = np.maximum(threshold - (losses - losses.min()), 0)
    average = np.average([projector(angle) for angle, _ in grid], axis=0, weights=votes)
    fit = manifold.grid_search(
        x, query, degree=degree, bandwidth=0.4, step=0.2, limit=0.2, threshold=threshold
    )
    assert (fit.candidates, fit.kept) == (len(grid), np.count_nonzero(votes))
    assert (fit.kept > 1) == (threshold > 1e-6)
    assert fit.average == pytest.approx(average, abs=1e-12)
    angle = np.arctan2(2 * average[0, 1], average[0, 0] - average[1, 1]) / 2
    assert fit.projector == pytest.approx(projector(angle), abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_the_papers_grid_and_the_descent_agree_to_two_steps(seed):
    x, query = arc(seed, 100)
    grid = manifold.grid_search(x, query, degree=2, bandwidth=0.4).projector
    descent = manifold.tangent_projector(x, query, dim=1, degree=2, bandwidth=0.4)
    assert np.linalg.norm(grid - descent, 2) < 2 / 100


@pytest.mark.parametrize("x", [np.zeros((1, 4)), np.ones((9, 4)), np.eye(4)[:2]])
def test_too_few_distinct_points_still_give_a_projector(x):
    found = manifold.tangent_projector(x, np.zeros(4), dim=2, degree=3, bandwidth=5)
    assert found @ found == pytest.approx(found.T) and np.trace(found) == pytest.approx(2)


def test_an_infeasible_grid_is_refused():
    with pytest.raises(ValueError, match="curve in the plane"):
        manifold.grid_search(np.eye(3), np.zeros(3), degree=1, bandwidth=2)
    with pytest.raises(ValueError, match="take a larger step"):
        manifold.grid_search(*arc(0), degree=3, bandwidth=0.4, step=1e-6)
