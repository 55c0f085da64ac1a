"""How far a point lies off the manifold, and what lies on its other side."""

import numpy as np

from iclbook.manifold.estimators.adaptive.neighbourhoods import (
    SPECTRUM_SIZE,
    Plane,
    chunks,
    principal_axes,
)
from iclbook.manifold.estimators.adaptive.places import Places
from iclbook.validation import Array, Sizes

_SAMPLE = 128  # places that are measured for a thickness
_AHEAD = 0.8  # the least cosine of the angle from straight ahead


def normal_offsets(places: Places, points: Array, plane: Plane, skip: int = 0) -> Array:
    """With `skip` = 1 the points are places, and are measured from their nearest neighbours."""
    ambient = places.points.shape[1]
    if plane.dim >= ambient or len(places) <= skip:
        return np.zeros_like(points)
    nearest = places.points[places.nearest(points, skip + 1)[1][:, skip]]
    offsets = points - nearest
    size = min(plane.size, max(SPECTRUM_SIZE, 2 * plane.dim), len(places))
    for part in chunks(len(points), size * ambient):
        near = places.points[places.nearest(nearest[part], size)[1]]
        axes = principal_axes(near, plane.dim)
        offsets[part] -= np.matvec(axes, np.vecmat(offsets[part], axes))
    return offsets


def thickness(places: Places, members: Array, plane: Plane) -> float:
    """The offset that the places themselves show, from noise and from curvature."""
    offsets = normal_offsets(places, members[:_SAMPLE], plane, skip=1)
    return float(np.quantile(np.linalg.norm(offsets, axis=1), 0.95))


def nearest_ahead(points: Array, starts: Array, directions: Array) -> tuple[Sizes, Array]:
    """The starts that have any of the points ahead of them, and the nearest one for each."""
    rows, found = [], []
    for row, (start, direction) in enumerate(zip(starts, directions, strict=True)):
        steps = points - start
        lengths = np.linalg.norm(steps, axis=1)
        ahead = steps @ direction > _AHEAD * lengths * np.linalg.norm(direction)
        if ahead.any():
            rows.append(row)
            found.append(points[ahead][lengths[ahead].argmin()])
    return np.array(rows, dtype=int), np.reshape(found, (len(rows), points.shape[1]))
