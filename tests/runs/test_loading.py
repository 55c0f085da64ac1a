import contextlib
import json
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from iclbook import locations, runs
from iclbook.runs import executors, loading, store

SOURCE = """
import os, time
import numpy as np
from iclbook import runs

def solve(seed):
    if seed == 7 and os.path.exists(hold := os.environ["ICLBOOK_STORE"] + ".hold"):
        with open(hold, "a") as file:
            print(os.getpid(), file=file)
        while os.path.exists(hold):
            time.sleep(0.01)
    a = np.random.default_rng(seed).normal(size=(300, 300))  # large enough for threads
    return {"x": np.linalg.solve(a, a[0])}

REQUEST = [runs.Piece("solve-1", solve, {"seed": k}, runs.Cost(0, 0)) for k in range(8)]
"""
SCRIPT = SOURCE + "runs.load_or_compute(REQUEST, jobs=1)"
exec(SOURCE, DEFINED := {"__name__": "__main__"})
REQUEST = DEFINED["REQUEST"]
CLUSTER = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr(executors, "local_processes", ThreadPoolExecutor)


@pytest.fixture
def hold(reader_store):
    """While this file exists, the last piece waits, and writes its worker's number in it."""
    (path := reader_store.with_suffix(".hold")).touch()
    yield path
    path.unlink(missing_ok=True)


def assert_right(result):
    np.testing.assert_array_equal(result.x, [DEFINED["solve"](k)["x"] for k in range(8)])


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.npz")}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.slow
def test_results_go_to_the_readers_folder_and_are_found_there(reader_store, monkeypatch):
    book = files(locations.BOOK_RESULTS)
    assert_right(runs.load_or_compute(REQUEST, jobs=2))
    assert len(files(reader_store)) == 8 and files(locations.BOOK_RESULTS) == book
    monkeypatch.delattr(executors, "local_processes")  # computing anything would now fail
    assert_right(runs.load_or_compute(REQUEST))


def test_a_file_opens_with_numpy_alone_and_describes_itself(
    in_this_process, reader_store
):
    record = runs.load_or_compute(REQUEST[5])
    (path,) = files(reader_store)
    with np.load(path, allow_pickle=False) as archive:
        metadata = json.loads(archive["metadata.json"])
        np.testing.assert_array_equal(archive["x"], record.arrays["x"])
    assert metadata["format_version"] == 1 and metadata["parameters"] == {"seed": 5}
    assert metadata["provenance"]["numpy"] == np.__version__


def test_damaged_files_are_named_and_recomputed(in_this_process, reader_store, caplog):
    runs.load_or_compute(REQUEST)
    (empty, _), (cut, whole), (flipped, content), (swapped, _), *_ = files(
        reader_store
    ).items()
    empty.write_bytes(b"")
    cut.write_bytes(whole[:-40])
    flipped.write_bytes(content[:700] + bytes([content[700] ^ 1]) + content[701:])
    swapped.write_bytes(whole)
    assert_right(runs.load_or_compute(REQUEST))
    for path in (empty, cut, flipped, swapped):
        assert f"{path} is damaged" in caplog.text
    caplog.clear()
    runs.load_or_compute(REQUEST)
    assert "damaged" not in caplog.text


def test_a_newer_format_is_left_alone(reader_store):
    path = reader_store / REQUEST[0].file_name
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
def test_resumes_after_being_killed(in_this_process, hold, reader_store):
    process = psutil.Popen([sys.executable, "-c", SCRIPT])
    wait_until(lambda: files(reader_store))
    for member in [process, *process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
    hold.unlink()
    finished = files(reader_store)
    assert 0 < len(finished) < 8
    assert_right(runs.load_or_compute(REQUEST))
    assert files(reader_store).items() >= finished.items()


@pytest.mark.slow
def test_resumes_after_a_write_runs_out_of_room(in_this_process, reader_store):
    resource = pytest.importorskip(
        "resource", reason="Windows cannot limit a file's size"
    )
    runs.load_or_compute(REQUEST[:4])
    finished = files(reader_store)
    full = subprocess.run(
        [sys.executable, "-B", "-c", SCRIPT],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert "run the same command to resume" in full.stderr
    assert {path for path in reader_store.rglob("*") if path.is_file()} == set(finished)
    assert_right(runs.load_or_compute(REQUEST))


@pytest.mark.slow
def test_two_runs_at_once_leave_a_sound_store(reader_store, caplog, monkeypatch):
    processes = [subprocess.Popen([sys.executable, "-c", SCRIPT]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    monkeypatch.delattr(executors, "local_processes")
    assert_right(runs.load_or_compute(REQUEST))
    assert not caplog.text


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_numbers(hold, reader_store):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **CLUSTER) as cluster,
        ThreadPoolExecutor(1) as background,
    ):
        running = background.submit(
            runs.load_or_compute, REQUEST, scheduler=cluster.scheduler_address
        )
        wait_until(lambda: hold.read_text() and files(reader_store))
        psutil.Process(int(hold.read_text().split()[0])).kill()
        hold.unlink()
        assert_right(running.result(timeout=240))


@pytest.mark.slow
def test_a_scheduler_with_no_workers_is_explained(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(executors, "WAIT_SECONDS", 0.2)
    with (
        distributed.LocalCluster(n_workers=0, **CLUSTER) as cluster,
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


def test_an_array_is_an_attribute_even_if_a_list_has_a_method_of_that_name(
    in_this_process,
):
    def function(index):
        return {"count": np.array(2 * index)}

    pieces = [
        runs.Piece("twice-1", function, {"index": k}, runs.Cost(0, 0)) for k in (1, 2)
    ]
    records = runs.load_or_compute(pieces)
    assert (records.index.tolist(), records.count.tolist()) == ([1, 2], [2, 4])
