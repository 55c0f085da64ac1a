"""The comparator for curves and surfaces together. Every row carries out every step."""

import math
from itertools import combinations

import numpy as np

from iclbook.manifold.mixture import Mixture
from iclbook.manifold.tasks import BOUND
from iclbook.manifold.transformers.compiled.arithmetic import (
    clip,
    gate,
    hold,
    powers,
    product,
    reciprocal,
)
from iclbook.manifold.transformers.compiled.circuit import Circuit, Quantity, part
from iclbook.manifold.transformers.compiled.estimator import LEAST_MASS, MOST_MASS
from iclbook.manifold.transformers.compiled.locating import locate
from iclbook.manifold.transformers.compiled.matrices import last_unknown, orthonormalise
from iclbook.manifold.transformers.compiled.network import Transformer
from iclbook.manifold.transformers.compiled.tangent_estimator import (
    LEAST_MARGIN,
    TANGENT_SHARE,
    TangentEstimator,
)
from iclbook.validation import Sizes

__all__ = ["stages"]


def compile_mixed(
    estimator: TangentEstimator, precision: float, teeth: int
) -> Transformer:
    circuit, found = stages(estimator, precision=precision, teeth=teeth)
    return circuit.finish(found["prediction"])


def stages(
    estimator: TangentEstimator, *, precision: float = 1e-12, teeth: int = 4
) -> tuple[Circuit, dict[str, Quantity]]:
    """The comparator's circuit, and what it works out on the way, to be read with `finish`.

    The names are "switches", one for each component; "covariance", of the window in units
    of the bandwidth; "projector"; "minors", "shares" and "intercepts", one for each chart;
    and "prediction". Charts are in the order of `itertools.combinations` of the axes.

    Parameters
    ----------
    estimator
        The `TangentEstimator` to imitate.
    precision, teeth
        As in `Circuit`.

    Examples
    --------
    >>> from iclbook import manifold
    >>> from iclbook.manifold.transformers import compiled
    >>> from iclbook.manifold.transformers.compiled import mixed
    >>> surface = manifold.Mixture.random(dims=2, smoothness=1, ambient=3)
    >>> estimator = compiled.TangentEstimator(mixture=surface, n=100)
    >>> circuit, found = mixed.stages(estimator, precision=0.01)
    >>> len(found["minors"])
    3
    """
    inputs, registers = estimator.mixture.ambient + 2, estimator.registers
    circuit = Circuit(inputs, precision=precision, teeth=teeth, registers=registers)
    switches, z, weight = locate(circuit, estimator, select)
    mass = circuit.average(weight, estimator.n + 1)
    inverse = reciprocal(circuit, mass, LEAST_MASS, MOST_MASS)
    weight = product(circuit, weight, inverse, estimator.heaviest, 1 / LEAST_MASS)

    covariance = _covariance(circuit, estimator, z, weight)
    projector = _projector(circuit, estimator, switches, covariance)
    minors = _minors(circuit, estimator, switches, projector)
    shares = _shares(circuit, minors)
    bases = _bases(circuit, estimator, switches, projector)
    system = _normal_equations(circuit, estimator, switches, z, weight, bases)
    solved = last_unknown(circuit, system, estimator.least_eigenvalue)
    intercepts = clip(circuit, solved * estimator.label_bound, -BOUND, BOUND)
    blend = product(circuit, shares, intercepts, 1, BOUND).sum(axis=0)
    return circuit, {
        "switches": switches,
        "covariance": covariance,
        "projector": projector,
        "minors": minors,
        "shares": shares,
        "intercepts": intercepts,
        "prediction": clip(circuit, blend, -BOUND, BOUND),
    }


@part
def select(circuit: Circuit, point: Quantity, mixture: Mixture) -> Quantity:
    """For each component, 1 if a point is on it or within its noise, and 0 if on another.

    It asks how far the point is from meeting the ellipsoid's own equations.
    """
    if len(mixture.components) == 1:
        return circuit.one[None]
    count, widest = len(mixture.components), mixture.dims.max() + 1
    along = circuit.constant(np.zeros((widest, count)))
    across = circuit.constant(np.zeros((mixture.ambient, count)))
    for k, piece in enumerate(mixture.components):
        offset = point - circuit.constant(piece.centre)
        along[: piece.dim + 1, k] = (piece.frame / piece.semi_axes).T @ offset
        across[:, k] = offset - piece.frame @ piece.frame.T @ offset
    longest = np.array([piece.semi_axes.max() for piece in mixture.components])
    along = clip(circuit, along, -2, 2)
    off = longest[:, None] * (product(circuit, along, along, 2, 2).sum(0) - circuit.one)
    units = [off, -off, *across, *-across]
    misfit = circuit.feed_forward(units, np.ones(len(units))) / _least_misfit(mixture)
    return clip(circuit, (0.9 * circuit.one - misfit) / 0.3, 0, 1)


