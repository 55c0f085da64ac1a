"""The risk of Algorithm 1 on the paper's own pairs of dimension and smoothness."""

from functools import partial

from iclbook.experiments.rates import RiskCurve, RiskPoint, sizes
from iclbook.experiments.stored import StoredResult

__all__ = ["FILLED", "STRATA", "filling_curve", "stratum_curve"]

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
    pair: tuple[int, float],
    *,
    span: float = 1,
    prompts: int = 400,
    sigma: float = 0.1,
    seed: int = 0,
) -> RiskCurve:
    """A request for the risk of Algorithm 1 at seven values of n, on one manifold.

    Parameters
    ----------
    pair
        Its dimension and smoothness, a key of `STRATA`.
    span
        The share of that pair's decades of n that is covered.
    prompts, sigma, seed
        As in `measure_risk`.

    Examples
    --------
    >>> from iclbook.experiments import paper_strata
    >>> [point.n for point in paper_strata.stratum_curve((2, 3)).points][::3]
    [1000000, 10000000, 100000000]
    """
    first, decades, multiplier = STRATA[pair]
    point = _points(pair, prompts, sigma, seed)
    return RiskCurve(
        [point(n=n, multiplier=multiplier) for n in sizes(first, span * decades)]
    )


def filling_curve(
    pair: tuple[int, float], *, prompts: int = 200, sigma: float = 0.1, seed: int = 0
) -> RiskCurve:
    """A request for the risk in one window of radius 0.1, as n grows and fills it.

    The window holds roughly 600, 2,400 and 9,600 examples.

    Parameters
    ----------
    pair
        The manifold's dimension and smoothness.
    prompts, sigma, seed
        As in `measure_risk`.

    Examples
    --------
    >>> from iclbook.experiments import paper_strata
    >>> points = paper_strata.filling_curve((2, 3)).points
    >>> [round(float(p.multiplier * p.n ** (-1 / 8)), 4) for p in points]
    [0.1, 0.1, 0.1]
    """
    (dim, smoothness), point = pair, _points(pair, prompts, sigma, seed)
    # A cap of radius h covers about hᵈ/√(2πd) of a unit sphere.
    ns = [round(m * (6.28 * dim) ** 0.5) * 10**dim for m in (600, 2400, 9600)]
    scales = [n ** (1 / (2 * smoothness + dim)) for n in ns]
    return RiskCurve(
        [
            point(n=n, multiplier=round(FILLING_RADIUS * scale, 6))
            for n, scale in zip(ns, scales, strict=True)
        ]
    )


def _points(
    pair: tuple[int, float], prompts: int, sigma: float, seed: int
) -> partial[RiskPoint]:
    dim, smoothness = pair
    shape = partial(RiskPoint, dims=[dim], smoothness=[smoothness], ambient=dim + 3)
    return partial(shape, prompts=prompts, sigma=sigma, seed=seed)


STORED = StoredResult(
    "The risk of Algorithm 1 on the paper's strata, in geometry/paper_strata",
    [*map(filling_curve, FILLED), *map(stratum_curve, STRATA)],
    spots=[15, 18, 39],
)
