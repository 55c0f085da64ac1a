"""Two transformers: one whose weights are written down, and one that is trained.

Only the second needs PyTorch, so it is imported when it is first asked for.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iclbook.manifold.transformers.workspace.model import WorkspaceTransformer

__all__ = ["WorkspaceTransformer"]

NEEDS_TORCH = (
    "the workspace transformer needs PyTorch, which is in the train extra: "
    "pip install 'iclbook[train]'"
)


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


def __getattr__(name: str) -> Any:
    if name != "WorkspaceTransformer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if not has_torch():
        raise ImportError(NEEDS_TORCH)
    from iclbook.manifold.transformers.workspace.model import WorkspaceTransformer

    return WorkspaceTransformer
