"""The classical estimators on an environment's test prompts, tuned on other prompts."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from iclbook import validation
from iclbook.cost import Cost
from iclbook.manifold import baselines
from iclbook.manifold.environment import SEPARATION, Environment, Split
from iclbook.manifold.prompts import Prompt, gigabytes
from iclbook.runs.pieces import Arrays, Piece, Record, plain

_TUNED = {
    "lp_cv": baselines.LP_CV,
    "ridge_lp": baselines.RIDGE_LP,
    "kernel_average": baselines.KERNEL_AVERAGE,
}


@dataclass(frozen=True, kw_only=True)
class BaselineRun:
    """The result is the piece's record; docs/results.md lists its arrays."""

    environment: Environment = field(default_factory=Environment)
    neighbours: int = 0  #: how many of the nearest examples they see; 0 for all
    tuning_prompts: int = 1200
    prompts: int = 2000

    def __post_init__(self) -> None:
        for name in ("tuning_prompts", "prompts"):
            validation.whole(name, getattr(self, name), minimum=1)
        validation.whole("neighbours", self.neighbours, minimum=0)
        self.environment.check_neighbours(self.neighbours)

    def pieces(self) -> list[Piece]:
        world = self.environment
        seen = self.neighbours or world.n * max(world.masses)
        tuning = self.tuning_prompts * (0.02 + 2e-5 * seen)
        drawing = (
            (self.tuning_prompts + self.prompts) * 5e-9 * world.n * (world.ambient + 48)
        )
        cost = Cost(tuning + drawing, gigabytes(world.n, world.ambient))
        return [Piece("baselines-1", tune_and_examine, plain(asdict(self)), cost)]

    def assemble(self, records: list[Record]) -> Record:
        return records[0]


def tune_and_examine(
    environment: dict[str, Any], neighbours: int, tuning_prompts: int, prompts: int
) -> Arrays:
    world = Environment(**environment)
    tuned = baselines.tune_together(
        list(_TUNED.values()),
        (draw(world, "tuning", number, neighbours) for number in range(tuning_prompts)),
        world.mixture,
        world.n,
    )
    settings = {name: np.array(t.settings) for name, t in zip(_TUNED, tuned, strict=True)}
    return examine(world, neighbours, settings, prompts) | {
        f"settings.{name}": chosen for name, chosen in settings.items()
    }


def examine(
    world: Environment, neighbours: int, settings: Arrays, prompts: int
) -> Arrays:
    """Algorithm 1 takes LP-CV's bandwidths, so that the two differ in the tangent alone."""
    methods = {
        name: baselines.Tuned(baseline, world.mixture, world.n, settings[name].tolist())
        for name, baseline in _TUNED.items()
    }
    methods["algorithm_1"] = replace(methods["lp_cv"], baseline=baselines.ALGORITHM_1)
    rows = [
        [prompt.component, prompt.target, *(m.predict(prompt) for m in methods.values())]
        for prompt in (
            draw(world, "test", number, neighbours) for number in range(prompts)
        )
    ]
    components, *columns = np.array(rows, np.float32).T
    names = ["targets", *(f"predictions.{name}" for name in methods)]
    return {"components": components.astype(int)} | dict(zip(names, columns, strict=True))


def draw(world: Environment, split: Split, number: int, neighbours: int) -> Prompt:
    if neighbours:
        return world.nearest(split, number, neighbours)
    # No window is wider than this, so the rest of the context need not be drawn.
    widest = max(baselines.PAPER_MULTIPLIERS) * world.mixture.bandwidths(world.n)
    return world.prompt(split, number, np.maximum(widest, SEPARATION))
