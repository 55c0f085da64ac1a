"""The heavy runs of Part II, shared by the chapters that show them and by the catalogue.

The defaults are the stored ones.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from iclbook.manifold.environment import Environment
from iclbook.manifold.tasks import OCTAVES
from iclbook.manifold.transformers.workspace.recipe import Recipe, Shape
from iclbook.runs.adaptation_run import AdaptationRun
from iclbook.runs.baseline_run import BaselineRun
from iclbook.runs.risk_curve import RiskCurve, RiskPoint
from iclbook.runs.workspace_run import WorkspaceRun

#: For each (d, α), the first n and the bandwidth multiplier. Windows then start with a few
#: hundred examples, enough to keep terms in 1/count small, and end with under 50,000.
RATE_PAIRS = {
    (1, 0.75): (1e5, 0.7),
    (1, 1.5): (1e4, 0.5),
    (2, 0.75): (1e6, 1.5),
    (2, 1.5): (1e6, 0.7),
    (2, 2.5): (3e4, 0.8),
    (4, 1.5): (1e6, 1.2),
}


def sizes(first: float, decades: float) -> list[int]:
    """Seven values of n, evenly spaced on a logarithmic scale."""
    return [round(n) for n in (first * np.logspace(0, decades, 7)).tolist()]


def rate_curve(
    pair: tuple[int, float],
    *,
    octaves: int = OCTAVES,
    decades: float = 3,
    prompts: int = 1500,
    sigma: float = 0.1,
    seed: int = 0,
) -> RiskCurve:
    (dim, smoothness), (first, multiplier) = pair, RATE_PAIRS[pair]
    point = partial(RiskPoint, dims=[dim], smoothness=[smoothness], ambient=dim + 3)
    run = partial(
        point, multiplier=multiplier, octaves=octaves, prompts=prompts, sigma=sigma
    )
    return RiskCurve([run(n=n, seed=seed) for n in sizes(first, decades)])


def unequal_curve(
    *, decades: float = 3, prompts: int = 1500, sigma: float = 0.1, seed: int = 0
) -> RiskCurve:
    """Seven sizes of a mixture, then each of its components at the middle size, on new prompts."""
    point = partial(
        RiskPoint,
        dims=[1, 2, 2, 4],
        smoothness=[0.75, 0.75, 1.5, 1.5],
        masses=[0.4, 0.1, 0.3, 0.2],
        ambient=8,
        multiplier=1.3,
        prompts=prompts,
        sigma=sigma,
    )
    ns = sizes(1e6, decades)
    alone = [point(n=ns[3], component=k, seed=seed + 1 + k) for k in range(4)]
    return RiskCurve([point(n=n, seed=seed) for n in ns] + alone)


def growth_curve(
    eta: float,
    *,
    dim: int = 2,
    smoothness: float = 1.5,
    decades: float = 4,
    prompts: int = 1000,
    sigma: float = 0.1,
    seed: int = 0,
) -> RiskCurve:
    """K = 4 (n/n₀)^η equal components, stacked in a unit box of five more dimensions."""
    ns = sizes(4 * 60 ** ((2 * smoothness + dim) / (2 * smoothness)) * 4**dim, decades)
    point = partial(RiskPoint, dims=[dim], smoothness=[smoothness], ambient=dim + 6)
    counts = [round(4 * (n / ns[0]) ** eta) for n in ns]
    return RiskCurve(
        [
            point(
                n=n,
                copies=k,
                separation=round(k**-0.2, 6),
                prompts=prompts,
                sigma=sigma,
                seed=seed,
            )
            for n, k in zip(ns, counts, strict=True)
        ]
    )


def adaptation_run(
    *, n: int = 10_000, data_sets: int = 12, sigma: float = 0.1, seed: int = 0
) -> AdaptationRun:
    return AdaptationRun(
        dims=[1, 2, 2, 2, 4, 6, 8],
        smoothness=[0.75, 0.75, 1.5, 3, 1.5, 3, 0.75],
        masses=[0.08, 0.12, 0.15, 0.15, 0.15, 0.17, 0.18],
        ambient=16,
        n=n,
        data_sets=data_sets,
        sigma=sigma,
        seed=seed,
    )


def workspace_experiment(
    *,
    budgets: Sequence[int] = (100_000, 200_000, 500_000, 1_000_000),
    neighbours: int = 128,
    learning_rate: float = 1e-3,
    environment: Environment | None = None,
    device: str = "cpu",
    prompts: int = 2000,
    tuning_prompts: int = 1200,
    seed: int = 0,
) -> tuple[list[WorkspaceRun], list[BaselineRun]]:
    """A model for each budget; the baselines on its neighbours, and on the whole context."""
    world = environment or Environment()
    recipe = partial(
        Recipe, neighbours=neighbours, learning_rate=learning_rate, seed=seed
    )
    model = partial(WorkspaceRun, environment=world, device=device, prompts=prompts)
    rivals = partial(
        BaselineRun, environment=world, tuning_prompts=tuning_prompts, prompts=prompts
    )
    return (
        [model(recipe=recipe(tasks=tasks)) for tasks in budgets],
        [rivals(neighbours=neighbours), rivals(neighbours=0)],
    )


def ablation_runs(
    *,
    n: int = 256,
    updates: int = 2000,
    sigma: float = 0.1,
    prompts: int = 2000,
    seeds: int = 3,
    seed: int = 0,
) -> dict[str, list[WorkspaceRun]]:
    """A small model on a whole context, then one change at a time, each for several seeds."""
    world = Environment(
        dims=[1, 1, 2, 2],
        smoothness=[0.75, 3, 0.75, 3],
        masses=[0.25] * 4,
        ambient=16,
        n=n,
        sigma=sigma,
    )
    shape = Shape(width=32, blocks=2, heads=2, tokens=8, hidden=64)

    def runs(
        batches: float = 1,
        steps: float = 1,
        world: Environment = world,
        shape: Shape = shape,
    ) -> list[WorkspaceRun]:
        recipe = Recipe(
            tasks=Recipe.batch * math.ceil(batches * updates),
            updates=math.ceil(steps * updates),
            learning_rate=3e-3,
        )
        run = partial(
            WorkspaceRun, environment=world, shape=shape, prompts=prompts, probe=True
        )
        return [run(recipe=replace(recipe, seed=seed + k)) for k in range(seeds)]

    return {
        "reference": runs(),
        "no distance feature": runs(shape=replace(shape, distance_feature=False)),
        "no self-attention": runs(shape=replace(shape, self_attention=False)),
        "one workspace token": runs(shape=replace(shape, tokens=1)),
        "short context": runs(world=replace(world, n=n // 4)),
        "long context": runs(world=replace(world, n=4 * n)),
        "a hundredth of the tasks": runs(batches=0.01),
        "a tenth of the tasks": runs(batches=0.1),
        "a tenth of the tasks, three passes": runs(batches=0.1, steps=0.3),
        "a tenth of the tasks, one pass": runs(batches=0.1, steps=0.1),
    }


def ablation_baselines(runs: dict[str, list[WorkspaceRun]]) -> list[BaselineRun]:
    """On the same test prompts, for the three contexts in order of length."""
    models = [runs[name][0] for name in ("short context", "reference", "long context")]
    return [
        BaselineRun(
            environment=m.environment, tuning_prompts=m.prompts // 4, prompts=m.prompts
        )
        for m in models
    ]