def _least_misfit(mixture: Mixture) -> float:
    """Of a point on another component. One on its own must have under half of that."""
    pieces = mixture.components
    noise = max(piece.covariate_noise for piece in pieces)
    apart = min(
        (mixture.separation - noise) / math.sqrt(2), *(p.semi_axes.max() for p in pieces)
    )
    own = max(
        p.semi_axes.max() * ((1 + noise / p.semi_axes.min()) ** 2 - 1) for p in pieces
    )
    if not own + math.sqrt(mixture.ambient) * noise < apart / 2:
        raise ValueError(
            f"the selector cannot tell the components apart at separation = "
            f"{mixture.separation:g} and a covariate noise of {noise:g}"
        )
    return float(apart)


@part
def _covariance(
    circuit: Circuit, estimator: TangentEstimator, z: Quantity, weight: Quantity
) -> Quantity:
    rows, columns = np.triu_indices(len(z))
    terms = np.concatenate([z, product(circuit, z[rows], z[columns])])
    mean, second = np.split(_window_mean(circuit, estimator, weight, terms), [len(z)])
    entries = hold(circuit, second - product(circuit, mean[rows], mean[columns]))
    covariance = circuit.constant(np.zeros((len(z), len(z))))
    covariance[rows, columns] = covariance[columns, rows] = entries
    return covariance


@part
def _projector(
    circuit: Circuit,
    estimator: TangentEstimator,
    switches: Quantity,
    covariance: Quantity,
) -> Quantity:
    """Onto the directions whose variance is above a threshold: (1 + sign(C − θ))/2."""
    each = np.outer(TANGENT_SHARE / estimator.mixture.dims, np.trace(covariance))
    threshold, identity = gate(circuit, switches, each, 1).sum(0), np.eye(len(covariance))
    centred = covariance - np.multiply.outer(identity, threshold)
    sign = orthonormalise(circuit, centred, LEAST_MARGIN)
    return (circuit.constant(identity) + sign) / 2


@part
def _minors(
    circuit: Circuit, estimator: TangentEstimator, switches: Quantity, projector: Quantity
) -> Quantity:
    """For each chart, the determinant of the projector's block on that chart's axes."""
    minors = circuit.constant(np.zeros(estimator.charts))
    for switch, axes in _charts_by_dimension(estimator, switches):
        i, j = axes[:, 0], axes[:, -1]
        own = projector[i, i]
        if axes.shape[1] == 2:
            left, right = projector[[i, i], [i, j]], projector[[j, j], [j, i]]
            own = np.subtract(*product(circuit, left, right))
        minors[: len(axes)] += gate(circuit, switch, own, 2)
    return hold(circuit, minors)


@part
def _shares(circuit: Circuit, minors: Quantity) -> Quantity:
    """The minors add up to 1, so some are above half their mean. Only those charts count."""
    excess = circuit.feed_forward([minors - circuit.constant(0.5 / len(minors))], [1])
    return product(circuit, excess, reciprocal(circuit, excess.sum(0), 0.45, 1), 1, 2.5)


@part
def _bases(
    circuit: Circuit, estimator: TangentEstimator, switches: Quantity, projector: Quantity
) -> Quantity:
    """Each chart's columns of the projector, made orthonormal. A curve's second is zero."""
    shape = estimator.charts, len(projector), estimator.mixture.dims.max()
    columns = circuit.constant(np.zeros(shape))
    for switch, axes in _charts_by_dimension(estimator, switches):
        chosen = projector[:, axes].swapaxes(0, 1)
        columns[: len(axes), :, : axes.shape[1]] += gate(circuit, switch, chosen, 2)
    return orthonormalise(circuit, columns, math.sqrt(0.5 / estimator.charts))


