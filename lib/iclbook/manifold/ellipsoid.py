"""One component of a mixture: an ellipsoid, the law of points on it, and their noise."""

from dataclasses import dataclass

import numpy as np

from iclbook import validation
from iclbook.manifold.sphere import Cap, directions
from iclbook.validation import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Ellipsoid:
    """One component of a mixture: the points centre + frame (semi_axes ∘ u), for |u| = 1.

    Parameters
    ----------
    centre
        A point of the ambient space.
    frame
        Orthonormal columns, one more than the dimension.
    semi_axes
        A length for each column.
    tilt
        u has the density 1 + tilt·u, relative to the uniform law. It must be shorter than
        1.
    smoothness, mass
        The exponent α of the tasks on it, and its share of the examples.
    covariate_noise
        The radius of the ambient ball in which a point is seen.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import manifold
    >>> ellipse = manifold.Ellipsoid(
    ...     centre=[0, 0], frame=np.eye(2), semi_axes=[2, 1], tilt=[0, 0], smoothness=1, mass=1
    ... )
    >>> ellipse.dim, ellipse.reach
    (1, 0.5)
    """

    centre: Array
    frame: Array
    semi_axes: Array
    tilt: Array
    smoothness: float
    mass: float
    covariate_noise: float = 0.0

    def __post_init__(self) -> None:
        centre, frame, tilt = (
            validation.finite(name, getattr(self, name))
            for name in ("centre", "frame", "tilt")
        )
        axes = validation.positive("semi_axes", self.semi_axes)
        if axes.ndim != 1 or len(axes) < 2 or tilt.shape != axes.shape:
            raise ValueError(
                "semi_axes and tilt must be lists of one length, at least 2, "
                f"got the shapes {axes.shape} and {tilt.shape}"
            )
        if frame.shape != (*centre.shape, len(axes)) or not np.allclose(
            frame.T @ frame, np.eye(len(axes))
        ):
            raise ValueError(
                f"frame must have {len(axes)} orthonormal columns as long as the centre, "
                f"got the shapes {frame.shape} and {centre.shape}"
            )
        if (length := np.linalg.norm(tilt)) >= 1:
            raise ValueError(f"tilt must be shorter than 1, got the length {length:g}")
        validation.positive("smoothness", self.smoothness)
        validation.positive("mass", self.mass)
        validation.non_negative("covariate_noise", self.covariate_noise)
        checked = {"centre": centre, "frame": frame, "semi_axes": axes, "tilt": tilt}
        for name, array in checked.items():
            object.__setattr__(self, name, array)

    @property
    def dim(self) -> int:
        return len(self.semi_axes) - 1

    @property
    def reach(self) -> float:
        """The smallest radius of curvature, at the ends of the longest axis."""
        return float(self.semi_axes.min() ** 2 / self.semi_axes.max())

    def embed(self, u: Array) -> Array:
        return self.centre + (u * self.semi_axes) @ self.frame.T

    def observe(self, rng: np.random.Generator, latent: Array) -> Array:
        """Each row moved to a uniform point of the noise ball around it."""
        if not self.covariate_noise:
            return latent
        count, ambient = latent.shape
        radii = self.covariate_noise * rng.random((count, 1)) ** (1 / ambient)
        return latent + radii * directions(rng, count, ambient)

    def tangent_basis(self, u: Array) -> Array:
        """Orthonormal columns that span the tangent space at one point."""
        normal_first, _ = np.linalg.qr((u / self.semi_axes)[:, None], mode="complete")
        return self.frame @ normal_first[:, 1:]

    def whole(self) -> Cap:
        return Cap(np.eye(self.dim + 1)[0], 1.0)

    def covering_cap(self, point: Array, radius: float) -> Cap:
        """A cap that holds every u which can be observed within `radius` of the point."""
        offset = point - self.centre
        inside = offset @ self.frame
        outside = np.sum((offset - self.frame @ inside) ** 2)
        # Dividing by the semi-axes turns what is left of the ball into a subset of the ball
        # of this squared radius about `image`.
        left = (radius + self.covariate_noise) ** 2 - outside
        squared = left / min(self.semi_axes) ** 2
        image = inside / self.semi_axes
        length = float(np.linalg.norm(image))
        if squared >= (1 + length) ** 2:
            return self.whole()
        if squared <= (1 - length) ** 2:
            return Cap(self.whole().pole, 0.0)
        return Cap(image / length, (squared - (1 - length) ** 2) / (4 * length))
