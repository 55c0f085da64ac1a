"""Ridgeless fits within a few contexts of the threshold, all from one inverse."""

import numpy as np
from scipy import linalg

from iclbook.linear.simulation.contexts import Contexts
from iclbook.validation import Array, Sizes


def fits_near_threshold(contexts: Contexts, offsets: Sizes) -> tuple[Array, Array]:
    """For the first n = d(d + 1) + offset contexts: P, and ξ = n/Tr K⁻¹, which is 0 past it."""
    d = contexts.queries.shape[1]
    size, features, labels = d * (d + 1), contexts.features(), contexts.labels
    inverse = linalg.inv(features[:size], check_finite=False)
    exact, total = inverse @ labels[:size], np.vdot(inverse, inverse)
    # Dropping a context frees P along its column of the inverse. Nested sets share a basis.
    freed = np.linalg.qr(inverse[:, : size + min(offsets.min(), -1) - 1 : -1]).Q
    lost = np.r_[0, np.cumsum(np.sum((freed.T @ inverse) ** 2, axis=1))]
    extra, misses = features[size:] @ inverse, labels[size:] - features[size:] @ exact

    learned, xi = [], []
    for offset in offsets.tolist():
        if offset <= 0:
            free = freed[:, :-offset]
            learned.append(exact - free @ (free.T @ exact))
            xi.append(d / (total - lost[-offset]))
        else:  # Woodbury's identity
            rows = extra[:offset]
            pulls = np.linalg.solve(np.eye(offset) + rows @ rows.T, misses[:offset])
            learned.append(exact + inverse @ (pulls @ rows))
            xi.append(0.0)
    return np.reshape(learned, (-1, d, d + 1)), np.array(xi)
