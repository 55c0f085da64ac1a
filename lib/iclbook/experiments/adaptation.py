"""Plain leave-one-out, beside every fixed choice that an oracle could make."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import special

from iclbook import manifold, validation
from iclbook.cost import Cost
from iclbook.experiments import plain_selection
from iclbook.experiments.stored import (
    Experiment,
    StoredResult,
)
from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.local_polynomial import intercept_weights
from iclbook.manifold.estimators.regression import Structure, equivalent_kernel
from iclbook.manifold.estimators.window import Window
from iclbook.manifold.prompts import gigabytes
from iclbook.runs.pieces import Arrays, Piece, Record, as_json
from iclbook.validation import Array, Sizes

__all__ = ["SHARES", "AdaptationResult", "adaptation_run"]

MAX_DATA_SETS = 1000
#: The oracle's windows, by the share of a unit sphere that they would cover.
SHARES = 2 ** (-np.arange(19) / 2)


@dataclass(frozen=True)
class AdaptationResult:
    """The result of `adaptation_run`. Arrays start with the axes data set, component.

    Attributes
    ----------
    adaptive
        The mean squared error with everything chosen by plain leave-one-out.
    fixed
        The same on the true tangent, by degree and by window as in `SHARES`; inf where
        not tried.
    chosen
        The dimension, degree and bandwidth that it chose at the first query.
    provenance
        When and with what each data set was computed.

    Examples
    --------
    >>> from iclbook import runs
    >>> from iclbook.experiments import adaptation
    >>> runs.load_or_compute(adaptation.adaptation_run()).adaptive.shape
    (12, 7)
    """

    adaptive: Array
    fixed: Array
    chosen: Array
    provenance: list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class AdaptationRun:
    """A piece is one data set, with `queries` examples of each component held out."""

    n: int
    dims: Sequence[int]
    smoothness: Sequence[float]
    masses: Sequence[float]
    ambient: int
    sigma: float = 0.1
    queries: int = 30
    data_sets: int
    seed: int = 0

    def __post_init__(self) -> None:
        if validation.whole("data_sets", self.data_sets, minimum=1) > MAX_DATA_SETS:
            raise ValueError(
                f"data_sets must be at most {MAX_DATA_SETS}, got {self.data_sets}"
            )
        queries = validation.whole("queries", self.queries, minimum=1)
        if (fewest := self.n * min(self.masses)) < 4 * queries + 40:
            raise ValueError(
                f"n must give every component {4 * queries + 40} examples, to hold out "
                f"{queries} of them, and n = {self.n} gives one {fewest:.0f}"
            )

    def cost(self) -> Cost:
        sizes = self.n * np.array(self.masses)
        # A component that is larger than a patch is cross-validated anew for each query.
        tunings = np.where(sizes > plain_selection.PATCH_SIZE, self.queries + 1, 2)
        seconds = np.sum(
            tunings * np.minimum(sizes, 4000) * 6e-4 + self.queries * sizes * 4e-5
        )
        return Cost(float(seconds), 0.3 + gigabytes(self.n, self.ambient))

    def pieces(self) -> list[Piece]:
        shared = {
            name: v for name, v in as_json(asdict(self)).items() if name != "data_sets"
        }
        return [
            Piece(ADAPTATION.name, compare, shared | {"number": number}, self.cost())
            for number in range(self.data_sets)
        ]

    def assemble(self, records: list[Record]) -> AdaptationResult:
        arrays = {
            name: np.array([r.arrays[name] for r in records])
            for name in records[0].arrays
        }
        return AdaptationResult(**arrays, provenance=[r.provenance for r in records])


def adaptation_run(
    *, n: int = 10_000, data_sets: int = 12, sigma: float = 0.1, seed: int = 0
) -> AdaptationRun:
    """A request for plain leave-one-out beside every fixed choice, on seven components.

    Parameters
    ----------
    n, data_sets
        The examples in a data set, and the number of those.
    sigma
        The standard deviation of the labels' noise.
    seed
        It fixes the data.

    Examples
    --------
    >>> from iclbook.experiments import adaptation
    >>> len(adaptation.adaptation_run(data_sets=3).pieces())
    3
    """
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


def data_set(
    n: int, sigma: float, queries: int, seed: int, number: int, **structure: Any
) -> tuple[manifold.Mixture, manifold.Prompt, Sizes]:
    """The mixture, its examples, and for each component the rows that are held out."""
    mixture = manifold.Mixture.random(**structure, separation=3, covariate_noise=1e-4)
    data = manifold.sample_prompt(
        np.random.default_rng([seed, number]), mixture, n, sigma=sigma
    )
    rows = [np.flatnonzero(data.components == k) for k in range(len(mixture.masses))]
    return mixture, data, np.array([each[:queries] for each in rows])


def compare(
    n: int,
    sigma: float,
    queries: int,
    seed: int,
    number: int,
    only: slice = slice(None),
    **structure: Any,
) -> Arrays:
    """`only` picks some of the components."""
    mixture, data, held = data_set(n, sigma, queries, seed, number, **structure)
    x, y = np.delete(data.x, held, axis=0), np.delete(data.y, held)
    adaptive, fixed, chosen = [], [], []
    for part, rows in zip(mixture.components[only], held[only], strict=True):
        select = plain_selection.Selector(x, y)
        structures = [select.choose(query) for query in data.x[rows]]
        predictions = [
            _algorithm_1(x, y, query, structure)
            for query, structure in zip(data.x[rows], structures, strict=True)
        ]
        adaptive.append(np.mean((predictions - data.clean[rows]) ** 2))
        first = structures[0]
        chosen.append([first.dim, first.smoothness - 1, first.bandwidth])
        told = [
            _oracle_predictions(part, x, y, data.x[row], data.latent[row]) for row in rows
        ]
        fixed.append(np.mean((told - data.clean[rows, None, None]) ** 2, axis=0))
    return {
        "adaptive": np.array(adaptive),
        "fixed": np.array(fixed),
        "chosen": np.array(chosen),
    }


def _algorithm_1(x: Array, y: Array, query: Array, chosen: Structure) -> float:
    window = Window.occupied(x, query, chosen.bandwidth)
    return float(
        equivalent_kernel(window, chosen.dim, chosen.smoothness) @ y[window.rows]
    )


def _oracle_predictions(
    part: manifold.Ellipsoid, x: Array, y: Array, query: Array, latent: Array
) -> Array:
    """Predictions on the true tangent space, for each degree and window."""
    basis = part.tangent_basis((latent - part.centre) @ part.frame / part.semi_axes)
    radii = 2 * np.sqrt(special.betaincinv(part.dim / 2, part.dim / 2, SHARES))
    highest = max(
        monomials.affordable_degree(
            part.dim, plain_selection.MAX_DEGREE, plain_selection.MAX_CHOSEN_COEFFICIENTS
        ),
        min(int(np.ceil(part.smoothness)) - 1, plain_selection.MAX_DEGREE),
    )
    near = Window.around(x, query, radii[0]).rows
    predictions = np.full((plain_selection.MAX_DEGREE + 1, len(radii)), np.inf)
    for column, radius in enumerate(radii):
        window = Window.around(x[near], query, radius)
        labels = y[near[window.rows]]
        predictions[: highest + 1, column] = [
            intercept_weights(window, basis, degree) @ labels if len(labels) else 0
            for degree in range(highest + 1)
        ]
    return predictions


def _first_component(piece: Piece, kept: Arrays) -> tuple[Arrays, Arrays]:
    fresh = piece.function(**piece.parameters, only=slice(1))
    return fresh, {name: array[:1] for name, array in kept.items()}


ADAPTATION = Experiment(
    "adaptation-1",
    {
        "adaptive": "each component's mean squared error on one data set",
        "fixed": "the same by component, degree and window; `inf` where not tried",
        "chosen": "each component's dimension, degree and bandwidth, at its first query",
    },
    _first_component,
    axes={
        "adaptive": "component",
        "fixed": "component degree window",
        "chosen": "component choice",
    },
    ticks=lambda _: {"window": SHARES, "choice": ["dim", "degree", "bandwidth"]},
)
STORED = StoredResult(
    "Plain leave-one-out beside the oracles, in beyond/adaptation",
    [adaptation_run()],
    spots=[3],
)
