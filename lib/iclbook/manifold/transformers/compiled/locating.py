"""The first stage of every comparator: where the query is, and which examples are near it."""

from collections.abc import Callable

import numpy as np

from iclbook.manifold.estimators.window import CUTOFF_SLOPE
from iclbook.manifold.mixture import Mixture
from iclbook.manifold.transformers.compiled.arithmetic import clip, gate, product
from iclbook.manifold.transformers.compiled.circuit import Circuit, Quantity, part
from iclbook.manifold.transformers.compiled.estimator import Estimator


def locate(
    circuit: Circuit,
    estimator: Estimator,
    select: Callable[[Circuit, Quantity, Mixture], Quantity],
) -> tuple[Quantity, Quantity, Quantity]:
    """A switch for each component, z within ±1, and the cutoff over the expected count."""
    x, is_query, mixture = circuit.inputs[:-2], circuit.inputs[-1], estimator.mixture
    query = circuit.average(gate(circuit, is_query, x, estimator.extent), estimator.n + 1)
    switches = select(circuit, query, mixture)
    every_z = clip(circuit, np.multiply.outer(1 / estimator.bandwidths, x - query), -1, 1)
    z = gate(circuit, switches[:, None], every_z, 1).sum(axis=0)
    shares = np.outer(1 / estimator.expected_counts, _cutoff(circuit, z))
    weights = gate(circuit, switches - is_query, shares, estimator.heaviest)
    return switches, z, weights.sum(axis=0)


@part
def _cutoff(circuit: Circuit, z: Quantity) -> Quantity:
    squared_length = product(circuit, z, z).sum(axis=0)
    return clip(circuit, CUTOFF_SLOPE * (circuit.one - squared_length), 0, 1)
