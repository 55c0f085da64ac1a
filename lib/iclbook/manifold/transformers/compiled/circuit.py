"""Writing a transformer down, one layer at a time, with arithmetic made from ReLUs."""

import functools
import math
from collections.abc import Callable
from typing import ParamSpec

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from iclbook import validation
from iclbook.manifold.transformers.compiled.network import (
    Attention,
    FeedForward,
    Transformer,
)
from iclbook.validation import Array

Quantity = Array
Arguments = ParamSpec("Arguments")
_KNOT_RATIO = 1.2  # chords between such knots are within 0.84% of 1/x


def part(build: Callable[Arguments, Quantity]) -> Callable[Arguments, Quantity]:
    """Frees the registers that a function takes in its circuit, and its result does not use."""

    @functools.wraps(build)
    def tidy(*arguments: Arguments.args, **options: Arguments.kwargs) -> Quantity:
        (circuit,) = (a for a in arguments if isinstance(a, Circuit))
        before = set(circuit._live)
        result = build(*arguments, **options)
        scratch = circuit._live - before - set(np.nonzero(result)[-1].tolist())
        circuit._live -= scratch
        circuit._spent |= scratch
        return result

    return tidy


class Circuit:
    """A transformer that is being written down, one layer at a time.

    Each coordinate of its residual stream is a *register*. A *quantity* is a linear
    combination of registers, held as its coefficients along a last axis. So adding and
    scaling quantities is plain numpy, and costs no layer. The methods add layers, and work
    entry by entry. `clip`, `gate`, `minimum` and `average` are exact, and `product` is not.

    Parameters
    ----------
    inputs
        The number of entries in a token. They become the quantities `inputs`.
    precision
        A product errs by at most this share of its bound.
    teeth
        The pieces of the zigzag from which products are made. More need fewer layers, and
        wider ones.
    registers
        The most that may be in use at once.

    Examples
    --------
    >>> from iclbook.manifold.transformers.compiled import Circuit
    >>> c = Circuit(2)
    >>> x, y = c.inputs
    >>> c.finish([x + 2 * y, c.product(x, y)])([[0.3, -0.7]]).round(9)
    array([[-1.1 , -0.21]])
    """

    def __init__(
        self,
        inputs: int,
        *,
        precision: float = 1e-12,
        teeth: int = 4,
        registers: int = 600,
    ) -> None:
        self.precision = validation.positive_number("precision", precision)
        if not 1e-15 <= self.precision < 1:
            raise ValueError(f"precision must lie in [1e-15, 1), got {precision:g}")
        self.teeth = validation.whole("teeth", teeth, minimum=2)
        if self.teeth > 256:
            raise ValueError(f"teeth must be at most 256, got {teeth}")
        self._registers, self._width = registers, 0
        self._live: set[int] = set()
        self._spent: set[int] = set()  # the next feed-forward layer wipes these
        self._layers: list[Attention | FeedForward] = []
        self.inputs, self.one = self._fresh((inputs,)), self._fresh(())

    def constant(self, values: ArrayLike) -> Quantity:
        return np.multiply.outer(values, self.one)

    def feed_forward(
        self, units: ArrayLike, mix: ArrayLike, weights: ArrayLike | None = None
    ) -> Quantity:
        """One layer: mix @ relu(weights @ units), summed over the first axis of `units`."""
        units, mix = np.asarray(units), np.asarray(mix, dtype=float)
        shape = units.shape[1:-1]
        target = self._fresh(mix.shape[:-1] + shape)
        hidden = _matrix(units)
        if weights is not None:
            hidden = _spread(np.asarray(weights), shape) @ hidden
        spent = sparse.eye_array(self._registers, format="csr")[sorted(self._spent)]
        self._spent = set()
        first = sparse.vstack([hidden, spent, -spent])
        second = sparse.hstack(
            [_matrix(target).T @ _spread(mix, shape), -spent.T, spent.T]
        )
        self._layers.append(
            FeedForward(sparse.csr_array(first), sparse.csr_array(second))
        )
        return target

    def average(self, values: Quantity, scale: float = 1.0) -> Quantity:
        """One layer: with zero queries and keys, every row gets scale × the mean over rows."""
        target = self._fresh(values.shape[:-1])
        blind = sparse.csr_array((1, self._registers))
        value = sparse.csr_array(_matrix(target).T @ _matrix(scale * values))
        self._layers.append(Attention(blind, blind, value))
        return target

    def clip(self, x: Quantity, low: float, high: float) -> Quantity:
        """x held within [low, high], as low + relu(x − low) − relu(x − high)."""
        units = [x - self.constant(low), x - self.constant(high)]
        return self.feed_forward(units, [1, -1]) + self.constant(low)

    def gate(self, switch: Quantity, x: Quantity, bound: float) -> Quantity:
        """x where a switch is 1, and 0 where it is 0 or less.

        If |x| ≤ bound, and b = bound·(switch − 1), that is relu(x + b) − relu(b − x).
        """
        barrier = bound * (switch - self.one)
        return self.feed_forward([x + barrier, barrier - x], [1, -1])

    @part
    def minimum(self, values: Quantity) -> Quantity:
        """The least along the first axis, by a knockout in which min(a, b) = a − relu(a − b)."""
        while pairs := len(values) // 2:
            left, right = values[:pairs], values[pairs : 2 * pairs]
            winners = left - self.feed_forward([left - right], [1])
            values = np.concatenate([winners, values[2 * pairs :]])
        return values[0]

    @part
    def product(
        self, a: Quantity, b: Quantity, a_bound: float = 1, b_bound: float = 1
    ) -> Quantity:
        """ab, as the difference of squares ((a + b)/2)² − ((a − b)/2)².

        On [0, 1], q(t) = t(1 − t) is its interpolant at m + 1 knots, plus q(zigzag(t))/m².
        Each layer takes off one interpolant, and folds t for the next. The result is accurate
        while |a| and |b| are within their bounds, and always within a_bound·b_bound.
        """
        halves = np.array([[1, 1, 0], [1, -1, 0]]) / [2 * a_bound, 2 * b_bound, 1]
        weights = [
            s * half - [0, 0, k] for half in halves for k in (0, 1) for s in (1, -1)
        ]
        # The registers are the sizes of the two halves, up to 1, and their difference.
        targets = np.array([[1, 0], [0, 1], [1, -1]])
        state = self.feed_forward(
            np.broadcast_arrays(a, b, self.one),
            np.kron(targets, [1, 1, -1, -1]),
            weights=weights,
        )

        m = self.teeth
        knots = np.arange(m + 1) / m
        fold, interpolant = (
            np.diff(m * np.diff(values), prepend=0)  # the changes of slope at the knots
            for values in (np.arange(m + 1) % 2 - knots, knots * (1 - knots))
        )
        bends = np.array([[*size, -knot] for size in targets[:2] for knot in knots[:-1]])
        stages = math.ceil(math.log(4 * self.precision) / math.log(m**-2))
        folding, taking = np.kron(targets[:2], fold), np.kron([-1, 1], interpolant)
        sizes = np.array(np.broadcast_arrays(state[0], state[1], self.one))
        # Layers like those of `feed_forward`, which share their first matrix.
        shape, target = sizes.shape[1:-1], sparse.csr_array(_matrix(state).T)
        first = _spread(bends, shape) @ _matrix(sizes)
        for k in range(stages):
            mix = np.vstack([folding, taking / m ** (2.0 * k)])
            self._layers.append(FeedForward(first, target @ _spread(mix, shape)))
        return a_bound * b_bound * state[2]

    def matrix_product(self, a: Quantity, b: Quantity) -> Quantity:
        """For entries within ±1. Axes before a matrix's own two number several matrices."""
        return self.product(a[..., None, :], b[..., None, :, :, :]).sum(axis=-3)

    @part
    def reciprocal(self, x: Quantity, least: float, most: float) -> Quantity:
        """1/x for x in [least, most], from a broken line g that is within 1% of it.

        With e = 1 − gx, the reciprocal is g(1 + e)(1 + e²)(1 + e⁴)…, and each factor doubles
        the number of right digits. Outside the range, the result is wrong but bounded.
        """
        if not 0 < least < most:
            raise ValueError(f"least must lie in (0, most = {most:g}), got {least:g}")
        knots = np.geomspace(
            least, most, math.ceil(math.log(most / least, _KNOT_RATIO)) + 1
        )
        # Summed from the right, where the line is low, so that no large terms cancel there.
        kinks = np.diff(np.diff(least / knots) / np.diff(knots), prepend=0, append=0)
        guess = self.feed_forward([knot * self.one - x for knot in knots], kinks)
        guess = guess + self.constant(least / most)  # in units of 1/least
        miss = self.one - self.product(guess, x, 1, most) / least
        error = (_KNOT_RATIO - 1) ** 2 / (4 * _KNOT_RATIO)
        while error > self.precision:
            gain, miss = self.product(np.array([guess, miss]), miss)
            guess, error = guess + gain, error**2
        return self.hold(guess) / least

    def hold(self, x: Quantity) -> Quantity:
        """Each entry in a register of its own, so that those it came from can be reused."""
        return self.feed_forward([x, -x], [1, -1])

    @part
    def powers(self, x: Quantity, highest: int) -> Quantity:
        """1, x, …, x^highest along a new first axis, for |x| ≤ 1, by doubling the list."""
        found = np.array([np.broadcast_to(self.one, x.shape), x])
        while (top := len(found) - 1) < highest:
            more = self.product(found[-1], found[1 : highest - top + 1])
            found = np.concatenate([found, more])
        return found[: highest + 1]

    def finish(self, outputs: ArrayLike) -> Transformer:
        """The transformer that has the layers so far, and reads these quantities out."""
        used = slice(self._width)
        layers: list[Attention | FeedForward] = [
            Attention(x.query[:, used], x.key[:, used], x.value[used, used])
            if isinstance(x, Attention)
            else FeedForward(x.first[:, used], x.second[used])
            for x in self._layers
        ]
        readout = np.reshape(outputs, (-1, self._registers))[:, used]
        return Transformer(self.inputs.T[used], self.one[used], layers, readout)

    def _fresh(self, shape: tuple[int, ...]) -> Quantity:
        count = math.prod(shape)
        free = sorted(set(range(self._registers)) - self._live - self._spent)[:count]
        if len(free) < count:
            raise ValueError(
                f"this circuit needs more than registers = {self._registers}"
            )
        self._live |= set(free)
        self._width = max(self._width, free[-1] + 1)
        quantity = np.zeros((count, self._registers))
        quantity[np.arange(count), free] = 1
        return quantity.reshape(*shape, self._registers)


def _spread(mix: Array, shape: tuple[int, ...]) -> sparse.csr_array:
    """The same mix for each entry of an array of this shape."""
    rows = mix.reshape(-1, mix.shape[-1]).tolist()
    return _kron(tuple(map(tuple, rows)), math.prod(shape))


@functools.lru_cache(256)  # every product asks for the same few
def _kron(mix: tuple[tuple[float, ...], ...], size: int) -> sparse.csr_array:
    return sparse.csr_array(sparse.kron(np.array(mix), sparse.eye_array(size), "csr"))


def _matrix(quantity: Quantity) -> sparse.csr_array:
    rows = quantity.reshape(-1, quantity.shape[-1])
    nonzero = np.divmod(np.flatnonzero(rows != 0), rows.shape[1])
    return sparse.csr_array((rows[nonzero], nonzero), shape=rows.shape)
