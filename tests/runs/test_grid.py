"""A researcher's own function as a heavy run."""

import dataclasses
import enum
import functools
import importlib
import os
import random
import subprocess
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from iclbook import linear, manifold, runs
from iclbook.publish.execution import execute
from iclbook.runs import executors

LIBRARIES = {"np": np, "pd": pd, "linear": linear, "dataclass": dataclasses.dataclass}
LIBRARIES |= {module.__name__: module for module in (enum, functools, os, random, types)}
SCRIPT = """
from iclbook import runs
SCALE = 1
def mine(a, b):
    with open(LOG, "a") as log:
        print(a, b, file=log)
    return {"total": SCALE * (a + b), "odd": str(a) in {"1", "3", "5"}}
print(runs.load_or_compute(runs.Grid(mine, a=[1, 2], b=[10]), jobs=1)["total"].tolist())
"""


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr(executors, "local_processes", lambda jobs: ThreadPoolExecutor(1))


@pytest.fixture
def computed(in_this_process, reader_store):
    """The result of a grid, and how many files it wrote."""

    def stamps():
        return {(p, p.stat().st_mtime_ns) for p in reader_store.rglob("*.npz")}

    def run(grid, **options):
        before = stamps()
        return runs.load_or_compute(grid, **options), len(stamps() - before)

    return run


def defined(source, **names):
    exec(source, names := {"__name__": "__main__"} | names)
    return names["f"]


def mine(a, b, c=0):
    return {"total": a + b + c, "pair": [a, b], "file": f"{a}-{b}"}


def test_lists_become_leading_axes_in_the_order_given(computed):
    result, _ = computed(runs.Grid(mine, b=range(10, 40, 10), c=0.5, a=np.array([1, 2])))
    assert result["total"].tolist() == [[11.5, 12.5], [21.5, 22.5], [31.5, 32.5]]
    assert result["pair"][2, 0].tolist() == [1, 30] and result["file"][0, 1] == "2-10"
    assert result.axes == {"b": [10, 20, 30], "a": [1, 2]} and len(result.provenance) == 6
    assert computed(runs.Grid(mine, a=1, b=2))[0]["total"].shape == ()


def test_only_new_cells_are_computed(computed):
    assert computed(runs.Grid(mine, a=[1, 2], b=[10, 20]))[1] == 4
    assert computed(runs.Grid(mine, a=[3, 1, 2, 1], b=[10, 20]))[1] == 2
    assert computed(runs.Grid(mine, b=20, a=np.arange(1, 3)))[1] == 0
    assert computed(runs.Grid(mine, a=[1, 2], b=[10]), fresh=True)[1] == 2
    assert computed(runs.Grid(mine, a=[3], b=[10, 20]))[1] == 0


def test_values_that_differ_in_any_way_are_other_cells_and_arrive_unchanged(computed):
    values = [1, 1.0, True, "1", None, np.inf, -np.inf, np.nan, [1], (1,), {"k": 1}, 1j]
    values += [np.ones(1), np.ones(2), np.sin, np.cos]
    result, written = computed(runs.Grid(lambda v: {"seen": repr(v)}, v=values))
    assert result["seen"].tolist() == list(map(repr, values)) and written == len(values)


