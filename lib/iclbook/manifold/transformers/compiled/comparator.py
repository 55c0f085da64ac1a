"""Algorithm 1 with its grid search, assembled from the parts. Every row does every step."""

import itertools
import math

import numpy as np
from scipy import signal

from iclbook.manifold.estimators.grid_search import grid_axes
from iclbook.manifold.mixture import Mixture
from iclbook.manifold.tasks import BOUND
from iclbook.manifold.transformers.compiled.arithmetic import (
    clip,
    gate,
    minimum,
    powers,
    product,
)
from iclbook.manifold.transformers.compiled.circuit import Circuit, Quantity, part
from iclbook.manifold.transformers.compiled.estimator import LEAST_MASS, MOST_MASS
from iclbook.manifold.transformers.compiled.grid_estimator import (
    LEAST_EIGENGAP,
    GridEstimator,
)
from iclbook.manifold.transformers.compiled.locating import locate
from iclbook.manifold.transformers.compiled.matrices import orthonormalise, solve
from iclbook.manifold.transformers.compiled.network import Transformer
from iclbook.validation import Array, Sizes

__all__ = [
    "blank_circuit",
    "chart_directions",
    "chart_weights",
    "compare",
    "localise",
    "round_spectrum",
    "select",
]

LEAST_DETERMINANT = 0.25
MAX_LANDMARKS = 1000


def compile_grid(estimator: GridEstimator, precision: float, teeth: int) -> Transformer:
    circuit = blank_circuit(estimator, precision=precision, teeth=teeth)
    switches, z, weight = localise(circuit, estimator)
    projector = round_spectrum(circuit, compare(circuit, estimator, switches, z, weight))
    directions = chart_directions(circuit, projector)
    intercepts = fit_charts(circuit, estimator, switches, z, weight, directions)
    blend = product(circuit, chart_weights(circuit, projector), intercepts).sum(axis=0)
    return circuit.finish(BOUND * clip(circuit, blend, -1, 1))


def blank_circuit(
    estimator: GridEstimator, *, precision: float = 1e-12, teeth: int = 4
) -> Circuit:
    """An empty circuit with the inputs of `estimator.tokens`, and enough registers.

    Parameters
    ----------
    estimator
        The `GridEstimator` to imitate.
    precision
        A product errs by at most this share of its bound.
    teeth
        The pieces of the zigzag from which products are made. More need fewer layers, and
        wider ones.

    Examples
    --------
    >>> from iclbook import manifold
    >>> from iclbook.manifold.transformers import compiled
    >>> from iclbook.manifold.transformers.compiled import comparator
    >>> curve = manifold.Mixture.random(dims=1, smoothness=0.75, ambient=2)
    >>> estimator = compiled.GridEstimator(mixture=curve, n=200)
    >>> c = comparator.blank_circuit(estimator)
    >>> len(c.inputs)
    4
    """
    order, marks = int(estimator.orders.max()), _landmarks(estimator.mixture)
    tangents, values = grid_axes(estimator.step, estimator.limit)
    candidates = len(tangents) * len(values) ** order
    # The widest step is the tournament, the selector, or the matrix product of two charts.
    widest = max(candidates, sum(map(len, marks)), 12 * order**2 * (order + 1))
    registers = widest + 100 * order + 20 * len(marks) + 100
    return Circuit(4, precision=precision, teeth=teeth, registers=registers)


