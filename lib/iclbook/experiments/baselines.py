"""The classical estimators on an environment's test prompts, tuned on other prompts."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from iclbook import validation
from iclbook.cost import Cost
from iclbook.experiments.stored import (
    Experiment,
    OneRecord,
)
from iclbook.manifold import baselines
from iclbook.manifold.environment import SEPARATION, Environment, Split
from iclbook.manifold.prompts import Prompt, gigabytes
from iclbook.runs.pieces import Arrays, Piece, as_json

__all__ = ["BaselineRun"]

Methods = dict[str, Callable[[Prompt], float]]
_TUNED = {
    "lp_cv": baselines.LP_CV,
    "ridge_lp": baselines.RIDGE_LP,
    "kernel_average": baselines.KERNEL_AVERAGE,
}


@dataclass(frozen=True, kw_only=True)
class BaselineRun(OneRecord):
    """A request for the classical estimators on the test prompts of a `WorkspaceRun`.

    Parameters
    ----------
    environment
        The law of the prompts.
    neighbours
        How many of the nearest examples they see, or 0 for all.
    tuning_prompts, prompts
        The numbers of prompts on which they are tuned, and tested.

    Examples
    --------
    >>> from iclbook import runs
    >>> from iclbook.experiments import ablations
    >>> request = ablations.STORED.requests[-1]
    >>> runs.load_or_compute(request).arrays["settings.lp_cv"].shape
    (4, 2)
    """

    environment: Environment = field(default_factory=Environment)
    neighbours: int = 0
    tuning_prompts: int = 1200
    prompts: int = 2000

    def __post_init__(self) -> None:
        for name in ("tuning_prompts", "prompts"):
            validation.whole(name, getattr(self, name), minimum=1)
        validation.whole("neighbours", self.neighbours, minimum=0)
        self.environment.check_neighbours(self.neighbours)

    def pieces(self) -> list[Piece]:
        needs = cost(self.environment, self.neighbours, self.tuning_prompts, self.prompts)
        return [Piece(BASELINES.name, tune_and_examine, as_json(asdict(self)), needs)]


def cost(world: Environment, neighbours: int, tuning_prompts: int, prompts: int) -> Cost:
    seen = neighbours or world.n * max(world.masses)
    tuning = tuning_prompts * (0.02 + 2e-5 * seen)
    drawing = (tuning_prompts + prompts) * 5e-9 * world.n * (world.ambient + 48)
    return Cost(tuning + drawing, gigabytes(world.n, world.ambient))


def tune_and_examine(
    environment: dict[str, Any], neighbours: int, tuning_prompts: int, prompts: int
) -> Arrays:
    world = Environment(**environment)
    settings = tune(world, neighbours, tuning_prompts)
    return (
        examine(world, "test", neighbours, methods(world, settings), prompts) | settings
    )


def tune(
    world: Environment,
    neighbours: int,
    prompts: int,
    grids: dict[str, baselines.Baseline] = _TUNED,
) -> Arrays:
    tuned = baselines.tune_together(
        list(grids.values()),
        (_draw(world, "tuning", number, neighbours) for number in range(prompts)),
        world.mixture,
        world.n,
    )
    return {
        f"settings.{name}": np.array(method.settings)
        for name, method in zip(grids, tuned, strict=True)
    }


def methods(world: Environment, settings: Arrays) -> Methods:
    """Algorithm 1 takes LP-CV's bandwidths, so that the two differ in the tangent alone."""
    tuned = {
        name: baselines.Tuned(
            baseline, world.mixture, world.n, settings[f"settings.{name}"].tolist()
        )
        for name, baseline in _TUNED.items()
        if f"settings.{name}" in settings
    }
    tuned["algorithm_1"] = replace(tuned["lp_cv"], baseline=baselines.ALGORITHM_1)
    return {name: method.predict for name, method in tuned.items()}


def examine(
    world: Environment, split: Split, neighbours: int, methods: Methods, prompts: int
) -> Arrays:
    rows = [
        [
            prompt.component,
            prompt.target,
            *(method(prompt) for method in methods.values()),
        ]
        for prompt in (
            _draw(world, split, number, neighbours) for number in range(prompts)
        )
    ]
    components, *columns = np.array(rows, np.float32).T
    names = ["targets", *(f"predictions.{name}" for name in methods)]
    return {"components": components.astype(int)} | dict(zip(names, columns, strict=True))


def _draw(world: Environment, split: Split, number: int, neighbours: int) -> Prompt:
    # No window is wider than this, so the rest of the context need not be drawn.
    widest = max(baselines.PAPER_MULTIPLIERS) * world.mixture.bandwidths(world.n)
    return world.seen(split, number, neighbours, np.maximum(widest, SEPARATION))


def _first_prompts(piece: Piece, kept: Arrays) -> tuple[Arrays, Arrays]:
    world = Environment(**piece.parameters["environment"])
    fresh = examine(
        world, "test", piece.parameters["neighbours"], methods(world, kept), 8
    )
    return fresh, {name: kept[name][:8] for name in fresh}


BASELINES = Experiment(
    "baselines-1",
    {
        "targets, components, predictions.METHOD": "for each test prompt",
        "settings.METHOD": "each component's multiplier and ridge",
    },
    _first_prompts,
    axes={"targets, components, predictions": "prompt", "settings": "component setting"},
    ticks=lambda _: {"setting": ["multiplier", "ridge"]},
)
