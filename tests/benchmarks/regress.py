"""Time one query of `manifold.regress` in the paper's environment, on one thread.

    python tests/benchmarks/regress.py

The yardstick is the plain numpy line that finds the distances to the query.
"""

import time
import timeit
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from iclbook import manifold
from iclbook.manifold.environment import Environment

MULTIPLIER = 6  # LP-CV's most frequent choice


def best_seconds(job):
    return min(timeit.repeat(job, timer=time.process_time, number=1, repeat=7))


def compare(world, k):
    part, h = (
        world.mixture.components[k],
        MULTIPLIER * world.mixture.bandwidths(world.n)[k],
    )
    p = manifold.sample_prompt(
        np.random.default_rng(k), world.mixture, world.n, component=k
    )
    structure = {"dim": part.dim, "smoothness": part.smoothness, "bandwidth": h}
    ours = best_seconds(partial(manifold.regress, p.x, p.y, p.query, **structure))
    yardstick = best_seconds(lambda: np.linalg.norm(p.x - p.query, axis=1))
    inside = np.sum(np.linalg.norm(p.x - p.query, axis=1) < h)
    print(
        f"d = {part.dim}, α = {part.smoothness:<4}, {inside:4} in the window: "
        f"{1e3 * ours:5.1f} ms, {ours / yardstick:.1f} yardsticks"
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        paper = Environment()
        for component in range(len(paper.masses)):
            compare(paper, component)