def localise(
    circuit: Circuit, estimator: GridEstimator
) -> tuple[Quantity, Quantity, Quantity]:
    """The first stage: the query's component, and each example's place in the window.

    It returns a switch for each component, z = (x − query)/h clipped to ±1, and the
    example's cutoff divided by the number that the window is expected to hold.

    Parameters
    ----------
    circuit
        Where the layers are added.
    estimator
        The `GridEstimator` to imitate.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import manifold
    >>> from iclbook.manifold.transformers import compiled
    >>> from iclbook.manifold.transformers.compiled import comparator
    >>> curve = manifold.Mixture.random(dims=1, smoothness=0.75, ambient=2)
    >>> estimator = compiled.GridEstimator(mixture=curve, n=200)
    >>> c = comparator.blank_circuit(estimator)
    >>> p = manifold.sample_prompt(np.random.default_rng(0), curve, 200)
    >>> tokens = estimator.tokens(p.x, p.y, p.query)
    >>> switches, z, weight = comparator.localise(c, estimator)
    >>> c.finish(z)(tokens)[-1].round(9) == 0  # the query's own row
    array([ True,  True])
    """
    return locate(circuit, estimator, select)


@part
def select(circuit: Circuit, point: Quantity, mixture: Mixture) -> Quantity:
    """For each component, 1 if a point is on it or within its noise, and 0 if on another.

    Parameters
    ----------
    circuit
        Where the layers are added.
    point
        Its two coordinates, as quantities.
    mixture
        Curves in the plane.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import manifold
    >>> from iclbook.manifold.transformers import compiled
    >>> from iclbook.manifold.transformers.compiled import comparator
    >>> curve = manifold.Mixture.random(dims=1, smoothness=0.75, ambient=2)
    >>> estimator = compiled.GridEstimator(mixture=curve, n=200)
    >>> c = comparator.blank_circuit(estimator)
    >>> p = manifold.sample_prompt(np.random.default_rng(0), curve, 200)
    >>> tokens = estimator.tokens(p.x, p.y, p.query)
    >>> c.finish(comparator.select(c, c.inputs[:2], curve))(tokens)[-1].round(9)
    array([1.])
    """
    marks, gap = _landmarks(mixture), _gap(mixture)
    offsets = (point - circuit.constant(np.concatenate(marks))).swapaxes(0, 1)
    taxicab = circuit.feed_forward([*offsets, *-offsets], np.ones(4))
    # The nearest landmark of its own is within √2/4 gaps, and all others are beyond 7/8.
    nearness = (0.75 * circuit.one - taxicab / gap) / 0.375
    owners = np.repeat(np.eye(len(marks)), [len(m) for m in marks], axis=1)
    return clip(circuit, circuit.feed_forward(nearness, owners), 0, 1)


@part
def compare(
    circuit: Circuit,
    estimator: GridEstimator,
    switches: Quantity,
    z: Quantity,
    weight: Quantity,
) -> Quantity:
    """The second stage: the average projector of the graphs whose loss is nearly the least.

    Each loss is linear in the window's moments, which one layer of attention gathers.

    Parameters
    ----------
    circuit
        Where the layers are added.
    estimator
        The `GridEstimator` to imitate.
    switches, z, weight
        What `localise` returns.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import manifold
    >>> from iclbook.manifold.transformers import compiled
    >>> from iclbook.manifold.transformers.compiled import comparator
    >>> curve = manifold.Mixture.random(dims=1, smoothness=0.75, ambient=2)
    >>> estimator = compiled.GridEstimator(mixture=curve, n=200)
    >>> c = comparator.blank_circuit(estimator)
    >>> p = manifold.sample_prompt(np.random.default_rng(0), curve, 200)
    >>> tokens = estimator.tokens(p.x, p.y, p.query)
    >>> average = comparator.compare(c, estimator, *comparator.localise(c, estimator))
    >>> c.finish(np.trace(average))(tokens)[-1].round(6)
    array([1.])
    """
    order = int(estimator.orders.max())
    degrees = np.arange(2 * order + 1)
    across, up = np.nonzero(np.add.outer(degrees, degrees) <= 2 * order)
    moments = _moments(circuit, estimator, z, weight, across, up)
    projectors, squared_residuals, needed = _candidates(estimator)
    # A component of a lower order shares the grid, with the shapes beyond it ruled out.
    barred = (needed[:, None] > estimator.orders) @ switches
    losses = squared_residuals[:, across, up] @ moments
    losses += (1 + estimator.threshold) * MOST_MASS * barred
    votes = moments[0] - (losses - minimum(circuit, losses)) / estimator.threshold
    total = circuit.feed_forward(votes, np.moveaxis(projectors, 0, -1))
    trace, entries = np.trace(total)[None, None], total.reshape(1, 4, -1)
    average = solve(circuit, trace, entries, LEAST_MASS, MOST_MASS * len(votes), 1)
    return average.reshape(total.shape)


