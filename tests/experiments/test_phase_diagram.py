import dataclasses

import numpy as np
import pytest

from iclbook import linear, runs
from iclbook.experiments.phase_diagram import PhaseMap
from iclbook.runs import executors

SETTINGS = {
    "d": 12,
    "gammas": [0.1, 0.0],
    "kappas": [0.5, 1.0, 1.5, 2.0],
    "taus": [0.3, 0.8, 2.0],
    "sigma": 0.2,
    "ridge": 1e-4,
    "pools": 80,
    "trace_pools": 3,
}
REQUEST = PhaseMap(**SETTINGS)


@pytest.mark.slow
def test_a_map_holds_the_right_simulation_in_each_place(reader_store, monkeypatch):
    result = runs.load_or_compute(REQUEST, jobs=2)
    assert result.xi.shape == result.xi_se.shape == (2, 4, 3)
    assert result.xi_influence.shape == (80, 2, 4, 3)
    assert result.xi_trace.shape == (3, 2, 4, 3)
    assert result.gammas == pytest.approx([1.04 * 12 / 125, 0])
    for i, j in [(0, 0), (0, 3), (1, 1)]:
        point = {"kappa": SETTINGS["kappas"][j], "gamma": SETTINGS["gammas"][i]}
        other = linear.simulate(d=12, tau=0.3, sigma=0.2, ridge=1e-4, pools=80, **point)
        se = np.hypot(other.xi_se, result.xi_se[i, j, 0])
        assert abs(other.xi - result.xi[i, j, 0]) < 3 * se

    # A file's errors can be had from its arrays, and this process gives a worker's bits.
    piece = REQUEST.pieces()[0]
    record = runs.read(reader_store / piece.file_name)
    se = record.arrays["xi_influence"].std(axis=0, ddof=1) / np.sqrt(80)
    assert se == pytest.approx(result.xi_se[0, 0], rel=1e-6)
    assert record.parameters.items() >= {"k": 6, "n": [43, 115, 288], "seed": 0}.items()
    np.testing.assert_equal(piece(), record.arrays)

    monkeypatch.delattr(executors, "local_processes")  # computing anything would now fail
    respelled = dataclasses.replace(REQUEST, d=12.0, kappas=[2.01, 0.5], gammas=[0.1])
    np.testing.assert_array_equal(
        runs.load_or_compute(respelled).xi, result.xi[:1, [3, 0]]
    )


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"ridge": 2e-4},
        {"sigma": 0.21},
        {"pools": 81},
        {"realizations": 2},
        {"d": 13},
    ],
)
def test_any_other_value_is_another_result(change):
    names = [
        {p.file_name for p in r.pieces()}
        for r in (REQUEST, dataclasses.replace(REQUEST, **change))
    ]
    assert not names[0] & names[1]


@pytest.mark.parametrize(
    "change", [{"kappas": []}, {"taus": 0.5}, {"pools": 0}, {"d": -1}]
)
def test_a_bad_request_is_named_at_once(change):
    with pytest.raises(ValueError, match=f"^{next(iter(change))} must"):
        PhaseMap(**SETTINGS | change)
