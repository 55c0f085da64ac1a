"""Training through the store: checkpoints, and life without PyTorch."""

import importlib.util
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import jupytext
import numpy as np
import pytest

from iclbook import runs
from iclbook.experiments.ablations import ablations
from iclbook.experiments.whole_context import TrainedModel, model_test
from iclbook.locations import BOOK_ROOT
from iclbook.manifold import Environment, transformers
from iclbook.manifold.transformers import Recipe, Shape
from iclbook.runs import executors

pytestmark = pytest.mark.slow
SIZES = {"n": 32, "updates": 20, "prompts": 20, "seeds": 1}
# Hidden from the finder: libraries that look in sys.modules trip over a None there.
WITHOUT_TORCH = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "torch" else find(name, *rest)
"""


def python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, **options
    )


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr(executors, "local_processes", ThreadPoolExecutor)


def test_a_killed_training_resumes_and_ends_with_the_same_numbers(
    in_this_process, reader_store
):
    script = f"""
import os
from concurrent.futures import ThreadPoolExecutor
from iclbook import runs
from iclbook.experiments import ablations, training
from iclbook.manifold.transformers.descent import Descent
runs.executors.local_processes = ThreadPoolExecutor
training.CHECKPOINT_SECONDS = -1
update = Descent.update
Descent.update = lambda self: os._exit(9) if self.done == 7 else update(self)
runs.load_or_compute(ablations.ablations(**{SIZES})[0]["reference"])
"""
    assert python(script).returncode == 9
    (piece,) = ablations(**SIZES)[0]["reference"]
    checkpoint = runs.store.find(piece, [drafts := reader_store / "checkpoints"])
    assert len(checkpoint.arrays["losses"]) == 7

    # A mark in the past shows that it goes on from there, and does not begin again.
    checkpoint.arrays["losses"][0] = -1
    runs.store.save(piece, checkpoint, drafts)
    resumed, straight = runs.load_or_compute(piece).arrays, piece(resume=None, keep=len)
    straight["losses"][0] = -1
    np.testing.assert_equal(resumed, straight)
    assert not list(drafts.rglob("*.npz"))


def test_a_model_of_any_shape_is_trained_tested_and_given_back(in_this_process):
    import torch

    world = Environment(dims=[1], smoothness=[1], masses=[1], ambient=3, n=30)
    shape = Shape(width=8, blocks=1, heads=2, tokens=2, hidden=8)
    recipe = Recipe(tasks=50, passes=2, shape=shape, learning_rate=0.05)
    request = TrainedModel(recipe=recipe, environment=world)
    (reported,) = runs.load_or_compute(model_test(request, 1)).arrays["predictions"]
    trained, p = runs.load_or_compute(request), world.prompt("final", 0)
    arrays = (torch.tensor(a[None]).float() for a in (p.x, p.y, p.query))
    assert 0 != reported == pytest.approx(trained.model()(*arrays).item(), abs=1e-6)
    assert len(trained.arrays["losses"]) == 4
    others = [replace(recipe, passes=1), replace(recipe, shape=Shape())]
    keys = {replace(request, recipe=r).pieces()[0].file_name for r in (recipe, *others)}
    assert len(keys) == 3


def test_without_pytorch_a_retraining_names_the_extra(tmp_path):
    command = [
        "run",
        "geometry/workspace_experiment",
        "-p",
        "budgets",
        "[500]",
        "--out",
        "run",
    ]
    done = python(
        WITHOUT_TORCH + f"from iclbook import cli; cli.main({command})", cwd=tmp_path
    )
    assert done.returncode == 1
    assert "[train]" in done.stderr and "Traceback" not in done.stderr


def test_without_pytorch_a_model_names_the_extra(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    for use in (lambda: transformers.WorkspaceTransformer, transformers.pretrained):
        with pytest.raises(ImportError, match=r"\[train\]"):
            use()


def test_without_pytorch_a_chapter_runs_from_what_is_stored(reader_store, tmp_path):
    """.ci/check-install does the same for geometry/workspace_experiment."""
    notebook = jupytext.read(BOOK_ROOT / "chapters/beyond/what_it_learned.md")
    cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    unloaded = "assert 'torch' not in __import__('sys').modules"
    done = python("\n".join([WITHOUT_TORCH, *cells, unloaded]), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert not reader_store.exists()