@part
def _normal_equations(
    circuit: Circuit,
    estimator: TangentEstimator,
    switches: Quantity,
    z: Quantity,
    weight: Quantity,
    bases: Quantity,
) -> Quantity:
    """[G | b] for each chart, with the constant monomial last."""
    dim, degree = bases.shape[2], int(estimator.orders.max()) - 1
    features, every = _exponents(dim, degree), _exponents(dim, 2 * degree)
    terms = _terms(circuit, estimator, z, weight, bases)
    sums = np.moveaxis(circuit.average(terms, estimator.n + 1), 1, 0)

    place = {tuple(exponents): row for row, exponents in enumerate(every)}
    places = [
        [*(place[tuple(one + other)] for other in features), len(every) + row]
        for row, one in enumerate(features)
    ]
    # With these factors the Gram matrix has the same eigenvalues in every chart.
    scales = np.sqrt([math.comb(sum(one), one[0]) for one in features])
    system = sums[:, places] * np.outer(scales, np.r_[scales, 1])[..., None]

    # A monomial that the query's component does not use gets the equation c = 0.
    used = features.sum(axis=1)[:, None] < estimator.orders
    used &= (features[:, 1:].sum(axis=1) == 0)[:, None] | (estimator.mixture.dims > 1)
    both = used[:, None] & np.vstack([used, used[-1]])
    system = gate(circuit, both @ switches, system, 1)
    diagonal = np.arange(len(features))
    system[:, diagonal, diagonal] += ~used @ switches
    return system


@part
def _terms(
    circuit: Circuit,
    estimator: TangentEstimator,
    z: Quantity,
    weight: Quantity,
    bases: Quantity,
) -> Quantity:
    """What one example adds to each chart's moments, and then to those with the label."""
    dim, degree = bases.shape[2], int(estimator.orders.max()) - 1
    t = _coordinates(circuit, z, bases)
    along_axes = powers(circuit, t, max(2 * degree, 2))
    heaviest = estimator.heaviest / LEAST_MASS
    tapered = product(circuit, weight, circuit.one - along_axes[2].sum(axis=0), heaviest)
    # The clip only keeps a wild label outside the window from upsetting the product.
    label = clip(circuit, circuit.inputs[-2] / estimator.label_bound, -1, 1)
    labelled = product(circuit, tapered, label, heaviest)
    exponents = [_exponents(dim, 2 * degree), _exponents(dim, degree)]
    terms = np.repeat([tapered, labelled], [len(e) for e in exponents], axis=0)
    for axis, orders in enumerate(np.concatenate(exponents).T):
        terms = _times_powers(circuit, terms, along_axes[:, axis], orders, heaviest)
    return terms


@part
def _coordinates(circuit: Circuit, z: Quantity, bases: Quantity) -> Quantity:
    """Axes: coordinate, chart."""
    return hold(circuit, product(circuit, np.moveaxis(bases, 2, 0), z).sum(axis=2))


@part
def _times_powers(
    circuit: Circuit, terms: Quantity, table: Quantity, orders: Sizes, bound: float
) -> Quantity:
    terms, raised = terms.copy(), orders > 0
    if raised.any():
        terms[raised] = product(circuit, terms[raised], table[orders[raised]], bound)
    return terms


def _window_mean(
    circuit: Circuit, estimator: TangentEstimator, weight: Quantity, terms: Quantity
) -> Quantity:
    weighted = product(circuit, weight, terms, estimator.heaviest / LEAST_MASS)
    return circuit.average(weighted, estimator.n + 1)


def _charts_by_dimension(
    estimator: TangentEstimator, switches: Quantity
) -> list[tuple[Quantity, Sizes]]:
    """For each dimension that occurs, its switch, and a row of ambient axes for each chart."""
    dims, axes = estimator.mixture.dims, range(estimator.mixture.ambient)
    return [
        ((dims == dim) @ switches, np.array(list(combinations(axes, dim))))
        for dim in np.unique(dims)
    ]


def _exponents(dim: int, degree: int) -> Sizes:
    """A row for each monomial, from the highest degree down to the constant."""
    every = [e for e in np.ndindex(*[degree + 1] * dim) if sum(e) <= degree]
    return np.array(sorted(every, key=sum, reverse=True))
