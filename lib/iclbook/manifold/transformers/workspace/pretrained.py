"""The trained models that come with the book."""

import importlib.util
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

from iclbook.manifold.environment import SIZE, Environment
from iclbook.manifold.transformers.shipped import shipped
from iclbook.manifold.transformers.workspace.recipe import (
    BEST_RECIPE,
    IMPLIED,
    PAPER_BUDGETS,
    Recipe,
)

if TYPE_CHECKING:
    from iclbook.manifold.transformers.workspace.model import WorkspaceTransformer

TRAININGS = "whole-context-1"  # their folder among the book's results
NEEDS_TORCH = (
    "this needs PyTorch, which is in the train extra: pip install 'iclbook[train]'"
)


def require_torch() -> None:
    if importlib.util.find_spec("torch") is None:
        raise ImportError(NEEDS_TORCH)


def pretrained(tasks: int | None = None, *, check: bool = True) -> "WorkspaceTransformer":
    """A workspace transformer that was trained on the default `Environment`.

    Give it a whole prompt of that environment, in any order and in the prompt's own units.
    It has learned those twelve ellipsoids, and is of no use on other inputs. It needs
    PyTorch, and reads nothing but the installed package.

    Parameters
    ----------
    tasks
        100_000, 200_000, 500_000 or 1_000_000, for the model that the paper's optimiser
        trains on so many tasks, from our initial windows and on sampled contexts.
        By default it is our best model.
    check
        Refuse a prompt that is plainly not of that environment. Turn it off only to study
        how the model fails, or to train it further on other data.

    Examples
    --------
    >>> import torch
    >>> from iclbook import manifold
    >>> from iclbook.manifold.transformers import pretrained
    >>> p = manifold.Environment().prompt("validation", 0)
    >>> x, y, query = (torch.tensor(a[None]).float() for a in (p.x, p.y, p.query))
    >>> abs(pretrained()(x, y, query).item() - p.target) < 0.1  # the labels' noise
    True
    """
    if tasks is not None and (np.ndim(tasks) or tasks not in PAPER_BUDGETS):
        allowed = ", ".join(f"{budget:_}" for budget in PAPER_BUDGETS)
        raise ValueError(f"tasks must be one of {allowed}, or left out, got {tasks!r}")
    require_torch()
    from iclbook.manifold.transformers.workspace.model import from_weights

    recipe = BEST_RECIPE if tasks is None else Recipe(tasks=tasks)
    stored = shipped(
        TRAININGS, {k: v for k, v in asdict(recipe).items() if k not in IMPLIED}
    )
    return from_weights(stored, recipe.shape, SIZE, Environment() if check else None)
