import contextlib
import dataclasses
import json
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from iclbook import linear, locations, runs
from iclbook.experiments.phase_diagram import PhaseMap
from iclbook.runs import executors, loading, store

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
SCRIPT = (
    "from iclbook import runs; from iclbook.experiments.phase_diagram import PhaseMap\n"
    f"runs.load_or_compute(PhaseMap(**{SETTINGS}), jobs=1)"
)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return runs.load_or_compute(REQUEST, store=tmp_path_factory.mktemp("serial"), jobs=1)


def assert_identical(result, expected):
    for name in ("xi", "xi_influence", "xi_trace"):
        np.testing.assert_array_equal(getattr(result, name), getattr(expected, name))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.npz")}


def wait_for_a_piece(folder):
    deadline = time.monotonic() + 120
    while not list(folder.rglob("*.npz")):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.slow
def test_a_map_holds_the_right_simulation_in_each_place(expected):
    assert expected.xi.shape == expected.xi_se.shape == (2, 4, 3)
    assert expected.xi_influence.shape == (80, 2, 4, 3)
    assert expected.xi_trace.shape == (3, 2, 4, 3)
    assert expected.gammas == pytest.approx([1.04 * 12 / 125, 0])
    for i, j in [(0, 0), (0, 3), (1, 1)]:
        point = {"kappa": SETTINGS["kappas"][j], "gamma": SETTINGS["gammas"][i]}
        other = linear.simulate(d=12, tau=0.3, sigma=0.2, ridge=1e-4, pools=80, **point)
        se = np.hypot(other.xi_se, expected.xi_se[i, j, 0])
        assert abs(other.xi - expected.xi[i, j, 0]) < 3 * se