@pytest.mark.parametrize(
    "template",
    [
        "def f(a): return {'y': a + @}",
        "def f(a, b=@): return {'y': a + b}",
        "def f(a, *, b=@): return {'y': a + b}",
        "def f(a): return {'y': sum(k + @ for k in [a])}",
        "B = @\ndef f(a): return {'y': a + B}",
        "B = {'k': np.array([@])}\ndef f(a): return {'y': (lambda: a + B['k'][0])()}",
        "f = (lambda b: lambda a: {'y': a + b})(@)",
        "f = functools.partial(lambda a, b: {'y': a + b}, b=@)",
        "@@functools.cache\ndef f(a): return {'y': a + @}",
        "def wrap(g): return lambda a: g(a)\n@@wrap\ndef f(a): return {'y': a + @}",
        "def g(): return @\ndef h(): return g()\ndef f(a): return {'y': a + h()}",
        "def g(k): return g(k - 1) if k else @\ndef f(a): return {'y': a + g(3)}",
        "@@functools.cache\ndef g(): return @\ndef f(a): return {'y': a + g()}",
        "def f(a): return {'y': a + f.b}\nf.b = @",
        "B = {'b': @, 's': linear.Shift(sigma=1)}\ndef f(a): return {'y': a + B['b']}",
        "B = linear.Shift(sigma=@)\ndef f(a): return {'y': a + B.sigma}",
        "B = pd.DataFrame({'b': [@], 't': ['x']})\ndef f(a): return {'y': a + B.b[0]}",
        "B = types.SimpleNamespace(g=lambda: @)\ndef f(a): return {'y': a + B.g()}",
        "g = [np.floor, np.ceil][@ - 1]\ndef f(a): return {'y': a + g(1.5)}",
        "@@dataclass\nclass C: b: int = 0\nB = C(@)\ndef f(a): return {'y': a + B.b}",
        "@@dataclass\nclass C: b: int = @\ndef f(a): return {'y': a + C().b}",
        "class C:\n @@property\n def b(s): return @\nB = C()\ndef f(a): return {'y': a + B.b}",
        "class C:\n b = @\nclass D(C): pass\ndef f(a): return {'y': a + D.b}",
        "class C(enum.Enum): b = @\ndef f(a): return {'y': a + C.b.value}",
    ],
)
def test_editing_the_function_computes_every_cell_again(computed, template):
    def run(number, above=""):
        source = template.replace("@@", "\0").replace("@", number).replace("\0", "@")
        function = defined(above + source, **LIBRARIES)
        result, written = computed(runs.Grid(function, a=[0, 10]))
        return result["y"].tolist(), written

    assert [run("1"), run("2"), run("2", above="# a comment\n\n")] == [
        ([1, 11], 2),
        ([2, 12], 2),
        ([2, 12], 0),
    ]


