import numpy as np
import pytest

from iclbook import runs
from iclbook.experiments import attention, finite_size, interpolation
from iclbook.experiments.catalogue import CATALOGUE
from iclbook.experiments.datasets import open_dataset


@pytest.mark.slow
@pytest.mark.parametrize("name", CATALOGUE)
def test_every_stored_result_opens_with_named_axes(name, reader_store):
    for request in CATALOGUE[name].requests:
        dataset = open_dataset(request)
        results = [key for key in dataset if not key.startswith("weights.")]
        assert results and not [
            d for key in results for d in dataset[key].dims if "_axis_" in d
        ]
    assert not reader_store.exists()


def test_labels_find_the_numbers_that_positions_do():
    result = runs.load_or_compute(CATALOGUE["phase-diagram"].requests[0])
    spot = open_dataset("phase-diagram").sel(gamma=0.1, kappa=0.6, tau=0.5)
    assert (spot.xi, spot.xi_se) == (result.xi[3, 8, 9], result.xi_se[3, 8, 9])

    scan = finite_size.PeakScan()
    peak = open_dataset(scan).swap_dims(piece="d").errors.sel(d=18, offset=0)
    np.testing.assert_equal(
        peak.values, runs.load_or_compute(scan)[2].arrays["errors"][:, 8]
    )

    exact = open_dataset(interpolation.threshold_scan(8)).losses.sel(
        layer="least squares"
    )
    assert exact.sel(n=72).max() < attention.EXACT < exact.sel(n=73).min()


@pytest.mark.slow
def test_a_grid_is_labelled_by_its_arguments():
    grid = runs.Grid(
        lambda a, b: {"a": a * sum(b), "both": [a, b[0]]}, a=[1, 2], b=[[3], [4, 5]]
    )
    cell = open_dataset(grid, jobs=1).sel(a=2, b="[4, 5]")
    assert cell.a_result == 18 and cell.both.values.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("name", "message"), [("phase", "no stored"), ("finite-size", "each of")]
)
def test_a_name_that_is_not_one_result_is_explained(name, message):
    with pytest.raises(ValueError, match=message):
        open_dataset(name)
