"""Writing a transformer down, one layer at a time.

Each coordinate of the residual stream is a register. A quantity is a linear combination of
registers, held as the array of its coefficients along a last axis. So adding, scaling and
stacking quantities is plain numpy, and costs no layer.
"""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Concatenate, ParamSpec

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

__all__ = ["Circuit"]

Quantity = Array
Arguments = ParamSpec("Arguments")


class Circuit:
    """A transformer that is being written down, one layer at a time.

    Each coordinate of its residual stream is a *register*. A *quantity* is a linear
    combination of registers, held as its coefficients along a last axis. So adding and
    scaling quantities is plain numpy, and costs no layer.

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
    >>> from iclbook.manifold.transformers.compiled import circuit
    >>> c = circuit.Circuit(2)
    >>> c.finish(c.inputs[0] + 2 * c.inputs[1])([[1, 3]])
    array([[7.]])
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
        self,
        units: ArrayLike,
        mix: ArrayLike,
        onto: Quantity | None = None,
        *,
        weights: ArrayLike | None = None,
    ) -> Quantity:
        """One layer: mix @ relu(weights @ units), summed over the first axis of `units`.

        The result goes into new registers, or is added `onto` some that an earlier call gave.
        """
        units, mix = np.asarray(units), np.asarray(mix, dtype=float)
        shape = units.shape[1:-1]
        target = self._fresh(mix.shape[:-1] + shape) if onto is None else onto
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

    def repeat(
        self, units: Quantity, mixes: Iterable[Array], onto: Quantity, *, weights: Array
    ) -> None:
        """A layer like `feed_forward` for each mix. They share their first matrix."""
        shape, target = units.shape[1:-1], sparse.csr_array(_matrix(onto).T)
        first = _spread(weights, shape) @ _matrix(units)
        for mix in mixes:
            self._layers.append(FeedForward(first, target @ _spread(mix, shape)))

    def average(self, values: Quantity, scale: float = 1.0) -> Quantity:
        """One layer: with zero queries and keys, every row gets scale × the mean over rows."""
        target = self._fresh(values.shape[:-1])
        blind = sparse.csr_array((1, self._registers))
        value = sparse.csr_array(_matrix(target).T @ _matrix(scale * values))
        self._layers.append(Attention(blind, blind, value))
        return target

    def finish(self, outputs: ArrayLike) -> Transformer:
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


def part(
    build: Callable[Concatenate[Circuit, Arguments], Quantity],
) -> Callable[Concatenate[Circuit, Arguments], Quantity]:
    """Frees the scratch registers of a function: those that its result does not use."""

    @functools.wraps(build)
    def tidy(
        circuit: Circuit, /, *arguments: Arguments.args, **options: Arguments.kwargs
    ) -> Quantity:
        before = set(circuit._live)
        result = build(circuit, *arguments, **options)
        scratch = circuit._live - before - set(np.nonzero(result)[-1].tolist())
        circuit._live -= scratch
        circuit._spent |= scratch
        return result

    return tidy


def _spread(mix: Array, shape: tuple[int, ...]) -> sparse.csr_array:
    """The same mix for each entry of an array of this shape."""
    entries = sparse.eye_array(math.prod(shape))
    return sparse.csr_array(sparse.kron(mix.reshape(-1, mix.shape[-1]), entries, "csr"))


def _matrix(quantity: Quantity) -> sparse.csr_array:
    rows = quantity.reshape(-1, quantity.shape[-1])
    places = np.divmod(np.flatnonzero(rows != 0), rows.shape[1])
    return sparse.csr_array((rows[places], places), shape=rows.shape)