@pytest.mark.slow
def test_results_go_to_the_readers_folder_and_are_found_by_resolved_parameters(
    expected, reader_store, monkeypatch
):
    book = files(locations.BOOK_RESULTS)
    assert_identical(runs.load_or_compute(REQUEST, jobs=3), expected)
    assert len(files(reader_store)) == 8 and files(locations.BOOK_RESULTS) == book

    monkeypatch.delattr(executors, "local_processes")  # computing anything would now fail
    respelled = dataclasses.replace(REQUEST, d=12.0, kappas=[2.01, 0.5], gammas=[0.1])
    np.testing.assert_array_equal(
        runs.load_or_compute(respelled).xi, expected.xi[:1, [3, 0]]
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


@pytest.mark.slow
def test_a_file_opens_with_numpy_alone_and_describes_itself(expected, reader_store):
    runs.load_or_compute(dataclasses.replace(REQUEST, kappas=[0.5], gammas=[0.1]))
    (path,) = files(reader_store)
    with np.load(path, allow_pickle=False) as archive:
        metadata = json.loads(archive["metadata.json"])
        se = archive["xi_influence"].std(axis=0, ddof=1) / np.sqrt(80)
    assert se == pytest.approx(expected.xi_se[0, 0], rel=1e-6)
    assert metadata["format_version"] == 1
    assert (
        metadata["parameters"].items() >= {"k": 6, "n": [43, 115, 288], "seed": 0}.items()
    )
    assert metadata["provenance"]["numpy"] == np.__version__


@pytest.mark.slow
def test_damaged_files_are_named_and_recomputed(expected, reader_store, caplog):
    runs.load_or_compute(REQUEST)
    (empty, _), (cut, whole), (flipped, content), (swapped, _), *_ = files(
        reader_store
    ).items()
    empty.write_bytes(b"")
    cut.write_bytes(whole[:-40])
    flipped.write_bytes(content[:700] + bytes([content[700] ^ 1]) + content[701:])
    swapped.write_bytes(whole)
    assert_identical(runs.load_or_compute(REQUEST), expected)
    for path in (empty, cut, flipped, swapped):
        assert f"{path} is damaged" in caplog.text
    caplog.clear()
    runs.load_or_compute(REQUEST)
    assert "damaged" not in caplog.text


def test_a_newer_format_is_left_alone(reader_store):
    path = reader_store / REQUEST.pieces()[0].file_name
    path.parent.mkdir(parents=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "metadata.json", json.dumps({"format_version": store.FORMAT_VERSION + 1})
        )
    before = files(reader_store)
    with pytest.raises(runs.StoreError, match="update iclbook"):
        runs.load_or_compute(REQUEST)
    assert files(reader_store) == before


@pytest.mark.slow
def test_resumes_after_being_killed(expected, reader_store):
    process = psutil.Popen([sys.executable, "-c", SCRIPT])
    wait_for_a_piece(reader_store)
    for member in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
    finished = files(reader_store)
    assert 0 < len(finished) < 8
    assert_identical(runs.load_or_compute(REQUEST), expected)
    assert files(reader_store).items() >= finished.items()


@pytest.mark.slow
def test_resumes_after_a_write_runs_out_of_room(expected, reader_store):
    resource = pytest.importorskip(
        "resource", reason="Windows cannot limit a file's size"
    )
    runs.load_or_compute(dataclasses.replace(REQUEST, gammas=[0.1]))
    finished = files(reader_store)
    full = subprocess.run(
        [sys.executable, "-B", "-c", SCRIPT],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert "run the same command to resume" in full.stderr
    assert {path for path in reader_store.rglob("*") if path.is_file()} == set(finished)
    assert_identical(runs.load_or_compute(REQUEST), expected)


@pytest.mark.slow
def test_two_runs_at_once_leave_a_sound_store(
    expected, reader_store, caplog, monkeypatch
):
    processes = [subprocess.Popen([sys.executable, "-c", SCRIPT]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    monkeypatch.delattr(executors, "local_processes")
    assert_identical(runs.load_or_compute(REQUEST), expected)
    assert not caplog.text


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_numbers(expected, reader_store):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        ThreadPoolExecutor(1) as background,
    ):
        running = background.submit(
            runs.load_or_compute, REQUEST, scheduler=cluster.scheduler_address
        )
        wait_for_a_piece(reader_store)
        victim = next(iter(cluster.workers.values())).pid
        psutil.Process(victim).kill()
        assert len(files(reader_store)) < 8
        assert_identical(running.result(timeout=240), expected)


@pytest.mark.slow
def test_a_scheduler_with_no_workers_is_explained(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(executors, "WAIT_SECONDS", 0.2)
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        distributed.LocalCluster(n_workers=0, **options) as cluster,
        pytest.raises(runs.StoreError, match="no worker joined"),
    ):
        runs.load_or_compute(REQUEST, scheduler=cluster.scheduler_address)


def test_a_worker_that_cannot_see_the_store_trains_without_checkpoints(tmp_path):
    def train(resume, keep):
        keep({"step": np.ones(1)})
        return {"y": np.ones(1)}

    piece = runs.Piece("toy-1", train, {}, runs.Cost(0, 0), resumable=True)
    assert loading._work(piece, {}, tmp_path / "elsewhere/checkpoints").arrays["y"] == 1
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_or_a_bad_address_is_explained(monkeypatch):
    pytest.importorskip("distributed")
    with pytest.raises(runs.StoreError, match="no Dask scheduler answers at nonsense://"):
        runs.load_or_compute(REQUEST, scheduler="nonsense://127.0.0.1")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(runs.StoreError, match=r"\[cluster\]"):
        runs.load_or_compute(REQUEST, scheduler="tcp://127.0.0.1")


@pytest.mark.parametrize(
    "change", [{"kappas": []}, {"taus": 0.5}, {"pools": 0}, {"d": -1}]
)
def test_a_bad_request_is_named_at_once(change):
    with pytest.raises(ValueError, match=f"^{next(iter(change))} must"):
        PhaseMap(**SETTINGS | change)
