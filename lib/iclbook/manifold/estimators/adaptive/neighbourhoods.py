"""The places nearest to each of many centres, in tangent coordinates, and fits on them."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.adaptive.fits import fit_polynomials
from iclbook.manifold.estimators.adaptive.places import Places
from iclbook.manifold.estimators.window import cutoff, kernel
from iclbook.validation import Array

SPECTRUM_SIZE = 64  # the most places in a local PCA
_CHUNK = 200_000  # numbers worked on at a time, which fit in a processor's cache
_MARGIN = 1.01  # by which a window passes its nearest place, so that it is never empty
_RIM = 1e-12  # a smaller weight is the rounding of a tie with the window's edge


@dataclass(frozen=True)
class Plane:
    """The first `dim` principal axes of a sample of the `size` nearest places.

    Local PCA will do for the tangent, since a tilt costs little.
    """

    dim: int
    size: int


@dataclass(frozen=True, eq=False)
class Fits:
    """Arrays have a row for each centre, and all but the last two a column for each degree."""

    values: Array
    gains: Array  #: the variance of the value, for labels of variance 1
    own: Array  #: the weight on the nearest place
    leverages: Array
    residuals: Array  #: the variance of a label about the fit
    freedom: Array  #: the degrees of freedom of that variance
    stable: NDArray[np.bool_]
    radii: Array
    remoteness: Array  #: mean squared distance from the centre, over the places' variance


def chunks(total: int, numbers_each: int, limit: int = _CHUNK) -> Iterator[slice]:
    step = max(limit // numbers_each, 1)
    return (slice(i, i + step) for i in range(0, total, step))


class Neighbourhoods:
    """Enough neighbours for windows of up to `size` places.

    With `hidden` = 1, one row at the nearest place is left out of every fit. With more, so
    many whole places are. The fits then predict the mean of what is hidden.
    """

    def __init__(
        self, places: Places, centres: Array, size: int, plane: Plane, hidden: int = 0
    ) -> None:
        columns = max(size + hidden + 1, plane.size)
        self.lengths, rows, self.counts = places.nearest(centres, columns)
        self.means, self.scatters = places.means[rows], places.scatters[rows]
        self.hidden = hidden
        self.counts[:, :hidden] -= 1 if hidden == 1 else self.counts[:, :hidden]
        self._first = np.sum(self.counts[:, :hidden] == 0, axis=1, keepdims=True)

        ambient = places.points.shape[1]
        self.t = np.empty((min(plane.dim, ambient), *rows.shape))
        for part in chunks(len(centres), columns * ambient):
            offsets = places.points.take(rows[part], axis=0) - centres[part, None]
            if plane.dim < ambient:
                near = offsets[:, : min(plane.size, len(places))]
                offsets = offsets @ principal_axes(near, plane.dim)
            self.t[:, part] = offsets.transpose(2, 0, 1)

    def fit(self, count: int, degree: int, radius: float | None = None) -> Fits:
        """In a window that ends at the first place past the nearest `count`, or at `radius`."""
        radii = np.take_along_axis(self.lengths, self._first + count, 1)
        nearest = np.take_along_axis(self.lengths, self._first, 1)
        radii = np.maximum(radius or radii, _MARGIN * nearest).clip(1e-150)
        columns = count + self.hidden
        each = columns * max(monomials.count(len(self.t), degree), len(self.t))
        parts = [
            self._fit(np.s_[part, :columns], radii[part], degree)
            for part in chunks(len(radii), each)
        ]
        return Fits(
            *(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Fits))
        )

    def _fit(self, window: tuple[slice, slice], radii: Array, degree: int) -> Fits:
        t, counts = self.t[:, *window] / radii, self.counts[window]
        squares = np.minimum(self.lengths[window] / radii, 1) ** 2
        weights = cutoff(squares) * kernel(np.einsum("i...,i...->...", t, t))
        weights *= weights > _RIM
        shares = weights * counts
        shares /= (total := shares.sum(axis=1, keepdims=True))
        at = t[..., : self.hidden] if self.hidden else np.zeros_like(t[..., :1])
        found = fit_polynomials(t.clip(-1, 1), shares, self.means[window], degree, at)

        rows = total / np.vecdot(shares, weights)[:, None]  # of equal weight, in effect
        sizes = [monomials.count(len(t), each) for each in range(degree + 1)]
        freedom = np.maximum(rows - sizes, 0)
        misfits = found.misfits + np.vecdot(shares, self.scatters[window])[:, None]
        return Fits(
            values=found.values,
            gains=np.matvec(found.weights**2, 1 / np.maximum(counts, 1)),
            own=found.weights[..., 0],
            leverages=found.leverages,
            residuals=misfits * rows / np.maximum(freedom, 1),
            freedom=freedom,
            stable=found.stable,
            radii=radii[:, 0],
            remoteness=np.vecdot(shares, squares) / (found.spreads + _RIM**2),
        )


def principal_axes(groups: Array, dim: int) -> Array:
    """Of each group of points, as columns. Those that too few points cannot give are zero."""
    sample = groups[:, :: -(-groups.shape[1] // max(SPECTRUM_SIZE, 2 * dim))]
    sample = sample - sample.mean(axis=1, keepdims=True)
    axes = np.linalg.svd(sample, full_matrices=False).Vh[:, :dim].mT
    return np.pad(axes, ((0, 0), (0, 0), (0, dim - axes.shape[2])))
