"""Workspace transformers that read a whole context: their training, and their test."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats

from iclbook import validation
from iclbook.cost import Cost
from iclbook.experiments import workspace
from iclbook.experiments.stored import (
    Experiment,
    OneRecord,
    StoredResult,
    first_rows,
    same_test_error,
)
from iclbook.manifold.environment import Environment
from iclbook.manifold.prompts import Prompt
from iclbook.manifold.transformers.workspace.pretrained import TRAININGS
from iclbook.manifold.transformers.workspace.recipe import (
    BEST_RECIPE,
    PAPER_BUDGETS,
    Shape,
    WholeContextRecipe,
)
from iclbook.manifold.transformers.workspace.strata import Strata
from iclbook.manifold.transformers.workspace.torch_extra import NEEDS_TORCH, require_torch
from iclbook.runs.pieces import Arrays, Piece, Record, as_json

if TYPE_CHECKING:
    from iclbook.manifold.transformers.workspace.model import WorkspaceTransformer
    from iclbook.manifold.transformers.workspace.training import Training

__all__ = [
    "SAMPLE_SCALES",
    "ModelTest",
    "Trained",
    "TrainedModel",
    "best_model",
    "paper_models",
    "windowless_tests",
]

#: A test also predicts from samples that are these multiples of training's in size.
SAMPLE_SCALES = (0.25, 0.5, 1, 2, 4)
#: The budgets that were also trained without the initial windows.
WINDOWLESS_BUDGETS = (100_000, 200_000, 500_000)


@dataclass(frozen=True, kw_only=True)
class Trained(Record):
    """The result of a `TrainedModel`. Its method ``model()`` is like `pretrained`.

    Attributes
    ----------
    arrays, provenance
        The losses and the weights, and when and with what they were computed.
    environment
        What it was trained on.

    Examples
    --------
    >>> from iclbook import runs
    >>> from iclbook.experiments.whole_context import best_model
    >>> runs.load_or_compute(best_model()).model().ambient
    64
    """

    environment: Environment

    def model(self, *, check: bool = True) -> "WorkspaceTransformer":
        """Ready for a prompt's own arrays. With `check`, it refuses another environment's."""
        require_torch()
        from iclbook.manifold.transformers.workspace.model import ready

        return ready(self.arrays, self.environment if check else None)


@dataclass(frozen=True, kw_only=True)
class TrainedModel:
    """A request to train the paper's model. Its result is `Trained`.

    Parameters
    ----------
    recipe
        How to train it.
    environment
        The law of the prompts, by default the paper's.
    device
        "cpu", or "cuda", which draws other training prompts from the same seed.

    Examples
    --------
    >>> from iclbook import runs
    >>> from iclbook.experiments.whole_context import best_model
    >>> runs.load_or_compute(best_model()).arrays["weights.workspace"].shape
    (32, 64)
    """

    recipe: WholeContextRecipe
    environment: Environment = field(default_factory=Environment)
    device: str = "cpu"

    def __post_init__(self) -> None:
        workspace.check_device(self.device)

    def key(self) -> dict[str, Any]:
        return as_json(asdict(self) | {"recipe": self.recipe.key()})

    def assemble(self, records: list[Record]) -> Trained:
        return Trained(**vars(records[0]), environment=self.environment)

    def pieces(self) -> list[Piece]:
        world, recipe = self.environment, self.recipe
        seen = recipe.strata.size if recipe.strata else world.n
        cost = workspace.training_cost(world, Shape(), recipe.shared(), seen, self.device)
        return [
            Piece(
                TRAINING.name,
                train,
                self.key(),
                cost,
                resumable=True,
                extras={"torch": NEEDS_TORCH},
            )
        ]


@dataclass(frozen=True, kw_only=True)
class ModelTest(OneRecord):
    """A request for a trained model's predictions on exact contexts that it has not seen.

    Parameters
    ----------
    model
        It is trained first, unless it is stored.
    prompts
        The number of test prompts. Every model, and `Rivals`, gets the same ones.
    n
        The examples in each, by default as many as in training.
    turned
        Turn each prompt about the origin, by a random rotation of its own.

    Examples
    --------
    >>> from iclbook import runs
    >>> from iclbook.experiments.whole_context import ModelTest, best_model
    >>> runs.load_or_compute(ModelTest(model=best_model())).arrays["predictions"].shape
    (2000,)
    """

    model: TrainedModel
    prompts: int = 2000
    n: int | None = None
    turned: bool = False

    def __post_init__(self) -> None:
        validation.whole("prompts", self.prompts, minimum=1)

    def pieces(self) -> list[Piece]:
        (training,), world = self.model.pieces(), self.model.environment
        world = replace(world, n=self.n or world.n)
        key = {"model": self.model.key(), "prompts": self.prompts, "n": world.n}
        test = Piece(
            TEST.name,
            predict,
            as_json(key | ({"turned": True} if self.turned else {})),
            reading_cost(world, self.prompts, self.model.device),
            extras=training.extras,
            needs={"trained": training},
        )
        return [training, test]


def paper_models(
    *,
    budgets: Sequence[int] = PAPER_BUDGETS,
    neighbours: int = Strata.neighbours,
    shells: int = Strata.shells,
    learning_rate: float = WholeContextRecipe.learning_rate,
    environment: Environment | None = None,
    device: str = "cpu",
    seed: int = 0,
) -> list[TrainedModel]:
    """A model for each budget, trained from scratch with the paper's optimiser.

    The initial windows, the examples' features and the sampled contexts are ours.

    Parameters
    ----------
    budgets
        The numbers of training tasks.
    neighbours, shells
        The sample that stands in for a context in training, as in `Strata`. With no
        neighbours, training reads the exact context, which needs a GPU.
    learning_rate, seed
        As in `WholeContextRecipe`.
    environment, device
        As in `TrainedModel`.

    Examples
    --------
    >>> from iclbook.experiments.whole_context import paper_models
    >>> [model.recipe.updates for model in paper_models()]
    [4000, 8000, 20000, 40000]
    """
    strata = Strata(neighbours=neighbours, shells=shells) if neighbours else None
    return [
        TrainedModel(
            recipe=WholeContextRecipe(
                tasks=tasks, strata=strata, learning_rate=learning_rate, seed=seed
            ),
            environment=environment or Environment(),
            device=device,
        )
        for tasks in budgets
    ]


def best_model() -> TrainedModel:
    """The model that `pretrained()` loads. Its recipe is ours, and not the paper's.

    Examples
    --------
    >>> from iclbook.experiments.whole_context import best_model
    >>> best_model().recipe.latent_targets
    True
    """
    return TrainedModel(recipe=BEST_RECIPE)


def windowless_tests() -> list[ModelTest]:
    """Tests of the stored models that are like `paper_models`, but start with no windows.

    Examples
    --------
    >>> from iclbook.experiments.whole_context import windowless_tests
    >>> windowless_tests()[0].model.recipe.windows
    False
    """
    recipes = [WholeContextRecipe(tasks=t, windows=False) for t in WINDOWLESS_BUDGETS]
    return [ModelTest(model=TrainedModel(recipe=r), prompts=800) for r in recipes]


def turn(prompt: Prompt, seed: int) -> Prompt:
    """With `x` and `query`, which are all that a model sees of space, rotated at random."""
    q, r = np.linalg.qr(np.random.default_rng(seed).normal(size=2 * prompt.query.shape))
    q *= np.sign(np.diag(r))  # which makes every orientation equally likely
    q[:, 0] *= np.linalg.det(q)  # and this undoes a reflection
    return replace(prompt, x=prompt.x @ q, query=prompt.query @ q)


def reading_cost(world: Environment, prompts: float, device: str) -> Cost:
    """Of drawing so many exact prompts, and passing each through the model once."""
    each_example = 3e-8 * (world.ambient + 48) + (4e-6 if device == "cpu" else 0)
    return Cost(prompts * world.n * each_example, 0.5 + 8e-8 * world.n * world.ambient)


def train(
    recipe: dict[str, Any],
    environment: dict[str, Any],
    device: str,
    resume: Arrays | None = None,
    keep: Callable[[Arrays], None] = lambda state: None,
) -> Arrays:
    with workspace.torch_settings(device):
        return workspace.finish(_training(recipe, environment, device), resume, keep)


def predict(
    model: dict[str, Any], prompts: int, n: int, trained: Arrays, turned: bool = False
) -> Arrays:
    from iclbook.manifold.transformers.workspace.examination import exact_and_sampled
    from iclbook.manifold.transformers.workspace.model import from_weights

    world = Environment(**model["environment"] | {"n": n})
    strata = Strata(**model["recipe"]["strata"] or {})
    samples = [strata.scaled(scale) for scale in SAMPLE_SCALES]
    with workspace.torch_settings(model["device"]):
        network = from_weights(trained).to(model["device"])
        rows = []
        for i in range(prompts):
            prompt = world.prompt("final", i)
            seen = turn(prompt, i) if turned else prompt
            found = exact_and_sampled(network, seen, samples, i)
            rows.append((prompt.component, prompt.target, *found))
    table = np.array(rows, np.float32)
    return {
        "components": table[:, 0].astype(int),
        "targets": table[:, 1],
        "predictions": table[:, 2],
        "sampled": table[:, 3:],
    }


def _training(
    recipe: dict[str, Any], environment: dict[str, Any], device: str
) -> "Training":
    from iclbook.manifold.transformers.workspace.whole_context import WholeContextTraining

    strata = Strata(**recipe["strata"]) if recipe["strata"] else None
    plan = replace(WholeContextRecipe(**recipe), strata=strata)
    return WholeContextTraining(Environment(**environment), plan, device)


def _first_updates(piece: Piece, kept: Arrays) -> tuple[Arrays, Arrays]:
    return workspace.first_losses(_training(**piece.parameters), kept)


def _same_late_loss(first: Arrays, second: Arrays) -> bool:
    """Rounding sends two trainings apart, so compare the last tenth of their losses."""
    one, other = (run["losses"][-len(run["losses"]) // 10 :] for run in (first, second))
    return bool(
        abs(np.mean(one - other)) <= 3 * np.hypot(stats.sem(one), stats.sem(other))
    )


TRAINING = Experiment(
    TRAININGS,
    {
        "losses": "for each update",
        "weights.NAME": "PyTorch's parameters in half precision, for lengths in units of 3",
    },
    _first_updates,
    workspace.ROUNDING,
    _same_late_loss,
    axes={"losses": "update"},
)
TEST = Experiment(
    "whole-context-test-1",
    {
        "targets, components, predictions": "for each test prompt, from its exact context",
        "sampled": "prompts × 5: predictions from samples of ¼ to 4 times training's size",
    },
    first_rows("prompts", 2),
    workspace.ROUNDING,
    same_test_error,
    axes={"targets, components, predictions": "prompt", "sampled": "prompt sample_scale"},
    ticks=lambda _: {"sample_scale": list(SAMPLE_SCALES)},
)
STORED = StoredResult(
    "The trained models of geometry/workspace_experiment, and their test",
    [ModelTest(model=m) for m in (*paper_models(), best_model())] + windowless_tests(),
    spots=[0, 1, 3, 5, 6, 7, 8, 9, 10, 11],
)
