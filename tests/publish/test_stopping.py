"""Runs that are killed, interrupted or doubled, as real processes."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from iclbook.publish import cache
from iclbook.publish.chapters import read_chapters

pytestmark = pytest.mark.slow
# Each job would last for an hour, so this only has to tell "soon" from "never".
PATIENCE = 20

LARGE_RESULTS = """
import os, pathlib, time, numpy as np
from iclbook import runs
def large(k):
    pathlib.Path(f"started-{k}").touch()
    time.sleep(3600 if k else 1)
    return {"y": np.ones(10**7)}
runs.load_or_compute(runs.Grid(large, k=[0, 1]), jobs=2)
"""
COMMAND = """
import pathlib, sys
from iclbook import cli, locations
locations.BOOK_ROOT = pathlib.Path.cwd()
locations.LIBRARY = locations.BOOK_ROOT / "lib"
cli.main(sys.argv[1:])
"""
HEAVY_PLAN = """
```{code-cell} ipython3
:tags: [plan]

from iclbook import runs
def forever(k):
    import pathlib, time
    pathlib.Path("started-0").touch()
    time.sleep(3600)
request = runs.Grid(forever, k=[1, 2])
```
"""


@pytest.fixture
def start():
    """In a group of its own, as a shell starts a command."""
    started = []

    def popen(folder, code, *words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", code, *words]
        started.append(psutil.Popen(command, cwd=folder, start_new_session=True, **pipes))
        return started[-1]

    yield popen
    for process in filter(alive, started):
        for member in [*process.children(recursive=True), process]:
            member.kill()


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(os.name != "posix", reason="only there do workers watch their parent")
def test_workers_end_with_a_killed_parent(start, tmp_path):
    parent = start(tmp_path, LARGE_RESULTS)
    wait_until(lambda: len(list(tmp_path.glob("started-*"))) == 2, 120)
    family = parent.children(recursive=True)
    parent.kill()
    assert len(family) >= 2
    wait_until(lambda: not any(map(alive, family)), PATIENCE)


@pytest.mark.skipif(os.name != "posix", reason="Ctrl-C is sent as a POSIX signal")
@pytest.mark.parametrize("during", ["build", "run", "heavy run", "typesetting"])
def test_ctrl_c_ends_everything_with_one_line(start, book, during):
    mark, code = book.root / "started-0", COMMAND
    stall = f"open({str(mark)!r}, 'w').close() or __import__('time').sleep(3600)"
    if during == "typesetting":
        cache.fill(book.root, read_chapters(book.root), 1)
        code = (
            f"import sphinx.application as s\ns.Sphinx.build = lambda *_: {stall}{code}"
        )
    elif during == "heavy run":
        book.append("chapters/landau/first.md", HEAVY_PLAN)
    else:
        for name in ("first", "second"):
            book.edit(
                f"chapters/landau/{name}.md",
                "seed = 0",
                f"seed = 0\n```\n```{{code-cell}}\n{stall}",
            )
    words = ["run", "landau/first", "--out", "out"] if "run" in during else ["build"]
    process = start(book.root, code, *words, "--jobs", "2")
    wait_until(mark.exists, 120)
    family = process.children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    _, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (130, "Interrupted. Finished work is kept.\n")
    wait_until(lambda: not any(map(alive, family)), PATIENCE)


@pytest.mark.skipif(os.name != "posix", reason="SIGTERM is a POSIX signal")
def test_sigterm_keeps_a_sweeps_finished_runs(start, book):
    mark = book.root / "started"
    stall = f"open({str(mark)!r}, 'w').close() or __import__('time').sleep(3600)"
    book.edit("chapters/landau/first.md", "6 * 7", f"6 * 7 if seed == 1 else {stall}")
    words = ["run", "landau/first", "-p", "seed", "[1, 2]", "--out", "out", "--jobs", "1"]
    process = start(book.root, COMMAND, *words)
    assert (
        "about" in process.stdout.readline() and "seed = 1" in process.stdout.readline()
    )
    wait_until(mark.exists, 120)
    os.killpg(process.pid, signal.SIGTERM)
    process.communicate(timeout=PATIENCE)
    assert process.returncode == 143 and list(book.root.glob("out/001*/index.html"))


def test_two_builds_at_once_both_finish_and_share_the_work(start, book):
    cache.fill(book.root, read_chapters(book.root, only="landau/first"), 1)
    builds = [start(book.root, COMMAND, "build", "--jobs", "1") for _ in range(2)]
    said, errors = zip(*(build.communicate() for build in builds), strict=True)
    assert errors == ("", "") and [build.returncode for build in builds] == [0, 0]
    assert "".join(said).count("] executed ") == 1
    assert (book.site / "index.html").is_file()
