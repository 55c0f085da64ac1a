"""A transformer as a list of matrices, and its forward pass. It knows nothing of regression."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, special

from iclbook import validation
from iclbook.validation import Array, Sizes

Matrix = Array | sparse.csr_array  #: nearly all weights are zero, so they are kept sparse


class Attention(NamedTuple):
    query: Matrix
    key: Matrix
    value: Matrix


class FeedForward(NamedTuple):
    first: Matrix
    second: Matrix


@dataclass(frozen=True, eq=False)
class Transformer:
    """A transformer as a list of matrices. Call it on tokens, one a row.

    Parameters
    ----------
    embedding, offset
        A token t enters the residual stream as embedding @ t + offset.
    layers
        Each adds softmax attention, or a ReLU network with one hidden layer, to the
        stream. Their matrices are sparse.
    readout
        The matrix that takes the last stream to the outputs.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook.manifold.transformers import compiled
    >>> double = compiled.Transformer(np.eye(1), np.zeros(1), [], 2 * np.eye(1))
    >>> double([[3]]), double.depth
    (array([[6.]]), 0)
    """

    embedding: Array
    offset: Array
    layers: list[Attention | FeedForward]
    readout: Array

    def __call__(self, tokens: ArrayLike) -> Array:
        """A row of outputs for each row of tokens."""
        rows, columns = validation.finite("tokens", tokens), self.embedding.shape[1]
        if rows.ndim != 2 or rows.shape[1] != columns or not len(rows):
            raise ValueError(
                f"tokens must have the shape (rows, {columns}), got the shape {rows.shape}"
            )
        stream = _Stream(self.embedding @ rows.T + self.offset[:, None])
        for layer in self._prepared:
            if isinstance(layer, Attention):
                stream.attend(layer)
            else:
                stream.feed_forward(layer)
        return (self.readout @ stream.whole()).T

    @property
    def depth(self) -> int:
        return len(self.layers)

    @property
    def width(self) -> int:
        return len(self.offset)

    @property
    def hidden_width(self) -> int:
        sizes = (x.first.shape[0] for x in self.layers if isinstance(x, FeedForward))
        return max(sizes, default=0)

    def nonzero_weights(self) -> Array:
        matrices: list[Matrix] = [self.embedding, self.offset[None], self.readout]
        matrices += [matrix for layer in self.layers for matrix in layer]
        return np.concatenate([sparse.find(matrix)[2] for matrix in matrices])

    @cached_property
    def _prepared(self) -> list["Attention | _Wiring"]:
        return [x if isinstance(x, Attention) else _Wiring.of(x) for x in self.layers]


class _Wiring(NamedTuple):
    """A feed-forward layer, cut down to the registers that it changes."""

    first: sparse.csr_array
    second: sparse.csr_array
    written: Sizes
    touched: Sizes

    @classmethod
    def of(cls, layer: FeedForward) -> "_Wiring":
        first, second = map(sparse.csr_array, layer)
        written = np.flatnonzero(np.diff(second.indptr))
        return cls(first, second[written], written, np.union1d(written, first.indices))


class _Stream:
    """The residual stream, with a column for each token.

    Work that is the same for every token is done once. So a register that does not vary
    between tokens is kept up to date in the first column alone.
    """

    def __init__(self, state: Array) -> None:
        self._state, self._varies = state, _varies(state)

    def whole(self) -> Array:
        self._spread(np.arange(len(self._state)))
        return self._state

    def attend(self, layer: Attention) -> None:
        state = self.whole()
        if (queries := layer.query @ state).any():
            scores = (layer.key @ state).T @ queries
            state += layer.value @ state @ special.softmax(scores, axis=0)
            self._varies = _varies(state)
        else:  # the softmax of equal scores is a plain mean
            state += layer.value @ state.mean(axis=1, keepdims=True)

    def feed_forward(self, layer: _Wiring) -> None:
        if differs := self._varies[layer.touched].any():
            self._spread(layer.touched)
        state = self._state if differs else self._state[:, :1]
        hidden = layer.first @ state
        state[layer.written] += layer.second @ np.maximum(hidden, 0, out=hidden)
        self._varies[layer.written] = _varies(state[layer.written])

    def _spread(self, registers: Sizes) -> None:
        shared = registers[~self._varies[registers]]
        self._state[shared] = self._state[shared, :1]


def _varies(state: Array) -> NDArray[np.bool_]:
    return np.asarray((state != state[:, :1]).any(axis=1))
