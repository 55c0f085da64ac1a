"""Rough solutions of (HᵀH + shift)P = source past the threshold, in single precision.

This is the cavity method, run as an algorithm. Each batch of contexts pulls on P with the
errors that it would make had it been left out. If all batches speak at once, a pass over
the contexts gains as much as a step of conjugate gradients. Here they speak in turn, so
each hears the latest P, and at τ = 2 that saves two passes in five.

The leverages and the stiffness only set the speed. Whatever they are, they cancel at a
fixed point, which therefore solves the system.
"""

from typing import NamedTuple

import numpy as np

from iclbook.linear.simulation.contexts import Contexts
from iclbook.validation import Array

_FEWEST_BATCHES = 12  # more would save few passes
_LARGEST_BATCH = 2048


class _Batch(NamedTuple):
    x: Array  #: a context in each column, where the steps between products are fastest
    v: Array
    trust: Array  #: 1/(1 + leverage), for each context
    share: Array  #: the batch's part of the stiffness, as a fraction


class MessagePassing:
    """`variances` and `power` are the mean squares of x and the summed squares of v.

    The system's rows and columns are divided by the root of its annealed diagonal.
    """

    def __init__(
        self, contexts: Contexts, variances: Array, power: Array, shift: float
    ) -> None:
        n, annealed = len(contexts), np.outer(variances, power)
        count = max(_FEWEST_BATCHES, n // _LARGEST_BATCH)
        parts = [contexts[i * n // count : (i + 1) * n // count] for i in range(count)]
        # Each factor is brought to unit size first, or it might leave single precision's range.
        xs = [_single_columns(part.queries, variances) for part in parts]
        vs = [_single_columns(part.averages, power) for part in parts]
        self._gains = np.sqrt(annealed / (annealed + shift)).astype("f")
        gains, ridge = self._gains**2, (shift / (annealed + shift)).astype("f")

        # The stiffness, the diagonal of Σ trust·HHᵀ + shift, and the leverages fix each other.
        stiffness = ridge + gains * np.float32(1 - gains.sum() / n)
        trusts, loads = [], []
        for x, v in zip(xs, vs, strict=True):
            squares = v * v
            leverage = np.einsum("ij,ij->j", (gains / stiffness) @ squares, x * x)
            trusts.append(1 / (1 + leverage))
            loads.append(gains * (squares @ trusts[-1]))
        self._stiffness = stiffness = ridge + sum(loads)
        shares = [load / stiffness for load in loads]
        self._batches = list(map(_Batch, xs, vs, trusts, shares))

    def solve(self, source: Array, goal: float, max_passes: int) -> Array | None:
        """To a residual of about `goal`, for a source of norm 1. None if it stalls."""
        gains, batches = self._gains, self._batches
        # From here on P carries the gains, so that it can multiply x and v as it stands.
        learned = source.astype("f") * gains
        compliance = gains**2 / self._stiffness
        # P is always source/stiffness plus the latest message from each batch.
        messages = [(learned - learned / self._stiffness) / len(batches)] * len(batches)
        errors = [np.zeros_like(batch.trust) for batch in batches]
        ones = np.ones(len(learned), "f")  # a product adds up rows faster than sum does
        for _ in range(max_passes):
            before = learned.copy()
            for index, (x, v, trust, share) in enumerate(batches):
                work, error = learned @ v, errors[index]
                work *= x
                error += trust * (ones @ work - error)
                pull = np.multiply(x, error, out=work) @ v.T
                pull *= compliance
                message = share * learned - pull
                learned += message - messages[index]
                messages[index] = message
            change = np.linalg.norm((learned - before) / gains)
            if change <= goal:
                return learned / gains
            if not change < 1e4:
                break
        return None


def _single_columns(rows: Array, squares: Array) -> Array:
    return np.divide(
        rows.T, np.sqrt(squares)[:, None], out=np.empty(rows.shape[::-1], "f")
    )
