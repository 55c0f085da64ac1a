"""Examples and queries as users hold them, turned into arrays of the right shape."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from iclbook import validation
from iclbook.validation import Array


def measurements(name: str, value: ArrayLike) -> Array:
    """Finite numbers, which may come as booleans or as columns of any numeric types."""
    validation.unmasked(name, value)
    with suppress(TypeError, ValueError):  # `finite` then says what is wrong
        if (array := np.asarray(value)).dtype.kind in "bO":
            value = np.where(pd.isna(array), np.nan, array).astype(np.float64)
    return validation.finite(name, value)


def checked_points(x: ArrayLike, query: ArrayLike) -> tuple[Array, Array]:
    """A row for each example, and one query or a row for each of several."""
    points = measurements("x", x)
    queries = measurements("query", _in_the_order_of(x, query))
    is_flat = points.ndim == 1
    if is_flat:
        points = points[:, None]
    if points.ndim != 2 or not points.size:
        raise ValueError(
            "x must have a row for each example and a column for each coordinate, "
            f"got the shape {np.shape(x)}"
        )
    ambient = points.shape[1]
    # With one coordinate, each number is a query.
    if ambient == 1 and queries.ndim < 2 and (is_flat or queries.shape != (1,)):
        queries = queries[..., None]
    if queries.ndim not in (1, 2) or queries.shape[-1] != ambient:
        raise ValueError(
            f"query must have the shape ({ambient},) or (queries, {ambient}), to match x "
            f"of shape {points.shape}, got the shape {queries.shape}"
        )
    return points, queries


def checked_labels(y: ArrayLike, count: int) -> Array:
    labels = measurements("y", y)
    if labels.ndim not in (1, 2) or len(labels) != count or not labels.size:
        raise ValueError(
            f"y must have the shape ({count},) or ({count}, outputs), with a row for each "
            f"row of x, got the shape {labels.shape}"
        )
    return labels.reshape(count) if labels.size == count else labels


def checked_weights(sample_weight: ArrayLike | None, count: int) -> Array:
    """One for each row, with the largest 1. Those too small to be added to it become 0."""
    weights = measurements("sample_weight", 1 if sample_weight is None else sample_weight)
    if weights.shape not in [(), (count,)]:
        raise ValueError(
            f"sample_weight must have the shape ({count},), got the shape {weights.shape}"
        )
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, nor all zero")
    weights = np.full(count, weights / weights.max())
    return np.where(weights > 1e-16, weights, 0)


def checked_dim(dim: int, ambient: int) -> int:
    if (dim := validation.whole("dim", dim, minimum=1)) > ambient:
        raise ValueError(f"dim must be at most the {ambient} columns of x, got {dim}")
    return dim


def _in_the_order_of(x: Any, query: Any) -> Any:
    """If x and the query share any column name, the query's columns are read by name."""
    wanted = list(getattr(x, "columns", []))
    is_row = isinstance(query, pd.Series) and len(wanted) > 1
    names = list(query.index if is_row else getattr(query, "columns", []))
    if names == wanted or set(names).isdisjoint(wanted):
        return query
    if not set(wanted) <= set(names) or len(set(names)) < len(names):
        raise ValueError(
            f"query must have each of the columns {wanted} of x once, got {names}"
        )
    return query.loc[wanted] if is_row else query[wanted]
