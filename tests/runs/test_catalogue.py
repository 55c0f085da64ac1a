"""The results stored with the book: whole, small, and what today's code computes."""

import numpy as np
import pytest
from click.testing import CliRunner

from iclbook import cli, linear, locations, runs
from iclbook.manifold.environment import Environment
from iclbook.manifold.transformers.workspace import examination, training
from iclbook.manifold.transformers.workspace.recipe import Recipe, Shape
from iclbook.runs import baseline_run, catalogue, store
from iclbook.runs.catalogue import CATALOGUE, same_numbers, same_test_error


def stored(piece):
    return store.find(piece, [locations.BOOK_RESULTS]).arrays


def test_the_folder_holds_the_catalogue_and_nothing_else_in_under_25_mb():
    paths = [path for path in locations.BOOK_RESULTS.rglob("*") if path.is_file()]
    pieces = [piece for result in CATALOGUE.values() for piece in result.pieces()]
    assert set(paths) == {locations.BOOK_RESULTS / piece.file_name for piece in pieces}
    assert all(stored(piece) for piece in pieces)
    assert sum(path.stat().st_size for path in paths) < 25e6


@pytest.mark.parametrize(
    ("result", "index", "cells"),
    [
        ("phase-diagram", 8, [13, 19, 23]),  # the pseudogap, the threshold and beyond it
        ("phase-diagram", 21, [2, 5]),
        ("phase-diagram", 83, [0, 7]),
        ("crossover-bias", 0, [0, 1]),
        ("crossover-bias", 1, [0]),
    ],
)
def test_cells_recomputed_from_their_seeds_are_the_stored_ones(result, index, cells):
    piece = CATALOGUE[result].pieces()[index]
    sizes = [piece.parameters["n"][cell] for cell in cells]
    fresh = piece.function(**piece.parameters | {"n": sizes})
    kept = {name: array[..., cells] for name, array in stored(piece).items()}
    assert same_numbers(fresh, kept)
    assert not same_numbers(fresh, kept | {"xi": 1.001 * kept["xi"]})


def first_prompts(piece, count):
    return {name: array[:count] for name, array in stored(piece).items()}


@pytest.mark.parametrize(
    ("result", "index"),
    [
        *(("rates", 7 * curve + curve % 4) for curve in range(8)),
        ("rates", -1),
        ("growth", -1),
    ],
)
def test_the_first_prompts_of_a_risk_curve_are_the_stored_ones(result, index):
    piece = CATALOGUE[result].pieces()[index]
    fresh, kept = (
        piece.function(**piece.parameters | {"prompts": 5}),
        first_prompts(piece, 5),
    )
    assert same_numbers(fresh, kept)
    assert not same_numbers(fresh, kept | {"error": 1.01 * kept["error"]})


@pytest.mark.parametrize("index", [0, 2, 5, 7])
def test_the_first_pools_of_a_finite_size_are_the_stored_ones(index):
    piece = CATALOGUE["finite-size"].pieces()[index]
    fresh = piece.function(**piece.parameters | {"pools": 2})
    assert same_numbers(fresh, first_prompts(piece, 2))


def test_the_first_attention_layers_are_the_stored_ones():
    piece = CATALOGUE["attention"].pieces()[
        -2
    ]  # far from the threshold, training converges
    fresh, kept = piece.function(**piece.parameters | {"pools": 2}), stored(piece)
    assert fresh["errors"] == pytest.approx(kept["errors"][:, :2], rel=1e-3)
    assert catalogue.same_typical_errors(kept, kept)
    assert not catalogue.same_typical_errors(kept, {"errors": 1.01 * kept["errors"]})


def test_a_stratum_of_the_adaptation_is_the_stored_one():
    piece = CATALOGUE["adaptation"].pieces()[3]
    fresh = piece.function(**piece.parameters, only=slice(1))
    assert same_numbers(fresh, first_prompts(piece, 1))


@pytest.mark.parametrize("index", range(5))
def test_the_stored_settings_give_the_stored_baselines(index):
    piece = CATALOGUE["baselines"].pieces()[index]
    settings = {
        name.removeprefix("settings."): array
        for name, array in stored(piece).items()
        if name.startswith("settings.")
    }
    world = Environment(**piece.parameters["environment"])
    fresh = baseline_run.examine(world, piece.parameters["neighbours"], settings, 8)
    assert same_numbers(fresh, {name: stored(piece)[name][:8] for name in fresh})


@pytest.mark.parametrize(
    ("result", "index"),
    [
        ("workspace", 0),
        ("workspace", 3),
        ("ablations", 1),
        ("ablations", 9),
        ("ablations", 19),
    ],
)
def test_a_stored_training_begins_as_it_does_today(result, index):
    piece = CATALOGUE[result].pieces()[index]
    given, kept = piece.parameters, stored(piece)
    world, recipe = Environment(**given["environment"]), Recipe(**given["recipe"])
    run = training.Training(world, Shape(**given["shape"]), recipe)
    for _ in range(4):
        run.update()
    # Waves of frequency up to 2²⁴ are rounded differently by another processor.
    assert run.state()["losses"] == pytest.approx(kept["losses"][:4], rel=5e-3)
    if not given["probe"]:
        training.load_weights(run.model, kept)
        fresh = examination.examine(run.model, world, "test", 8, recipe.neighbours)
        assert fresh["predictions"] == pytest.approx(kept["predictions"][:8], abs=1e-4)


def test_trained_models_agree_if_their_test_errors_do():
    least, *_, most = map(stored, CATALOGUE["workspace"].pieces())
    jitter = 1e-3 * np.random.default_rng(0).standard_normal(len(most["targets"]))
    assert same_test_error(most, most)
    assert same_test_error(most, most | {"predictions": most["predictions"] + jitter})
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


def test_reproduce_computes_afresh_and_notices_a_difference(
    tmp_path, monkeypatch, reader_store
):
    request = runs.PhaseMap(d=5, gammas=[0.1], kappas=[0.6, 1], taus=[0.5], pools=4)
    monkeypatch.setitem(CATALOGUE, "tiny", catalogue.StoredResult("a test", [request]))
    monkeypatch.setattr(locations, "BOOK_RESULTS", tmp_path / "book")

    def reproduce(*options):
        return CliRunner().invoke(
            cli.main, ["reproduce", "tiny", "--jobs", "1", *options]
        )

    assert reproduce("--store", str(tmp_path / "book")).exit_code == 0
    first = reproduce()
    assert "2 of 2 pieces to compute" in first.output and "All 2 pieces" in first.output

    piece = request.pieces()[0]
    record = store.find(piece, [reader_store])
    record.arrays["xi"] *= 1.01
    store.save(piece, record, tmp_path / "book")
    second = reproduce()
    assert second.exit_code == 1 and f"have none: {piece.file_name}" in second.output
