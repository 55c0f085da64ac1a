"""The trained transformer as an estimator: sensible, or honest about not being so."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import check_estimator

from iclbook.manifold import ExtrapolationWarning, InContextRegressor

pytestmark = pytest.mark.filterwarnings("error")
STEPS = np.arange(50.0)
WAVE = np.sin(STEPS / 4)


def answer(x, y, queries):
    x = np.reshape(x, (len(y), -1))
    model = InContextRegressor().fit(x, y)
    return model.predict(np.reshape(queries, (-1, x.shape[1])), return_std=True)


def assert_sensible(x, y, queries, truth, within):
    values, std = answer(x, y, queries)
    assert values == pytest.approx(truth, abs=within)
    assert np.all(np.abs(values - truth) <= 3 * std)


def surface(seed, n, sigma=0.1):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(n + 30, 2))
    f = np.sin(5 * x[:, 0]) * np.cos(3 * x[:, 1])
    return x[:n], f[:n] + sigma * rng.normal(size=n), x[n:], f[n:]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::iclbook.manifold.ExtrapolationWarning")
def test_it_passes_scikit_learns_checks():
    results = check_estimator(InContextRegressor(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.slow
def test_it_needs_no_pytorch():
    program = (
        "import sys; from iclbook import manifold;"
        "manifold.InContextRegressor().fit([[0], [1], [2]], [0, 1, 2]).predict([[1]]);"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_neither_the_order_of_the_rows_nor_the_other_queries_change_a_digit():
    x, y, queries, _ = surface(0, 400)
    x, queries = x.round(1) * [1, 0] + x.round(2) * [0, 1], queries.round(1)  # many ties
    expected = np.array(answer(x, y, queries))
    order = np.random.default_rng(0).permutation(400)
    assert np.array_equal(answer(x[order], y[order], queries), expected)
    assert np.array_equal(answer(x, y, queries[[7, 3]]), expected[:, [7, 3]])


@pytest.mark.parametrize("size", [1e-150, 1e150])
def test_rotations_shifts_and_units_change_nothing(size):
    x, y, queries, _ = surface(1, 300)
    turn = size * np.linalg.qr(np.random.default_rng(0).normal(size=(40, 2))).Q.T
    values, std = answer((x + 1e4) @ turn, size * (5 - y), (queries + 1e4) @ turn)
    expected = np.array(answer(x, y, queries))
    assert np.array([5 - values / size, std / size]) == pytest.approx(expected, abs=1e-3)


def test_its_tokens_hold_every_row_once_in_the_users_units():
    x, y, queries, _ = surface(0, 2000)
    model = InContextRegressor().fit(7 * x + 3, 5 * y - 1)
    inputs, labels, counts = model.tokens(7 * queries[:1] + 3)
    assert counts.sum() == 2000 and len(counts) < 200
    assert counts @ inputs / 2000 == pytest.approx(7 * x.mean(axis=0) + 3)
    assert counts @ labels / 2000 == pytest.approx(5 * y.mean() - 1)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[0]], [0], "1 sample"),
        ([[0], [np.nan]], [0, 1], "NaN"),
        ([[0], [1]], np.ma.masked_equal([0, 1], 1), "y must have no masked entries"),
        (
            np.arange(2).astype("datetime64[D]")[:, None],
            [0, 1],
            "X must be a real number",
        ),
    ],
)
def test_bad_examples_are_refused(x, y, message):
    with pytest.raises(ValueError, match=message):
        InContextRegressor().fit(x, y)


def test_columns_out_of_order_and_weights_of_another_kind_are_refused():
    x, y, *_ = surface(0, 20)
    with pytest.raises(ValueError, match="same order"):
        InContextRegressor().fit(pd.DataFrame(x), y).predict(pd.DataFrame(x)[[1, 0]])
    with pytest.raises(ValueError, match="trained must be the arrays"):
        InContextRegressor(trained={"losses": y}).fit(x, y).predict(x)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "sigma"), [(40, 0.1), (300, 0), (300, 0.5), (3000, 0.1)])
def test_the_95_percent_intervals_cover_the_truth_and_are_not_idly_wide(n, sigma):
    misses, widths = [], []
    for x, y, queries, truth in (surface(seed, n, sigma) for seed in range(8)):
        values, std = answer(x, y, queries)
        misses.append(values - truth)
        widths.append(std)
    assert np.mean(np.abs(misses) < 1.96 * np.array(widths)) >= 0.88
    assert np.mean(np.square(widths)) < 4 * np.mean(np.square(misses))


@pytest.mark.slow
@pytest.mark.parametrize("columns", [10, 40, 200])
def test_in_many_dimensions_the_bars_stay_honest(columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1060, columns))
    f = x @ rng.normal(size=columns) / columns**0.5
    values, std = answer(x[60:], f[60:] + 0.1 * rng.normal(size=1000), x[:60])
    assert np.mean(np.abs(values - f[:60]) < 1.96 * std) >= 0.88


@pytest.mark.parametrize("repeats", [3, 40])
@pytest.mark.parametrize("jitter", [0, 1e-9, 1e-3, 3e-2])
def test_repeats_at_a_few_settings_are_bridged(repeats, jitter):
    rng = np.random.default_rng(1)
    x = np.repeat([0.0, 1, 2], repeats) + jitter * rng.normal(size=3 * repeats)
    queries = [0.2, 0.5, 1.7]
    # The widest clumps are no longer points, and a query between them is in a gap.
    with warnings.catch_warnings(action="ignore" if jitter > 0.01 else "error"):
        assert_sensible(x, x + 0.1 * rng.normal(size=len(x)), queries, queries, 0.3)


@pytest.mark.parametrize("sigma", [0, 1])
def test_few_levels_keep_their_own_means(sigma):
    x = np.repeat([0.0, 1, 2, 3], 100)
    y = 10 * (x % 2) + sigma * np.random.default_rng(0).normal(size=400)
    assert_sensible(x, y, [0, 1, 2, 3], [0, 10, 0, 10], 0.3)


def test_rows_that_were_saved_twice_count_once():
    x, y, queries, _ = surface(0, 200)
    twice = answer(np.r_[x, x], np.r_[y, y], queries)
    assert np.array_equal(twice, answer(x, y, queries))


@pytest.mark.parametrize("outlier", [1, 100, 1e12])
def test_an_outlier_does_not_reach_a_far_query(outlier):
    y = np.where(STEPS == 45, outlier, WAVE)
    assert_sensible(STEPS, y, 6.5, np.sin(6.5 / 4), 0.02)


def test_a_crowd_of_outliers_does_not_reach_a_far_query():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 150)
    y = np.sin(x) + 0.05 * rng.normal(size=150)
    y[rng.choice(np.flatnonzero(x > 6), 25, replace=False)] = -9999
    assert_sensible(x, y, 1, np.sin(1), 0.15)


@pytest.mark.parametrize("n", [15, 50])
def test_a_stray_row_does_not_blur_the_others(n):
    assert_sensible(np.r_[STEPS[:n], 1e9], np.r_[WAVE[:n], 0], 6.5, np.sin(6.5 / 4), 0.05)


def test_skewed_designs_are_followed_across_their_decades():
    rng = np.random.default_rng(0)
    x, queries = rng.lognormal(0, 2, 300), np.array([0.1, 1, 10, 50])
    assert_sensible(
        x, np.log(x) + 0.1 * rng.normal(size=300), queries, np.log(queries), 0.3
    )
    dose, queries = np.repeat(10.0 ** np.arange(-3, 4), 3), np.array([0.01, 5, 50])
    y = dose / (1 + dose) + 0.03 * rng.normal(size=21)
    assert_sensible(dose, y, queries, queries / (1 + queries), 0.2)


def test_a_thin_direction_is_kept_if_the_labels_need_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2)) * [1, 0.01]
    assert_sensible(x, 100 * x[:, 1] + 0.1 * rng.normal(size=300), [0, 0.01], 1, 0.1)


def test_rare_events_are_averaged():
    rng = np.random.default_rng(0)
    x, happened = rng.uniform(size=500), rng.uniform(size=500) < 0.04
    assert answer(x, happened, x[happened])[0].max() < 0.2


@pytest.mark.parametrize("n", [50, 2000])
@pytest.mark.parametrize("task", [np.negative, np.exp, np.sin])
def test_the_bars_hold_at_the_edges_of_noiseless_data(n, task):
    x = np.linspace(0, 1, n)
    queries = np.r_[x[:3], (x[-4:-1] + x[-3:]) / 2]
    assert_sensible(x, task(x), queries, task(queries), 1 / n)


def test_just_past_the_edge_the_trend_goes_on():
    assert_sensible(STEPS, STEPS, [49, 52], [49, 52], 1)


@pytest.mark.parametrize(
    ("x", "task", "query"),
    [
        (STEPS, lambda x: np.sin(x / 4), -20),
        (STEPS, lambda x: x, 70),
        (STEPS, lambda x: x, 1e5),
        (np.r_[STEPS, -1e9], lambda x: np.maximum(x, 0), 100),
        (STEPS, np.cos, 1e300),
        (np.r_[np.linspace(0, 1, 60), np.linspace(5, 6, 60)], np.sin, 3),
        (np.c_[STEPS, np.full(50, 3)], lambda x: x[..., 1] + x[..., 0], [6.5, 300]),
        (
            np.c_[np.arange(400) % 4, np.arange(400) / 400],
            lambda x: x @ [10, 1],
            [1.3, 0.5],
        ),
    ],
)
def test_a_far_query_gets_a_warning_and_a_bar_that_holds_the_truth(x, task, query):
    with pytest.warns(ExtrapolationWarning, match="1 of 1 queries"):
        (value,), (std,) = answer(x, task(x), query)
    assert abs(value - task(np.array(query))) < 1.96 * std
    assert abs(value - np.median(task(x))) < 3 * np.ptp(task(x))


@pytest.mark.slow
@settings(max_examples=100)
@given(st.integers(0, 10**6), st.sampled_from([2, 3, 5, 9, 30, 80]), st.integers(1, 3))
def test_no_design_gives_a_wild_number(seed, n, columns):
    rng = np.random.default_rng(seed)
    clumps = rng.lognormal(0, rng.uniform(0, 2), (rng.integers(1, 9), columns))
    jitter = rng.choice([0, 1e-6, 1e-2, 0.3], columns) * rng.normal(size=(n, columns))
    x = rng.choice(clumps, n) + jitter
    y = np.sin(x.sum(axis=1)) + rng.choice([0, 0.1]) * rng.normal(size=n)
    queries = rng.uniform(x.min(axis=0) - 0.2, x.max(axis=0) + 0.2, (8, columns))
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        values, std = answer(x, y, queries)
    assert np.isfinite([values, std]).all()
    assert np.all(np.abs(values - np.median(y)) <= 3 * np.ptp(y) + 1e-9)
