"""The paper's transformers, `compiled` by hand and a trained `workspace`, and ours, `invariant`.

The workspace model needs PyTorch, so it is imported when it is first asked for.
"""

from typing import TYPE_CHECKING, Any

from iclbook.manifold.transformers.invariant.recipe import InvariantRecipe
from iclbook.manifold.transformers.workspace.pretrained import pretrained, require_torch
from iclbook.manifold.transformers.workspace.recipe import Recipe, Shape, Strata

if TYPE_CHECKING:
    from iclbook.manifold.transformers.workspace.model import WorkspaceTransformer

__all__ = [
    "InvariantRecipe",
    "Recipe",
    "Shape",
    "Strata",
    "WorkspaceTransformer",
    "pretrained",
]


def __getattr__(name: str) -> Any:
    if name != "WorkspaceTransformer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_torch()
    from iclbook.manifold.transformers.workspace.model import WorkspaceTransformer

    return WorkspaceTransformer