@part
def round_spectrum(circuit: Circuit, average: Quantity) -> Quantity:
    """The projector onto the top eigenvector of a matrix A, as (1 + sign(2A − Tr A))/2.

    Parameters
    ----------
    circuit
        Where the layers are added.
    average
        A symmetric 2 × 2 matrix of trace 1, whose eigenvalues differ by at least 1/2.

    Examples
    --------
    >>> from iclbook.manifold.transformers.compiled import circuit, comparator
    >>> c = circuit.Circuit(4)
    >>> matrix = c.inputs.reshape(2, 2, -1)
    >>> c.finish(comparator.round_spectrum(c, matrix))([[0.45, 0.4, 0.4, 0.55]]).round(2)
    array([[0.44, 0.5 , 0.5 , 0.56]])
    """
    identity = circuit.constant(np.eye(2))
    # Taking off the trace as computed, and not 1, keeps an error in it from mattering.
    centred = 2 * average - np.multiply.outer(np.eye(2), np.trace(average))
    return (identity + orthonormalise(circuit, centred, LEAST_EIGENGAP)) / 2


def chart_weights(circuit: Circuit, projector: Quantity) -> Quantity:
    """The shares of the two charts, each of which uses one coordinate along the curve.

    Chart j gets 2(Π_jj − 1/4), clipped to [0, 1]. So they sum to 1, and a chart is not
    used where the curve is nearly at right angles to its axis.

    Parameters
    ----------
    circuit
        Where the layers are added.
    projector
        Π, as a 2 × 2 matrix of quantities.

    Examples
    --------
    >>> from iclbook.manifold.transformers.compiled import circuit, comparator
    >>> c = circuit.Circuit(4)
    >>> matrix = c.inputs.reshape(2, 2, -1)
    >>> c.finish(comparator.chart_weights(c, matrix))([[0.64, 0.48, 0.48, 0.36]]).round(9)
    array([[0.78, 0.22]])
    """
    excess = projector[[0, 1], [0, 1]] - circuit.constant(LEAST_DETERMINANT)
    return clip(circuit, excess / (1 - 2 * LEAST_DETERMINANT), 0, 1)


def chart_directions(circuit: Circuit, projector: Quantity) -> Quantity:
    """The unit tangent of each chart: column j of the projector, divided by its length.

    Parameters
    ----------
    circuit
        Where the layers are added.
    projector
        Π, as a 2 × 2 matrix of quantities.

    Examples
    --------
    >>> from iclbook.manifold.transformers.compiled import circuit, comparator
    >>> c = circuit.Circuit(4)
    >>> matrix = c.inputs.reshape(2, 2, -1)
    >>> directions = comparator.chart_directions(c, matrix)
    >>> c.finish(directions[0])([[0.64, 0.48, 0.48, 0.36]]).round(9)
    array([[0.8, 0.6]])
    """
    columns = projector.swapaxes(0, 1)[:, :, None]
    return orthonormalise(circuit, columns, math.sqrt(LEAST_DETERMINANT))[:, :, 0]


