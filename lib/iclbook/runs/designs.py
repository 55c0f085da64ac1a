"""The heavy runs of Part II, shared by the chapters that show them and by the catalogue.

The defaults are the stored ones.
"""

from functools import partial

import numpy as np

from iclbook.manifold.tasks import OCTAVES
from iclbook.runs.adaptation_run import AdaptationRun
from iclbook.runs.risk_curve import RiskCurve, RiskPoint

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
