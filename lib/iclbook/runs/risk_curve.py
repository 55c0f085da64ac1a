"""The risk of Algorithm 1 along a list of settings, such as a growing n."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from iclbook import validation
from iclbook.cost import Cost
from iclbook.manifold import risk
from iclbook.manifold.mixture import MAX_COMPONENTS, Mixture
from iclbook.manifold.tasks import OCTAVES
from iclbook.runs.pieces import Arrays, Piece, Record, plain


@dataclass(frozen=True, kw_only=True)
class RiskPoint:
    """The arguments of `Mixture.random` and `measure_risk`, and one more."""

    n: int
    dims: Sequence[int]
    smoothness: Sequence[float]
    masses: Sequence[float] = (1.0,)
    copies: int = (
        1  #: each component's mass is shared among this many, stacked if above 1
    )
    ambient: int
    separation: float = 1.0
    prompts: int
    sigma: float = 0.1
    multiplier: float = 1.0
    component: int | None = None
    octaves: int = OCTAVES
    seed: int = 0

    def mixture(self) -> Mixture:
        if (
            copies := validation.whole("copies", self.copies, minimum=1)
        ) > MAX_COMPONENTS:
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
        costs = [
            risk.cost(
                self.n * mass / self.copies, dim, alpha, self.ambient, self.multiplier
            )
            for mass, dim, alpha in parts
        ]
        own = costs if self.component is None else [costs[self.component]]
        seconds = max(c.seconds for c in own) + 1e-5 * self.copies
        return Cost(self.prompts * seconds, max(c.gigabytes for c in own))


@dataclass(frozen=True)
class RiskCurveResult(risk.Trials):
    """Arrays have a row for each point and a column for each prompt."""

    provenance: list[dict[str, Any]]


@dataclass(frozen=True)
class RiskCurve:
    points: Sequence[RiskPoint]  #: all with the same number of prompts

    def __post_init__(self) -> None:
        if len(counts := {point.prompts for point in self.points}) != 1:
            raise ValueError(
                f"points must share one number of prompts, got {sorted(counts)}"
            )

    def pieces(self) -> list[Piece]:
        return [Piece("risk-1", measure, plain(asdict(p)), p.cost()) for p in self.points]

    def assemble(self, records: list[Record]) -> RiskCurveResult:
        columns = {
            column.name: np.array([r.arrays[column.name] for r in records], dtype=float)
            for column in fields(risk.Trials)
        }
        return RiskCurveResult(**columns, provenance=[r.provenance for r in records])


def measure(**parameters: Any) -> Arrays:
    point = RiskPoint(**parameters)
    options = ("prompts", "sigma", "multiplier", "component", "octaves", "seed")
    trials = risk.measure_risk(
        point.mixture(), point.n, **{name: getattr(point, name) for name in options}
    )
    return {name: column.astype(np.float32) for name, column in asdict(trials).items()}
