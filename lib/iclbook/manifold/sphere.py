"""Points on the unit sphere, with the density 1 + tilt·u, on the whole of it or on a cap."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from iclbook.validation import Array


def directions(rng: np.random.Generator, count: int, width: int) -> Array:
    """Uniform unit vectors, one a row."""
    return _normalised(rng.standard_normal((count, width)))


@dataclass(frozen=True)
class Cap:
    """The points u whose haversine (1 − u·pole)/2 is at most `depth`; 1 is the sphere.

    Under the uniform law the haversine is Beta(d/2, d/2). Unlike a cosine, it keeps its
    digits on a tiny cap.
    """

    pole: Array
    depth: float

    def probability(self, tilt: Array) -> float:
        half = (len(self.pole) - 1) / 2
        area = special.betainc(half, half, self.depth)
        height = area - special.betainc(half + 1, half, self.depth)  # ∫ u·pole
        return float(area + height * (tilt @ self.pole))

    def sample(self, rng: np.random.Generator, count: int, tilt: Array) -> Array:
        # Its last bit depends on the processor, and must not decide how many are drawn.
        ceiling = round(1 + float(np.linalg.norm(tilt)), 12)
        kept = np.empty((0, len(self.pole)))
        while (missing := count - len(kept)) > 0:
            u = self._uniform(rng, int(missing * ceiling) + 1)
            kept = np.vstack([kept, u[ceiling * rng.random(len(u)) < 1 + u @ tilt]])
        return kept[:count]

    def _uniform(self, rng: np.random.Generator, count: int) -> Array:
        width = len(self.pole)
        if self.depth >= 1:
            return directions(rng, count, width)
        half = (width - 1) / 2
        area = special.betainc(half, half, self.depth)
        depth = special.betaincinv(half, half, area * rng.random((count, 1)))
        sideways = rng.standard_normal((count, width))
        sideways = _normalised(sideways - np.outer(sideways @ self.pole, self.pole))
        return (1 - 2 * depth) * self.pole + 2 * np.sqrt(depth * (1 - depth)) * sideways


def _normalised(rows: Array) -> Array:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