@part
def fit_charts(
    circuit: Circuit,
    estimator: GridEstimator,
    switches: Quantity,
    z: Quantity,
    weight: Quantity,
    directions: Quantity,
) -> Quantity:
    """Each chart's intercept, in units of the tasks' bound."""
    order, heaviest = int(estimator.orders.max()), estimator.heaviest
    t = product(circuit, directions, z).sum(axis=1)
    monomials = powers(circuit, t, 2 * order)
    tapered = monomials[:-2] - monomials[2:]  # times the kernel 1 − t²
    # The clip only keeps a wild label outside the window from upsetting the product.
    label = clip(circuit, circuit.inputs[2] / estimator.label_bound, -1, 1)
    terms = np.concatenate([tapered, product(circuit, tapered[:order], label)])
    sums = circuit.average(product(circuit, weight, terms, heaviest), estimator.n + 1)

    # The normal equations, with an identity in place of the degrees that are not wanted.
    degrees = np.arange(order)
    places = np.c_[np.add.outer(degrees, degrees), len(tapered) + degrees]
    wanted = (degrees[:, None] < estimator.orders) @ switches
    both = wanted[np.maximum.outer(degrees, np.r_[degrees, 0])]
    system = gate(circuit, both, np.moveaxis(sums[places], 2, 0), MOST_MASS)
    system[:, degrees, degrees] += circuit.one - wanted
    least = estimator.least_eigenvalue
    gram, right = system[:, :, :order], system[:, :, order:]
    fit = solve(circuit, gram, right, least, MOST_MASS, math.sqrt(MOST_MASS / least))
    return clip(circuit, fit[:, 0, 0] * estimator.label_bound / BOUND, -1, 1)


@part
def _moments(
    circuit: Circuit,
    estimator: GridEstimator,
    z: Quantity,
    weight: Quantity,
    across: Sizes,
    up: Sizes,
) -> Quantity:
    along_axes = powers(circuit, z, int(across.max()))
    monomials = product(circuit, along_axes[across, 0], along_axes[up, 1])
    weighted = product(circuit, weight, monomials, estimator.heaviest)
    return circuit.average(weighted, estimator.n + 1)


def _candidates(estimator: GridEstimator) -> tuple[Array, Array, Array]:
    """Each one's projector, its squared residual as a polynomial in z, and its true order."""
    order = int(estimator.orders.max())
    tangents, values = grid_axes(estimator.step, estimator.limit)
    orders = np.array([0, *range(2, order + 1)])
    rows = []
    for (cos, sin), shape in itertools.product(
        tangents, itertools.product(values, repeat=order)
    ):
        residual = np.zeros((order + 1, order + 1))
        residual[1, 0], residual[0, 1] = -sin, cos
        for power, coefficient in zip(orders, shape, strict=True):
            for j in range(power + 1):
                binomial = math.comb(power, j) * cos ** (power - j) * sin**j
                residual[power - j, j] -= coefficient * binomial
        rows.append(
            (
                np.outer([cos, sin], [cos, sin]),
                signal.convolve2d(residual, residual),
                orders[np.flatnonzero(shape)].max(initial=1),
            )
        )
    projectors, squared_residuals, needed = map(np.array, zip(*rows, strict=True))
    return projectors, squared_residuals, needed


def _landmarks(mixture: Mixture) -> list[Array]:
    """Points along each curve, at most a quarter of the gap apart."""
    longest = np.array([c.semi_axes.max() for c in mixture.components])
    counts = np.ceil(8 * math.pi * longest / _gap(mixture))
    if counts.sum() > MAX_LANDMARKS:
        raise ValueError(
            f"the selector would need {counts.sum():.0f} landmarks, and the limit is "
            f"{MAX_LANDMARKS}: take fewer components or a wider separation"
        )
    turns = [np.linspace(0, 2 * math.pi, int(count), endpoint=False) for count in counts]
    return [
        curve.embed(np.c_[np.cos(angles), np.sin(angles)])
        for curve, angles in zip(mixture.components, turns, strict=True)
    ]


def _gap(mixture: Mixture) -> float:
    """The separation, or for a lone curve a length that serves as well."""
    first, *others = mixture.components
    if others:
        return mixture.separation
    return float(first.semi_axes.max() + 8 * first.covariate_noise)
