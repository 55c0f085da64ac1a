"""`LocalRegressor` on the very data sets on which `adaptation_run` measures the oracles."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from iclbook import manifold
from iclbook.cost import Cost
from iclbook.experiments.adaptation import AdaptationRun, adaptation_run, data_set
from iclbook.experiments.stored import Experiment, StoredResult
from iclbook.runs.pieces import Arrays, Piece, Record
from iclbook.validation import Array

__all__ = ["RegressorResult", "regressor_run"]


@dataclass(frozen=True)
class RegressorResult:
    """The result of `regressor_run`. Arrays have the axes data set, component, query.

    Attributes
    ----------
    misses, std
        The prediction less the noiseless task, and the error bar that came with it.
    dim, degree
        What was used at each query.
    provenance
        When and with what each data set was computed.

    Examples
    --------
    >>> from iclbook import runs
    >>> from iclbook.experiments import adaptation, local_regressor
    >>> request = local_regressor.regressor_run(adaptation.adaptation_run())
    >>> runs.load_or_compute(request).misses.shape
    (12, 7, 30)
    """

    misses: Array
    std: Array
    dim: Array
    degree: Array
    provenance: list[dict[str, Any]]


@dataclass(frozen=True)
class RegressorRun:
    oracles: AdaptationRun

    def pieces(self) -> list[Piece]:
        seconds = 3 + 1e-3 * min(self.oracles.n, 30_000) + 2e-5 * self.oracles.n
        cost = Cost(seconds, self.oracles.cost().gigabytes)
        return [
            Piece(REGRESSOR.name, predict, piece.parameters, cost)
            for piece in self.oracles.pieces()
        ]

    def assemble(self, records: list[Record]) -> RegressorResult:
        arrays = {
            name: np.array([r.arrays[name] for r in records])
            for name in records[0].arrays
        }
        return RegressorResult(**arrays, provenance=[r.provenance for r in records])


def regressor_run(oracles: AdaptationRun) -> RegressorRun:
    """A request for the predictions of `LocalRegressor`, with nothing given.

    Parameters
    ----------
    oracles
        A request from `adaptation_run`, whose data sets and queries are used.

    Examples
    --------
    >>> from iclbook.experiments import adaptation, local_regressor
    >>> len(local_regressor.regressor_run(adaptation.adaptation_run(data_sets=3)).pieces())
    3
    """
    return RegressorRun(oracles)


def predict(**parameters: Any) -> Arrays:
    _, data, held = data_set(**parameters)
    x, y = np.delete(data.x, held, axis=0), np.delete(data.y, held)
    model, rows = manifold.LocalRegressor().fit(x, y), held.ravel()
    values, std = model.predict(data.x[rows], return_std=True)
    used = model.structure(data.x[rows])
    found = {"misses": values - data.clean[rows], "std": std}
    found |= {name: used[name].to_numpy(float) for name in ("dim", "degree")}
    return {name: array.reshape(held.shape) for name, array in found.items()}


REGRESSOR = Experiment(
    "regressor-1",
    {
        "misses": "the prediction less the noiseless task, at each query of one data set",
        "std": "its error bar",
        "dim, degree": "what was used there",
    },
    lambda piece, kept: (piece.function(**piece.parameters), kept),
    axes={"misses, std, dim, degree": "component query"},
)
STORED = StoredResult(
    "LocalRegressor beside the oracles, in beyond/adaptation",
    [regressor_run(adaptation_run())],
)
