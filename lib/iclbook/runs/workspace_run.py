"""Train one workspace transformer and examine it: one long piece, with checkpoints."""

import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from iclbook import validation
from iclbook.cost import Cost
from iclbook.manifold import transformers
from iclbook.manifold.environment import Environment
from iclbook.manifold.transformers.workspace.recipe import Recipe, Shape
from iclbook.runs.pieces import Arrays, Piece, Record, plain

CHECKPOINT_SECONDS = 30.0


@dataclass(frozen=True, kw_only=True)
class WorkspaceRun:
    """The result is the piece's record; docs/results.md lists its arrays."""

    recipe: Recipe
    environment: Environment = field(default_factory=Environment)
    shape: Shape = field(default_factory=Shape)
    device: str = (
        "cpu"  #: or "cuda", which draws other training prompts from the same seed
    )
    prompts: int = 2000  #: test prompts
    probe: bool = False  #: record where the model looks, and leave out its weights

    def __post_init__(self) -> None:
        validation.whole("prompts", self.prompts, minimum=1)
        self.environment.check_neighbours(self.recipe.neighbours)
        if self.device not in ("cpu", "cuda"):
            raise ValueError(f"device must be 'cpu' or 'cuda', got {self.device!r}")

    def pieces(self) -> list[Piece]:
        return [
            Piece(
                "workspace-1",
                train_and_examine,
                plain(asdict(self)),
                self._cost(),
                resumable=True,
                extras={"torch": transformers.NEEDS_TORCH},
            )
        ]

    def assemble(self, records: list[Record]) -> Record:
        return records[0]

    def _cost(self) -> Cost:
        shape, world, recipe = self.shape, self.environment, self.recipe
        seen, width = recipe.neighbours or world.n, shape.width
        each_example = (
            2 * world.ambient + width + 2 * shape.blocks * shape.heads * shape.tokens
        )
        each_token = shape.blocks * (8 * width + 2 * shape.hidden)
        products = width * (seen * each_example + shape.tokens * each_token)
        work = 6 * products + 1e5 * seen  # the second term draws the examples
        each_prompt = work / (4e10 if self.device == "cpu" else 4e13)
        drawing = world.n * (world.ambient + 48) * (3e-8 if seen == world.n else 5e-9)
        return Cost(
            seconds=recipe.updates * recipe.batch * each_prompt + self.prompts * drawing,
            gigabytes=0.5 + 4e-9 * recipe.batch * seen * (6 * world.ambient + 8 * width),
        )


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
    import torch

    from iclbook.manifold.transformers.workspace.examination import examine
    from iclbook.manifold.transformers.workspace.training import Training, load_weights

    if device == "cuda" and not torch.cuda.is_available():
        raise ValueError("device is 'cuda', but PyTorch sees no GPU")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # sharp attention breeds them, and they are very slow
    world, plan = Environment(**environment), Recipe(**recipe)
    training = Training(world, Shape(**shape), plan, device)
    if resume:
        training.restore(resume)
    tqdm.set_lock(threading.RLock())  # its own would outlive a worker that is killed
    kept_at = time.monotonic()
    steps = range(training.done, plan.updates)
    for _ in tqdm(
        steps, initial=steps.start, total=steps.stop, unit="update", disable=None
    ):
        training.update()
        if (
            time.monotonic() - kept_at > CHECKPOINT_SECONDS
            or training.done == plan.updates
        ):
            keep(training.state())
            kept_at = time.monotonic()

    state = training.state()
    # The stored weights are halved in size, and they are the ones that sit the test.
    weights = {
        k: v.astype(np.float16) for k, v in state.items() if k.startswith("weights.")
    }
    load_weights(training.model, weights)
    answers = examine(
        training.model, world, "test", prompts, plan.neighbours, probe=probe
    )
    torch.set_flush_denormal(False)
    return answers | {"losses": state["losses"]} | ({} if probe else weights)
