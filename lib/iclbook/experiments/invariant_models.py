"""The trainings of the transformer for unknown geometry."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats

from iclbook.cost import Cost
from iclbook.experiments import training
from iclbook.experiments.stored import Experiment, OneRecord, StoredResult
from iclbook.manifold.transformers.invariant.recipe import TRAININGS, InvariantRecipe
from iclbook.runs.pieces import Arrays, Piece, as_json

if TYPE_CHECKING:
    from iclbook.manifold.transformers.descent import Descent

__all__ = ["InvariantModel", "small_models"]

_NEEDS_TORCH = (
    "training needs PyTorch, which is in the train extra: pip install 'iclbook[train]'"
)


@dataclass(frozen=True)
class InvariantModel(OneRecord):
    """A request to train the transformer of `InContextRegressor`, which takes its arrays.

    Parameters
    ----------
    recipe
        By default it is that of the book's model.

    Examples
    --------
    >>> from iclbook import runs
    >>> from iclbook.experiments.invariant_models import InvariantModel
    >>> runs.load_or_compute(InvariantModel()).arrays["weights.embed_0"].shape
    (48, 12)
    """

    recipe: InvariantRecipe = field(default_factory=InvariantRecipe)

    def pieces(self) -> list[Piece]:
        recipe = self.recipe
        seconds = 10 + 2e-3 * (recipe.depth + 1.5) * recipe.updates * recipe.batch
        cost = Cost(seconds, 1.5 + 4e-3 * recipe.batch * recipe.depth)
        key, extras = {"recipe": as_json(asdict(recipe))}, {"torch": _NEEDS_TORCH}
        return [Piece(TRAININGS, train, key, cost, resumable=True, extras=extras)]


def small_models(updates: int = 800) -> dict[str, InvariantModel]:
    """Three seeds of a short training, and three more that each lack one thing.

    Parameters
    ----------
    updates
        The length of each training.

    Examples
    --------
    >>> from iclbook.experiments.invariant_models import small_models
    >>> small_models()["two layers"].recipe.depth
    2
    """
    changes: dict[str, dict[str, Any]] = {f"seed {k}": {"seed": k} for k in range(3)} | {
        "no pooling": {"pooled": False},
        "no attention between examples": {"mutual": False},
        "two layers": {"depth": 2},
    }
    short = InvariantRecipe(updates=updates)
    return {name: InvariantModel(replace(short, **c)) for name, c in changes.items()}


def train(
    recipe: dict[str, Any],
    resume: Arrays | None = None,
    keep: Callable[[Arrays], None] = lambda state: None,
) -> Arrays:
    with training.torch_settings("cpu"):
        trained = training.finish(_training(recipe), resume, keep)
    return trained | {name: np.array(recipe[name]) for name in ("pooled", "mutual")}


def _training(recipe: dict[str, Any]) -> "Descent":
    from iclbook.manifold.transformers.invariant.training import InvariantTraining

    return InvariantTraining(InvariantRecipe(**recipe))


def _same_late_loss(first: Arrays, second: Arrays) -> bool:
    """Rounding sends two trainings apart, but their prompts stay the same."""
    gaps = (first["losses"] - second["losses"])[-len(first["losses"]) // 10 :]
    return bool(abs(gaps.mean()) <= 3 * stats.sem(gaps) + 0.02)  # 2% of an error bar


TRAINING = Experiment(
    TRAININGS,
    {
        "losses": "for each update",
        "weights.NAME": "the parameters, in half precision",
        "pooled, mutual": "as in the recipe, since the weights must be used in the same way",
    },
    lambda piece, kept: training.first_losses(_training(**piece.parameters), kept),
    training.ROUNDING,
    _same_late_loss,
    axes={"losses": "update"},
)
STORED = StoredResult(
    "The model of InContextRegressor, and six short trainings, in beyond/unknown_geometry",
    [InvariantModel(), *small_models().values()],
    spots=[0, 4, 5],
)
