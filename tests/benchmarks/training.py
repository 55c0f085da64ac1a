"""Time a training prompt of the workspace transformer, exact and sampled, on one thread.

    python tests/benchmarks/training.py

An update draws its prompts, runs the model forwards and backwards, and moves the weights.
"""

import time

import torch

from iclbook.experiments import whole_context
from iclbook.manifold import Environment
from iclbook.manifold.transformers import Recipe
from iclbook.manifold.transformers.workspace.recipe import BEST_RECIPE

RECIPES = {
    # The paper passes its prompts one at a time, which is also the quickest way here.
    "exact": Recipe(tasks=1000, batch=1, strata=None),
    "sampled, the paper's optimiser": Recipe(tasks=1000),
    "sampled, our recipe": BEST_RECIPE,
}


def seconds_a_prompt(training):
    start = time.process_time()
    training.update()
    return (time.process_time() - start) / training.recipe.batch


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    trainings = [whole_context.start(r, Environment()) for r in RECIPES.values()]
    turns = [list(map(seconds_a_prompt, trainings)) for _ in range(7)]
    best = list(map(min, zip(*turns, strict=True)))
    for name, seconds in zip(RECIPES, best, strict=True):
        print(
            f"{name:28} {1e3 * seconds:6.1f} ms, {best[0] / seconds:4.0f} times cheaper"
        )
