"""Singular values: slow, and accurate however close the threshold is."""

import numpy as np

from iclbook.linear.rounding import rounding_level
from iclbook.linear.simulation.contexts import Contexts
from iclbook.linear.simulation.solvers import MAX_CONDITION
from iclbook.validation import Array


def solve(contexts: Contexts, ridge: float) -> Array:
    n, d = contexts.queries.shape
    features = contexts.features()
    left, values, right = np.linalg.svd(features, full_matrices=False)
    kept = values > rounding_level(values, max(features.shape))
    gain = values[kept] / (values[kept] ** 2 + n * ridge / d)
    return ((gain * (contexts.labels @ left)[kept]) @ right[kept]).reshape(d, -1)


def principal_axes(contexts: Contexts) -> tuple[Array, Array]:
    """The singular values of the context averages that are not zero, and their axes."""
    squares, columns = np.linalg.eigh(contexts.averages.T @ contexts.averages)
    # If none is in doubt, squaring did no harm.
    if squares[0] * MAX_CONDITION > squares[-1]:
        return np.sqrt(squares[::-1]), columns.T[::-1]
    triangles = [np.linalg.qr(chunk.averages, mode="r") for chunk in contexts.chunks()]
    _, values, axes = np.linalg.svd(np.vstack(triangles), full_matrices=False)
    kept = values > rounding_level(values, max(contexts.averages.shape))
    return values[kept], axes[kept]
