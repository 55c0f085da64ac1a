"""A workspace transformer of any shape, trained and tested in one piece with checkpoints."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from iclbook import validation
from iclbook.cost import Cost
from iclbook.experiments.stored import (
    Experiment,
    OneRecord,
    same_test_error,
)
from iclbook.manifold.environment import Environment
from iclbook.manifold.transformers.workspace.recipe import Recipe, Shape
from iclbook.manifold.transformers.workspace.torch_extra import NEEDS_TORCH
from iclbook.runs.pieces import Arrays, Piece, as_json

if TYPE_CHECKING:
    from iclbook.manifold.transformers.descent import Descent

__all__ = ["WorkspaceRun"]

CHECKPOINT_SECONDS = 30.0
#: Waves of frequency up to 2²⁴ are rounded differently by another processor.
ROUNDING = 5e-3


@dataclass(frozen=True, kw_only=True)
class WorkspaceRun(OneRecord):
    """A request to train a workspace transformer of any shape, and test it.

    Parameters
    ----------
    recipe, environment, shape
        How to train it, on which prompts, and its sizes.
    device
        "cpu", or "cuda", which draws other training prompts from the same seed.
    prompts
        The number of test prompts.
    probe
        Record where the model looks, and leave out its weights.

    Examples
    --------
    >>> from iclbook import runs
    >>> from iclbook.experiments import ablations
    >>> first, *_ = ablations.ablation_runs()["reference"]
    >>> runs.load_or_compute(first).arrays["predictions"].shape
    (2000,)
    """

    recipe: Recipe
    environment: Environment = field(default_factory=Environment)
    shape: Shape = field(default_factory=Shape)
    device: str = "cpu"
    prompts: int = 2000
    probe: bool = False

    def __post_init__(self) -> None:
        validation.whole("prompts", self.prompts, minimum=1)
        self.environment.check_neighbours(self.recipe.neighbours)
        check_device(self.device)

    def pieces(self) -> list[Piece]:
        world, key = self.environment, as_json(asdict(self))
        if self.shape.displacement:  # the keys of stored runs do not have this field
            del key["shape"]["displacement"]
        seen = self.recipe.neighbours or world.n
        cost = training_cost(world, self.shape, self.recipe, seen, self.device)
        drawing = world.n * (world.ambient + 48) * (3e-8 if seen == world.n else 5e-9)
        return [
            Piece(
                WORKSPACE.name,
                train_and_examine,
                key,
                Cost(cost.seconds + self.prompts * drawing, cost.gigabytes),
                resumable=True,
                extras={"torch": NEEDS_TORCH},
            )
        ]


def check_device(device: str) -> None:
    if device not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or 'cuda', got {device!r}")


def training_cost(
    world: Environment, shape: Shape, recipe: Recipe, seen: int, device: str
) -> Cost:
    """For prompts of which the model reads `seen` examples."""
    width = shape.width
    each_example = (
        2 * world.ambient + width + 2 * shape.blocks * shape.heads * shape.tokens
    )
    each_token = shape.blocks * (8 * width + 2 * shape.hidden)
    products = width * (seen * each_example + shape.tokens * each_token)
    work = 6 * products + 1e5 * seen  # the second term draws the examples
    each_prompt = work / (4e10 if device == "cpu" else 4e13)
    return Cost(
        seconds=recipe.updates * recipe.batch * each_prompt,
        gigabytes=0.5 + 4e-9 * recipe.batch * seen * (6 * world.ambient + 8 * width),
    )


@contextmanager
def torch_settings(device: str) -> Iterator[None]:
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise ValueError("device is 'cuda', but PyTorch sees no GPU")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # sharp attention breeds them, and they are very slow
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def finish(
    training: "Descent", resume: Arrays | None, keep: Callable[[Arrays], None]
) -> Arrays:
    """Trains to the end. The result is the losses, and the weights in half precision."""
    if resume:
        training.restore(resume)
    tqdm.set_lock(threading.RLock())  # its own would outlive a worker that is killed
    kept_at, steps = time.monotonic(), range(training.done, len(training.losses))
    for _ in tqdm(
        steps, initial=steps.start, total=steps.stop, unit="update", disable=None
    ):
        training.update()
        if time.monotonic() - kept_at > CHECKPOINT_SECONDS or training.done == steps.stop:
            keep(training.state())
            kept_at = time.monotonic()
    state = training.state()
    return {"losses": state["losses"]} | {
        k: v.astype(np.float16) for k, v in state.items() if k.startswith("weights.")
    }


def train_and_examine(
    recipe: dict[str, Any],
    environment: dict[str, Any],
    shape: dict[str, Any],
    device: str,
    prompts: int,
    probe: bool,
    resume: Arrays | None = None,
    keep: Callable[[Arrays], None] = lambda state: None,
) -> Arrays:
    from iclbook.manifold.transformers.workspace.examination import examine
    from iclbook.manifold.transformers.workspace.model import load_weights
    from iclbook.manifold.transformers.workspace.training import Training

    world, plan = Environment(**environment), Recipe(**recipe)
    with torch_settings(device):
        training = Training(world, Shape(**shape), plan, device)
        trained = finish(training, resume, keep)
        load_weights(training.model, trained)  # the stored weights are the ones tested
        answers = examine(
            training.model, world, "test", prompts, plan.neighbours, probe=probe
        )
    return answers | ({"losses": trained["losses"]} if probe else trained)


def first_losses(training: "Descent", kept: Arrays) -> tuple[Arrays, Arrays]:
    """A spot check: the first four updates, as made now and as stored."""
    for _ in range(4):
        training.update()
    return {"losses": training.state()["losses"]}, {"losses": kept["losses"][:4]}


def _beginning(piece: Piece, kept: Arrays) -> tuple[Arrays, Arrays]:
    from iclbook.manifold.transformers.workspace.examination import examine
    from iclbook.manifold.transformers.workspace.model import load_weights
    from iclbook.manifold.transformers.workspace.training import Training

    given = piece.parameters
    world, recipe = Environment(**given["environment"]), Recipe(**given["recipe"])
    training = Training(world, Shape(**given["shape"]), recipe)
    fresh, old = first_losses(training, kept)
    if not given["probe"]:
        load_weights(training.model, kept)
        fresh |= examine(training.model, world, "test", 8, recipe.neighbours)
    return fresh, {name: kept[name][:8] for name in fresh} | old


WORKSPACE = Experiment(
    "workspace-1",
    {
        "targets, components, predictions": "for each test prompt",
        "losses": "for each update",
        "attention_radius, influence_radius": "for each test prompt, if `probe` is set; "
        "the first also by block and head",
    },
    _beginning,
    ROUNDING,
    same_test_error,
    axes={
        "targets, components, predictions, influence_radius": "prompt",
        "attention_radius": "prompt block head",
        "losses": "update",
    },
)
