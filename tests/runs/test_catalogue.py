"""The results stored with the book: whole, small, and what today's code computes."""

import numpy as np
import pytest
from click.testing import CliRunner

from iclbook import cli, linear, locations, runs
from iclbook.runs import catalogue, store
from iclbook.runs.catalogue import CATALOGUE, same_numbers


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
