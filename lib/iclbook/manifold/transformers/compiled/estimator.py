"""What the estimators that can be compiled have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from iclbook import validation
from iclbook.manifold.estimators.inputs import checked_points
from iclbook.manifold.estimators.local_polynomial import intercept_weights
from iclbook.manifold.estimators.window import Window
from iclbook.manifold.mixture import Mixture
from iclbook.manifold.prompts import Prompt
from iclbook.manifold.tasks import BOUND
from iclbook.validation import Array

MAX_EXAMPLES = 5000  # attention is a square of this size
# The good event. A window's mass is its sum of cutoffs over `expected_counts`.
LEAST_MASS, MOST_MASS = 0.25, 4.0


@dataclass(frozen=True, kw_only=True)
class Estimator(ABC):
    """Algorithm 1 on a known mixture. A subclass says how it finds the tangent space."""

    mixture: Mixture
    n: int
    multiplier: float = 1.0
    label_bound: float = 2.0

    def __post_init__(self) -> None:
        if validation.whole("n", self.n, minimum=1) > MAX_EXAMPLES:
            raise ValueError(f"n must be at most {MAX_EXAMPLES}, got {self.n}")
        for name in ("multiplier", "label_bound"):
            validation.positive_number(name, getattr(self, name))

    @cached_property
    def bandwidths(self) -> Array:
        return self.multiplier * self.mixture.bandwidths(self.n)

    @cached_property
    def orders(self) -> Array:
        """⌈α⌉ for each component, which is the regression's degree plus one."""
        return np.ceil(self.mixture.smoothness).astype(int)

    @cached_property
    @abstractmethod
    def expected_counts(self) -> Array:
        """Roughly, in each component's window."""

    @cached_property
    def extent(self) -> float:
        """No coordinate of the mixture is larger. A network cannot gate one that is."""
        return max(
            float(np.abs(c.centre).max() + c.semi_axes.max() + c.covariate_noise)
            for c in self.mixture.components
        )

    @property
    def heaviest(self) -> float:
        """The most that one example adds to a window's mass."""
        return float(1 / self.expected_counts.min())

    def tokens(self, x: ArrayLike, y: ArrayLike, query: ArrayLike) -> Array:
        """A row (x, y, 0) for each example, then (query, 0, 1): the transformer's input."""
        points, centre = checked_points(x, query)
        labels, n, ambient = validation.finite("y", y), int(self.n), self.mixture.ambient
        if (points.shape, labels.shape, centre.shape) != ((n, ambient), (n,), (ambient,)):
            raise ValueError(
                f"x, y and query must have the shapes ({n}, {ambient}), ({n},) and "
                f"({ambient},), got {points.shape}, {labels.shape} and {centre.shape}"
            )
        return np.vstack([np.c_[points, labels, np.zeros(n)], np.r_[centre, 0, 1]])

    def window(self, prompt: Prompt) -> Window:
        return Window.around(prompt.x, prompt.query, self.bandwidths[prompt.component])

    def predict(self, prompt: Prompt) -> float:
        """Directly, with no transformer. From an empty window it predicts zero."""
        if not len((window := self.window(prompt)).rows):
            return 0.0
        degree = self.orders[prompt.component] - 1
        weights = intercept_weights(window, self.tangent_basis(prompt), degree)
        return float(np.clip(weights @ prompt.y[window.rows], -BOUND, BOUND))

    @abstractmethod
    def tangent_basis(self, prompt: Prompt) -> Array:
        """Orthonormal columns for the estimated tangent space."""

    @abstractmethod
    def faults(self, prompt: Prompt) -> list[str]:
        """What puts a prompt outside the good event, on which the two must agree."""