def test_a_function_that_is_given_as_a_value_is_seen_too(computed):
    def apply(g):
        return {"y": g(3)}

    result, _ = computed(runs.Grid(apply, g=[lambda x: x + 1, lambda x: x * 5]))
    assert result["y"].tolist() == [4, 15]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("sys.exit(3)", r"exit\(3\)"),
        ("None", "must return a dictionary"),
        ("{}", "must return a dictionary"),
        ("{3: 1}", "names .* must be printable text"),
        ("{'y': None}", "'y' cannot be stored"),
        ("{'y': [[1], [1, 2]]}", "'y' cannot be stored"),
        ("{'y': {'z': 1}}", "'y' cannot be stored"),
        ("{'y': np.ma.masked}", "'y' cannot be stored"),
        ("{'y': [1, 2]}", "same names and shapes"),
        ("{'y': 'text'}", "same names and shapes"),
        ("{'z': 1}", "same names and shapes"),
    ],
)
def test_a_bad_cell_is_named_and_finished_ones_are_kept(computed, bad, message):
    function = defined(
        f"def f(a, b): return {bad} if a == 3 else {{'y': a}}", np=np, sys=sys
    )
    with pytest.raises(runs.StoreError, match=message) as raised:
        computed(runs.Grid(function, a=[1, 2, 3], b="x"))
    assert "f(a=3, b='x')" in str(raised.value)
    assert computed(runs.Grid(function, a=[1, 2], b="x"))[1] == 0


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (mine, {"a": [], "b": 1}, "a must hold at least one value"),
        (mine, {"a": 1}, "mine cannot take .* 'b'"),
        (mine, {"a": 1, "b": 2, "z": 3}, "mine cannot take .* 'z'"),
        (mine, {"a": range(10**12), "b": 1}, "may have 100,000 cells"),
        (mine, {"a": threading.Lock(), "b": 1}, "cannot be sent to a worker"),
        (np.sin, {"x": 1}, "def or lambda"),
    ],
)
def test_a_bad_request_is_refused_before_any_work(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        runs.Grid(function, **arguments).pieces()


@pytest.mark.slow
@pytest.mark.parametrize("where", ["script", "notebook"])
def test_it_is_remembered_from_one_process_to_the_next(where, tmp_path, reader_store):
    log, script = tmp_path / "calls", tmp_path / "study.py"

    def run(source):
        log.write_text("")
        source = source.replace("LOG", repr(str(log)))
        if where == "script":
            script.write_text(source)
            printed = subprocess.check_output([sys.executable, script], text=True)
        else:
            notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
            printed = execute(notebook, reader_store).cells[0].outputs[0].text
        return printed.strip(), log.read_text().splitlines()

    assert run(SCRIPT) == ("[[11], [12]]", ["1 10", "2 10"])
    assert run(SCRIPT.replace("[1, 2]", "[1, 2, 3]")) == ("[[11], [12], [13]]", ["3 10"])
    assert run(SCRIPT.replace("a + b", "a - b")) == ("[[-9], [-8]]", ["1 10", "2 10"])


@pytest.mark.slow
def test_workers_get_the_modules_as_they_are_now_and_not_as_on_disk(
    tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_parts.py").write_text("B = 1\ndef b(): return B")
    (tmp_path / "my_late.py").write_text("C = 1")
    (tmp_path / "my_study.py").write_text(
        "import my_parts\nA = 1\n"
        "def f(x):\n import my_late\n return {'y': [x * A, my_parts.b(), my_late.C]}"
    )
    study, parts, late = map(importlib.import_module, ["my_study", "my_parts", "my_late"])
    for name in ("my_study", "my_parts", "my_late"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
        monkeypatch.setitem(sys.modules, name, sys.modules.pop(name))  # to be removed
    for module, name in [(study, "A"), (parts, "B"), (late, "C")]:
        setattr(module, name, 5)
        result = runs.load_or_compute(runs.Grid(study.f, x=[1, 2]), jobs=1)
        assert result["y"].tolist() == [study.f(x)["y"] for x in (1, 2)]


@pytest.mark.parametrize(
    "reading",
    [
        "np.loadtxt(f'data/{a}.txt')",
        "pd.read_csv(f'data/{a}.txt', header=None)[0][0]",
        "cached(a)",
        "float(open(f'data/{a}.txt', 'r+').read())",
    ],
)
def test_a_cell_is_computed_again_if_a_file_that_it_read_has_changed(
    computed, tmp_path, monkeypatch, reading
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    source = "@functools.cache\ndef cached(a): return np.loadtxt(f'data/{a}.txt')\n"
    function = defined(source + f"def f(a): return {{'y': {reading}}}", **LIBRARIES)

    def run(**files):
        for name, text in files.items():
            (tmp_path / f"data/{name}.txt").write_text(text)
        result, written = computed(runs.Grid(function, a=["p", "q"]))
        return result["y"].tolist(), written

    assert [run(p="1", q="2"), run(p="1"), run(q="3")] == [
        ([1, 2], 2),
        ([1, 2], 0),
        ([1, 3], 1),
    ]


def test_a_new_file_in_a_folder_that_it_lists_is_seen(computed, tmp_path):
    (folder := tmp_path / "data").mkdir()
    grid = runs.Grid(lambda path: {"y": len(list(path.glob("*.csv")))}, path=folder)
    assert computed(grid)[0]["y"] == 0
    (folder / "new.csv").touch()
    assert computed(grid)[0]["y"] == 1 and computed(grid)[1] == 0


@pytest.mark.parametrize(
    "asking", ["os.environ['MINE']", "os.popen('echo $MINE').read()"]
)
def test_what_cannot_be_checked_is_never_served_from_the_store(
    computed, monkeypatch, asking
):
    if os.name != "posix" and "$" in asking:
        pytest.skip("it needs a POSIX shell")
    grid = runs.Grid(defined(f"def f(a): return {{'y': int({asking})}}", os=os), a=0)
    for number in (1, 2):
        monkeypatch.setenv("MINE", str(number))
        assert computed(grid)[0]["y"] == number


@pytest.mark.parametrize(
    "source",
    [
        "rng = np.random.default_rng(0)\ndef f(rep, given): return {'y': rng.random()}",
        "def f(rep, given): return {'y': given.random()}",
        "def f(rep, given): return {'y': np.random.rand()}",
        "def f(rep, given): return {'y': random.random()}",
        "from scipy.stats import norm\ndef f(rep, given): return {'y': norm.rvs()}",
        "from random import gauss\ndef f(rep, given): return {'y': gauss(0, 1)}",
        "seen = []\ndef f(rep, given): seen.append(rep); return {'y': len(seen)}",
        "k = 0\ndef f(rep, given):\n global k\n k += 1\n return {'y': k}",
    ],
)
def test_state_that_cells_would_share_is_refused(computed, reader_store, source):
    grid = runs.Grid(
        defined(source, **LIBRARIES), rep=[0, 1], given=np.random.default_rng(0)
    )
    with pytest.raises(runs.StoreError, match="Pass a seed"):
        computed(grid)
    assert not list(reader_store.rglob("*.npz"))


@pytest.mark.parametrize(
    "body",
    [
        "np.random.seed(a); return {'y': np.random.rand()}",
        "np.random.seed(a); return {'y': norm.rvs()}",
        "random.seed(a); return {'y': random.random()}",
        "return {'y': manifold.sample_prompt(np.random.default_rng(a), mixture, 5).y}",
    ],
)
def test_seeded_draws_are_those_of_a_plain_loop(computed, body):
    mixture = manifold.Mixture.random(dims=1, smoothness=1, ambient=2)
    f = defined(
        f"def f(a): {body}", manifold=manifold, mixture=mixture, norm=norm, **LIBRARIES
    )
    result, _ = computed(runs.Grid(f, a=[1, 2]))
    assert np.array_equal(result["y"], [f(a)["y"] for a in (1, 2)])
    assert computed(runs.Grid(f, a=[1, 2]))[1] == 0


def test_equal_frames_and_reordered_dictionaries_share_a_key():
    def key(value):
        return runs.Grid(mine, a=value, b=0).pieces()[0].file_name

    whole = pd.DataFrame([[1.0, 2.0], [3.0, 4.0]], columns=["p", "q"])
    pieced = pd.DataFrame({"p": [1.0, 3.0]}).assign(q=[2.0, 4.0])
    assert key({"t": whole, 3: 1}) == key({3: 1, "t": pieced})
    others = [whole.T, whole[["q", "p"]], whole.astype("float32"), whole.set_axis([5, 6])]
    assert len({key(frame) for frame in [whole, *others]}) == 5


@pytest.mark.parametrize(
    ("source", "cells"),
    [
        ("def f(a): return {'y': list(a.values())}", 1),
        ("def f(a): return {'y': list(B)}", 1),
        ("def f(a): return {'y': list(nested['k'])}", 1),
        ("def f(a): return {'y': list(held.k)}", 1),
        ("def g(): return list(B)\ndef f(a): return {'y': [B['p'], *map(ord, g())]}", 1),
        ("def f(**given): return {'y': str(given)}", 1),
        ("def f(a): return {'y': str(locals())}", 1),
        ("def f(a): return {'y': a['p'] - B['q']}", 0),
    ],
)
def test_a_reordered_dictionary_gives_what_a_plain_loop_does(
    computed, reader_store, source, cells
):
    for entries in ({"p": 1, "q": 2}, {"q": 2, "p": 1}):
        held = types.SimpleNamespace(k=entries)
        f = defined(source, B=entries, nested={"k": entries}, held=held)
        result, written = computed(runs.Grid(f, a=entries))
        assert result["y"].tolist() == f(a=entries)["y"]
    assert written == cells and len(list(reader_store.rglob("*.npz"))) == 1
    assert computed(runs.Grid(f, a=entries))[1] == 0
    both = [{"p": 1, "q": 2}, entries]
    assert computed(runs.Grid(f, a=both))[0]["y"].tolist() == [f(a=a)["y"] for a in both]


def test_cells_from_other_versions_are_kept_and_mentioned_once(
    computed, monkeypatch, caplog
):
    caplog.set_level("WARNING", "iclbook")  # the command's tests leave it lower
    computed(grid := runs.Grid(mine, a=[1, 2], b=0))
    assert not caplog.records
    monkeypatch.setattr(pd, "__version__", "99")
    assert computed(grid)[1] == 0
    (line,) = caplog.messages
    assert "pandas" in line and "(now 99)" in line


@pytest.mark.slow
def test_a_cluster_computes_a_grid():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, **options
    ) as cluster:
        grid = runs.Grid(defined("def f(a): return {'y': 2 * a}"), a=[1, 2])
        result = runs.load_or_compute(grid, scheduler=cluster.scheduler_address)
    assert result["y"].tolist() == [2, 4]
