"""The results stored with the book: whole, small, and what today's code computes."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from iclbook import cli, linear, locations, runs
from iclbook.experiments import catalogue
from iclbook.experiments.catalogue import CATALOGUE, EXPERIMENTS
from iclbook.experiments.phase_diagram import PhaseMap
from iclbook.experiments.stored import StoredResult, same_numbers, same_test_error
from iclbook.runs import executors, store, streams

PIECES = [piece for result in CATALOGUE.values() for piece in result.pieces()]
SPOTS = {
    f"{name}-{place}": result.pieces()[place]
    for name, result in CATALOGUE.items()
    for place in result.spots
}


def stored(piece):
    return store.find(piece, [locations.BOOK_RESULTS]).arrays


def scaled(arrays, factor):
    return {name: factor * array for name, array in arrays.items()}


def test_the_folder_holds_the_catalogue_and_nothing_else_in_under_30_mb():
    paths = [path for path in locations.BOOK_RESULTS.rglob("*") if path.is_file()]
    assert set(paths) == {locations.BOOK_RESULTS / piece.file_name for piece in PIECES}
    assert sum(path.stat().st_size for path in paths) < 30e6
    assert {piece.experiment for piece in SPOTS.values()} == EXPERIMENTS.keys()


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_experiment_describes_its_arrays_and_tells_a_changed_copy(name):
    experiment = EXPERIMENTS[name]
    copies = [stored(piece) for piece in PIECES if piece.experiment == name]
    described = {
        n.partition(".")[0] for key in experiment.arrays for n in key.split(", ")
    }
    assert {n.partition(".")[0] for arrays in copies for n in arrays} == described
    assert experiment.agree(copies[-1], copies[-1])
    assert not experiment.agree(scaled(copies[-1], 1.1), copies[-1])


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_doubling_any_array_is_noticed(name):
    for arrays in (stored(piece) for piece in PIECES if piece.experiment == name):
        assert EXPERIMENTS[name].reproduces(arrays, arrays)
        for key, array in arrays.items():
            is_few_weights = key.startswith("weights.") and array.size <= 16
            if np.any(array[np.isfinite(array)]) and not is_few_weights:
                doubled = arrays | {key: 2 * array}
                assert not EXPERIMENTS[name].reproduces(doubled, arrays), key


def test_small_numbers_are_compared_at_their_own_scale():
    small = {"variance": np.array([1e-9, 2e-9])}
    assert same_numbers(scaled(small, 1 + 1e-5), small)
    assert not same_numbers(scaled(small, 1.01), small)


@pytest.mark.slow
@pytest.mark.parametrize("piece", SPOTS.values(), ids=SPOTS)
def test_a_part_computed_today_is_the_stored_one(piece):
    experiment = EXPERIMENTS[piece.experiment]
    needed = {name: stored(other) for name, other in piece.needs.items()}
    fresh, kept = experiment.spot_check(piece, stored(piece), **needed)
    assert same_numbers(fresh, kept, experiment.rounding)
    changed = scaled(kept, 1 + 5 * experiment.rounding)
    assert not same_numbers(fresh, changed, experiment.rounding)


def test_trained_models_agree_if_their_test_errors_do():
    least, most = (stored(CATALOGUE["whole-context"].pieces()[k]) for k in (1, 7))
    jitter = 1e-3 * np.random.default_rng(0).standard_normal(len(most["targets"]))
    assert same_test_error(most, most)
    assert same_test_error(most, most | {"predictions": most["predictions"] + jitter})
    misses = most["predictions"] - most["targets"]
    for share, agree in [(1e-5, True), (1e-2, False)]:  # every miss grows by this share
        worse = most | {"predictions": most["predictions"] + share * misses}
        assert same_test_error(worse, most) == agree
    assert not same_test_error(most, least)
    assert not same_test_error(most, most | {"targets": most["targets"][::-1]})


def test_the_paper_scale_fit_is_within_8_percent_except_just_past_the_crossover():
    (request,) = CATALOGUE["phase-diagram"].requests
    result = runs.load_or_compute(request)
    assert result.xi.shape == (4, 21, 24) and len(result.xi_influence) == 1024
    cut, early = list(result.kappas).index(0.6), result.taus <= 0.8
    theory = linear.asymptotics(
        tau=result.taus[early], kappa=0.6, gamma=result.gammas[:, None], ridge=1e-5
    ).xi
    xi, se = result.xi[:, cut, early], result.xi_se[:, cut, early]
    outside = np.argwhere(np.abs(xi - theory) > 0.08 * theory + 3 * se)
    # There the finite-size term is larger; the claim fit-bias-is-finite-size measures it.
    assert all(i == 0 and 0.6 <= result.taus[j] <= 0.65 for i, j in outside)


@pytest.mark.slow
def test_reproduce_computes_afresh_and_notices_a_difference(
    tmp_path, monkeypatch, reader_store
):
    request = PhaseMap(d=5, gammas=[0.1], kappas=[0.6, 1], taus=[0.5], pools=4)
    monkeypatch.setitem(CATALOGUE, "tiny", StoredResult("a test", [request]))
    monkeypatch.setattr(locations, "BOOK_RESULTS", tmp_path / "book")

    def reproduce(*options):
        return CliRunner().invoke(
            cli.main, ["reproduce", "tiny", "--jobs", "1", *options]
        )

    assert reproduce("--store", str(tmp_path / "book")).exit_code == 0
    first = reproduce()
    assert "2 of 2 pieces to compute" in first.output and "All 2 pieces" in first.output
    assert "2 of 2 pieces to compute" in reproduce().output

    piece = request.pieces()[0]
    record = store.find(piece, [reader_store])
    record.arrays["xi"] *= 1.01
    store.save(piece, record, tmp_path / "book")
    second = reproduce()
    assert second.exit_code == 1 and f"have none: {piece.file_name}" in second.output
    assert "stream" not in second.output
    assert store.find(piece, [reader_store / "differing"])

    monkeypatch.setattr(streams, "changed", lambda: ["chisquare"])
    error = reproduce().output.partition("Error:")[2]
    assert "stream has changed" in error and f"numpy=={np.__version__}" in error


def test_reproduce_resumes_only_an_unfinished_run_of_the_same_code(
    tmp_path, monkeypatch, reader_store
):
    calls, broken = [], {2}

    def function(k):
        calls.append(k)
        return {"y": np.array(1 // (k not in broken))}

    pieces = [runs.Piece("risk-2", function, {"k": k}, runs.Cost(0, 0)) for k in (1, 2)]
    result = StoredResult("a test", [SimpleNamespace(pieces=lambda: pieces)])
    monkeypatch.setattr(executors, "local_processes", lambda jobs: ThreadPoolExecutor(1))
    monkeypatch.setattr(locations, "BOOK_RESULTS", tmp_path / "book")
    monkeypatch.setattr(locations, "LIBRARY", tmp_path)

    def attempt(message):
        calls.clear()
        with pytest.raises(runs.StoreError, match=message):
            catalogue.reproduce(result, reader_store, 1, None)
        return calls

    assert attempt("ZeroDivision") == [1, 2] and attempt("ZeroDivision") == [2]
    (tmp_path / "edited.py").write_text("# the library has changed")
    assert attempt("ZeroDivision") == [1, 2]
    broken.clear()
    assert attempt("have none") == [2] and attempt("have none") == [1, 2]
    assert not store.find(pieces[0], [reader_store])
