"""Softmax attention for prediction. Arrays have the axes (prompt, head, entry, token)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from iclbook.compiling import compiled
from iclbook.manifold.transformers.invariant.tokens import HEADS

#: From pairs of query and key, whose products add up to the score, and values to average.
Attend = Callable[[Sequence[tuple[Any, Any]], Sequence[Any]], Sequence[Any]]
_C = np.array([1, 1, 1 / 2, 1 / 6, 1 / 24, 1 / 120], np.float32)  # the series of exp


def attend(pairs: Sequence[tuple[Any, Any]], values: Sequence[Any]) -> Sequence[Any]:
    query, key, value = map(_stacked, (*zip(*pairs, strict=True), values))
    read = np.empty((*value.shape[:3], query.shape[3]), np.float32)
    for at in np.ndindex(read.shape[:2]):  # a head at a time stays in the cache
        scores = key[at].T @ query[at]
        totals = _exponentiate(scores)
        np.divide(value[at] @ scores, totals, out=read[at])
    return np.split(read, np.cumsum([part.shape[2] for part in values[:-1]]), axis=2)


def isolating(is_example: Any, attend: Attend) -> Attend:
    """An attention under which each example reads itself alone, for an ablation."""

    def isolated(pairs: Sequence[tuple[Any, Any]], values: Sequence[Any]) -> list[Any]:
        reads = attend(pairs, values)
        alone = is_example[..., : (size := reads[0].shape[3])]
        return [
            alone * own[..., :size] + (1 - alone) * read
            for own, read in zip(values, reads, strict=True)
        ]

    return isolated


def _stacked(parts: Sequence[Any]) -> Any:
    prompts, _, _, tokens = parts[0].shape
    entries, start = sum(part.shape[2] for part in parts), 0
    whole = np.empty((prompts, HEADS, entries, tokens), np.float32)
    for part in parts:
        whole[:, :, start : (start := start + part.shape[2])] = part
    return whole


@compiled
def _exponentiate(scores: Any) -> Any:
    """Each column becomes exp(column − its greatest), to five digits. It returns their sums.

    numpy's exp would take a third of a prediction's time. This is exp(s/64)⁶⁴, by a series.
    """
    greatest, totals = scores[0].copy(), np.zeros(scores.shape[1], np.float32)
    for i in range(len(scores)):
        for j in range(len(totals)):
            greatest[j] = max(scores[i, j], greatest[j])
    for i in range(len(scores)):
        for j in range(len(totals)):
            s = max((scores[i, j] - greatest[j]) * np.float32(1 / 64), np.float32(-1))
            e = _C[0] + s * (_C[1] + s * (_C[2] + s * (_C[3] + s * (_C[4] + s * _C[5]))))
            for _ in range(6):
                e *= e
            scores[i, j] = e
            totals[j] += e
    return totals
