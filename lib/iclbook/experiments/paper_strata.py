"""The risk of Algorithm 1 on the paper's own pairs of dimension and smoothness."""

from typing import Any

from iclbook.experiments.rates import RiskCurve, one_manifold, sizes
from iclbook.experiments.stored import StoredResult

#: For each (d, α), the first n, the decades of n and the bandwidth multiplier. A high d
#: needs many decades to shrink the window at all, and a high α needs full windows.
STRATA = {
    (4, 0.75): (1e8, 5, 1.5),
    (6, 0.75): (1e10, 6, 1.5),
    (8, 0.75): (1e11, 6, 1.6),
    (6, 1.5): (1e11, 4, 1.0),
    (8, 1.5): (1e13, 4, 1.1),
    (2, 3): (1e6, 2, 0.5),
    (4, 3): (1e8, 2, 0.7),
}
#: The pairs whose bias depends on how full the window is.
FILLED = [(6, 1.5), (8, 1.5), (2, 3), (4, 3), (6, 3), (8, 3)]
FILLING_RADIUS = 0.1


def stratum_curve(
    pair: tuple[int, float], *, span: float = 1, prompts: int = 400, **options: Any
) -> RiskCurve:
    """On one of `STRATA`, over the share `span` of its decades. Options are a `RiskPoint`'s."""
    first, decades, multiplier = STRATA[pair]
    point = one_manifold(pair, multiplier=multiplier, prompts=prompts, **options)
    return RiskCurve([point(n=n) for n in sizes(first, span * decades)])


def filling_curve(
    pair: tuple[int, float], *, prompts: int = 200, **options: Any
) -> RiskCurve:
    """In one window of radius 0.1, as n grows and fills it with 600 to 9,600 examples."""
    (dim, smoothness), points = pair, []
    point = one_manifold(pair, prompts=prompts, **options)
    for inside in (600, 2400, 9600):
        # A cap of radius h covers about hᵈ/√(2πd) of a unit sphere.
        n = round(inside * (6.28 * dim) ** 0.5) * 10**dim
        multiplier = FILLING_RADIUS * n ** (1 / (2 * smoothness + dim))
        points.append(point(n=n, multiplier=round(multiplier, 6)))
    return RiskCurve(points)


STORED = StoredResult(
    "The risk of Algorithm 1 on the paper's strata, in geometry/paper_strata",
    [*map(filling_curve, FILLED), *map(stratum_curve, STRATA)],
    spots=[15, 18, 39],
)
