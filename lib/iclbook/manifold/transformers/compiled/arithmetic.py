"""Arithmetic from ReLUs, entry by entry. All of it is exact but the product."""

import math

import numpy as np

from iclbook.manifold.transformers.compiled.circuit import Circuit, Quantity, part

__all__ = ["clip", "gate", "minimum", "product", "reciprocal"]

_KNOT_RATIO = 1.2  # chords between such knots are within 0.84% of 1/x


def clip(circuit: Circuit, x: Quantity, low: float, high: float) -> Quantity:
    """x held within [low, high], as low + relu(x − low) − relu(x − high).

    Parameters
    ----------
    circuit
        Where the layers are added.
    x
        A quantity.
    low, high
        The limits.

    Examples
    --------
    >>> from iclbook.manifold.transformers.compiled import arithmetic, circuit
    >>> c = circuit.Circuit(1)
    >>> c.finish(arithmetic.clip(c, c.inputs, 0, 1))([[-2], [0.5], [3]]).ravel()
    array([0. , 0.5, 1. ])
    """
    units = [x - circuit.constant(low), x - circuit.constant(high)]
    return circuit.feed_forward(units, [1, -1]) + circuit.constant(low)


def gate(circuit: Circuit, switch: Quantity, x: Quantity, bound: float) -> Quantity:
    """x where a switch is 1, and 0 where it is 0 or less.

    With b = bound·(switch − 1), that is relu(x + b) − relu(b − x).

    Parameters
    ----------
    circuit
        Where the layers are added.
    switch, x
        Quantities.
    bound
        A number that |x| does not exceed.

    Examples
    --------
    >>> from iclbook.manifold.transformers.compiled import arithmetic, circuit
    >>> c = circuit.Circuit(2)
    >>> c.finish(arithmetic.gate(c, *c.inputs, 5))([[1, -3], [0, -3]]).ravel()
    array([-3.,  0.])
    """
    barrier = bound * (switch - circuit.one)
    return circuit.feed_forward([x + barrier, barrier - x], [1, -1])


@part
def minimum(circuit: Circuit, values: Quantity) -> Quantity:
    """The least of several, by a knockout tournament in which min(a, b) = a − relu(a − b).

    Parameters
    ----------
    circuit
        Where the layers are added.
    values
        Quantities along a first axis.

    Examples
    --------
    >>> from iclbook.manifold.transformers.compiled import arithmetic, circuit
    >>> c = circuit.Circuit(3)
    >>> c.finish(arithmetic.minimum(c, c.inputs))([[4, 1, 2]])
    array([[1.]])
    """
    while pairs := len(values) // 2:
        left, right = values[:pairs], values[pairs : 2 * pairs]
        winners = left - circuit.feed_forward([left - right], [1])
        values = np.concatenate([winners, values[2 * pairs :]])
    return values[0]


@part
def product(
    circuit: Circuit, a: Quantity, b: Quantity, a_bound: float = 1, b_bound: float = 1
) -> Quantity:
    """ab, as the difference of squares ((a + b)/2)² − ((a − b)/2)².

    On [0, 1], q(t) = t(1 − t) is its interpolant at m + 1 knots, plus q(zigzag(t))/m².
    Each layer takes off one interpolant, and folds t for the next. Whatever a and b are,
    the result is within a_bound·b_bound.

    Parameters
    ----------
    circuit
        Where the layers are added.
    a, b
        Quantities.
    a_bound, b_bound
        The product is accurate while |a| and |b| are within these.

    Examples
    --------
    >>> from iclbook.manifold.transformers.compiled import arithmetic, circuit
    >>> c = circuit.Circuit(2)
    >>> c.finish(arithmetic.product(c, *c.inputs))([[0.3, -0.7]]).round(9)
    array([[-0.21]])
    """
    halves = np.array([[1, 1, 0], [1, -1, 0]]) / [2 * a_bound, 2 * b_bound, 1]
    weights = [s * half - [0, 0, k] for half in halves for k in (0, 1) for s in (1, -1)]
    # The registers are the sizes of the two halves, up to 1, and their difference.
    targets = np.array([[1, 0], [0, 1], [1, -1]])
    state = circuit.feed_forward(
        np.broadcast_arrays(a, b, circuit.one),
        np.kron(targets, [1, 1, -1, -1]),
        weights=weights,
    )

    m = circuit.teeth
    knots = np.arange(m + 1) / m
    fold, interpolant = (
        np.diff(m * np.diff(values), prepend=0)  # the changes of slope at the knots
        for values in (np.arange(m + 1) % 2 - knots, knots * (1 - knots))
    )
    bends = np.array([[*size, -knot] for size in targets[:2] for knot in knots[:-1]])
    stages = math.ceil(math.log(4 * circuit.precision) / math.log(m**-2))
    folding, taking = np.kron(targets[:2], fold), np.kron([-1, 1], interpolant)
    mixes = (np.vstack([folding, taking / m ** (2.0 * k)]) for k in range(stages))
    sizes = np.array(np.broadcast_arrays(state[0], state[1], circuit.one))
    circuit.repeat(sizes, mixes, state, weights=bends)
    return a_bound * b_bound * state[2]


@part
def reciprocal(circuit: Circuit, x: Quantity, least: float, most: float) -> Quantity:
    """1/x, from a broken line g that is within 1% of it.

    With e = 1 − gx, the reciprocal is g(1 + e)(1 + e²)(1 + e⁴)…, and each factor doubles
    the number of right digits. Outside the range, the result is wrong but bounded.

    Parameters
    ----------
    circuit
        Where the layers are added.
    x
        A quantity.
    least, most
        The positive limits between which the result is accurate.

    Examples
    --------
    >>> from iclbook.manifold.transformers.compiled import arithmetic, circuit
    >>> c = circuit.Circuit(1)
    >>> c.finish(arithmetic.reciprocal(c, c.inputs, 0.01, 5))([[0.04], [4]]).round(6).ravel()
    array([25.  ,  0.25])
    """
    if not 0 < least < most:
        raise ValueError(f"least must lie in (0, most = {most:g}), got {least:g}")
    knots = np.geomspace(least, most, math.ceil(math.log(most / least, _KNOT_RATIO)) + 1)
    # Summed from the right, where the line is low, so that no large terms cancel there.
    kinks = np.diff(np.diff(least / knots) / np.diff(knots), prepend=0, append=0)
    guess = circuit.feed_forward([knot * circuit.one - x for knot in knots], kinks)
    guess = guess + circuit.constant(least / most)  # in units of 1/least
    miss = circuit.one - product(circuit, guess, x, 1, most) / least
    error = (_KNOT_RATIO - 1) ** 2 / (4 * _KNOT_RATIO)
    while error > circuit.precision:
        gain, miss = product(circuit, np.array([guess, miss]), miss)
        guess, error = guess + gain, error**2
    return hold(circuit, guess) / least


def hold(circuit: Circuit, x: Quantity) -> Quantity:
    """Each entry in a register of its own, so that those it came from can be reused."""
    return circuit.feed_forward([x, -x], [1, -1])


@part
def powers(circuit: Circuit, x: Quantity, highest: int) -> Quantity:
    """1, x, …, x^highest along a new first axis, for |x| ≤ 1. Each product doubles the list."""
    found = np.array([np.broadcast_to(circuit.one, x.shape), x])
    while (top := len(found) - 1) < highest:
        more = product(circuit, found[-1], found[1 : highest - top + 1])
        found = np.concatenate([found, more])
    return found[: highest + 1]
