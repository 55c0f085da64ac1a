"""The risk of Algorithm 1 along a list of settings, such as a growing n."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from iclbook import validation
from iclbook.cost import Cost
from iclbook.experiments.stored import Experiment, StoredResult, first_rows
from iclbook.manifold import risk
from iclbook.manifold.mixture import MAX_COMPONENTS, Mixture
from iclbook.manifold.tasks import OCTAVES
from iclbook.runs.pieces import Arrays, Piece, Record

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


@dataclass(frozen=True, kw_only=True)
class RiskPoint:
    """The arguments of `Mixture.random` and `measure_risk`, and one more."""

    n: int
    dims: Sequence[int]
    smoothness: Sequence[float]
    masses: Sequence[float] = (1.0,)
    copies: int = 1  #: a component's mass is shared among this many, stacked if above 1
    ambient: int
    separation: float = 1.0
    prompts: int
    sigma: float = 0.1
    multiplier: float = 1.0
    component: int | None = None
    octaves: int = OCTAVES
    seed: int = 0

    def mixture(self) -> Mixture:
        copies = validation.whole("copies", self.copies, minimum=1)
        if copies > MAX_COMPONENTS:
            raise ValueError(f"copies must be at most {MAX_COMPONENTS}, got {copies}")
        return Mixture.random(
            dims=np.repeat(self.dims, copies),
            smoothness=np.repeat(self.smoothness, copies),
            masses=np.repeat(self.masses, copies) / copies,
            ambient=self.ambient,
            separation=self.separation,
            stacked=copies > 1,
        )

    def cost(self) -> Cost:
        parts = zip(self.masses, self.dims, self.smoothness, strict=True)
        n, window = self.n / self.copies, (self.ambient, self.multiplier)
        costs = [risk.cost(n * mass, dim, alpha, *window) for mass, dim, alpha in parts]
        own = costs if self.component is None else [costs[self.component]]
        seconds = max(c.seconds for c in own) + 1e-5 * self.copies
        return Cost(self.prompts * seconds, max(c.gigabytes for c in own))


@dataclass(frozen=True)
class RiskCurveResult(risk.Errors):
    """Each array has a row for each point of a curve, and a column for each prompt."""

    provenance: list[dict[str, Any]]


@dataclass(frozen=True)
class RiskCurve:
    points: Sequence[RiskPoint]  #: all with the same number of prompts

    def pieces(self) -> list[Piece]:
        return [RISK.piece(measure, p.cost(), **asdict(p)) for p in self.points]

    def assemble(self, records: list[Record]) -> RiskCurveResult:
        names = records[0].arrays
        columns = {k: np.array([r.arrays[k] for r in records], float) for k in names}
        return RiskCurveResult(**columns, provenance=[r.provenance for r in records])


def measure(**parameters: Any) -> Arrays:
    point = RiskPoint(**parameters)
    options = ("prompts", "sigma", "multiplier", "component", "octaves", "seed")
    errors = risk.measure_risk(
        point.mixture(), point.n, **{name: getattr(point, name) for name in options}
    )
    return {name: column.astype(np.float32) for name, column in asdict(errors).items()}


def sizes(first: float, decades: float) -> list[int]:
    """Seven values of n, evenly spaced on a logarithmic scale."""
    return [round(n) for n in (first * np.logspace(0, decades, 7)).tolist()]


def one_manifold(pair: tuple[int, float], **options: Any) -> partial[RiskPoint]:
    """Makes points on a manifold of this dimension and smoothness."""
    dim, smoothness = pair
    shape = partial(RiskPoint, dims=[dim], smoothness=[smoothness], ambient=dim + 3)
    return partial(shape, **options)


def rate_curve(
    pair: tuple[int, float], *, decades: float = 3, prompts: int = 1500, **options: Any
) -> RiskCurve:
    """Over so many decades of n, on one of `RATE_PAIRS`. The options are a `RiskPoint`'s."""
    first, multiplier = RATE_PAIRS[pair]
    point = one_manifold(pair, multiplier=multiplier, prompts=prompts, **options)
    return RiskCurve([point(n=n) for n in sizes(first, decades)])


def unequal_curve(
    *, decades: float = 3, prompts: int = 1500, sigma: float = 0.1, seed: int = 0
) -> RiskCurve:
    """Seven sizes of an unequal mixture, and then its four components at the middle size."""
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


RISK = Experiment(
    "risk-2",
    {
        "error, bias, variance, count": "for each prompt: Algorithm 1's error, the same "
        "without label noise, its variance, and the examples in the window"
    },
    first_rows("prompts", 5),
    axes={"error, bias, variance, count": "prompt"},
)
STORED = StoredResult(
    "The risk of Algorithm 1 against n, in geometry/local_regression",
    [*map(rate_curve, RATE_PAIRS), rate_curve((2, 0.75), octaves=1), unequal_curve()],
    spots=[*(7 * curve + curve % 4 for curve in range(8)), -1],
)
