"""What the comparator must compute: Algorithm 1 on a coarse grid, for curves in the plane."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iclbook import validation
from iclbook.manifold.estimators.grid_search import GridFit, grid_search
from iclbook.manifold.estimators.window import kernel
from iclbook.manifold.prompts import Prompt
from iclbook.manifold.transformers.compiled.estimator import (
    LEAST_MASS,
    MOST_MASS,
    Estimator,
)
from iclbook.validation import Array

MAX_CANDIDATES = 2500
LEAST_EIGENGAP = 0.5


@dataclass(frozen=True, kw_only=True)
class GridEstimator(Estimator):
    """What the compiled transformer must compute: Algorithm 1 with a coarse `grid_search`.

    `tokens` lays a prompt out for the network, `predict` gives the estimator's answer,
    and `faults` says why a prompt is outside the good event, on which the two agree.

    Parameters
    ----------
    mixture
        Curves in the plane, with a smoothness up to 4.
    n
        The number of examples, up to 5,000.
    multiplier
        The window's width, over the h of `bandwidths`.
    step, limit, threshold
        As in `grid_search`. They may give up to 2,500 candidates.
    label_bound
        A larger label in the window is outside the good event.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import manifold
    >>> from iclbook.manifold.transformers import compiled
    >>> curve = manifold.Mixture.random(dims=1, smoothness=0.75, ambient=2)
    >>> estimator = compiled.GridEstimator(mixture=curve, n=200)
    >>> p = manifold.sample_prompt(np.random.default_rng(0), curve, 200)
    >>> tokens = estimator.tokens(p.x, p.y, p.query)
    >>> tokens.shape  # two coordinates, the label, and a mark on the query
    (201, 4)
    """

    step: float = 0.2
    limit: float = 0.2
    threshold: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("step", "limit", "threshold"):
            validation.positive_number(name, getattr(self, name))
        mixture = self.mixture
        if mixture.ambient != 2 or mixture.smoothness.max() > 4:
            raise ValueError(
                "mixture must consist of curves in the plane with smoothness up to 4, got "
                f"ambient = {mixture.ambient} and smoothness {mixture.smoothness.max():g}; "
                "TangentEstimator takes more dimensions"
            )
        if (
            not 8 * max(c.covariate_noise for c in mixture.components)
            < mixture.separation
        ):
            raise ValueError(
                "the selector needs a separation above 8 times the covariate noise, got "
                f"separation = {mixture.separation:g}"
            )
        shapes = (2 * np.floor(self.limit / self.step) + 1) ** self.orders.max()
        if (candidates := np.ceil(math.pi / self.step) * shapes) > MAX_CANDIDATES:
            raise ValueError(
                f"step = {self.step:g} gives {candidates:.3g} candidates, and the limit is "
                f"{MAX_CANDIDATES}: take a larger step"
            )

    @cached_property
    def expected_counts(self) -> Array:
        """Roughly, in each component's window."""
        radii = np.array([c.semi_axes.mean() for c in self.mixture.components])
        return (
            self.n
            * self.mixture.masses
            * np.minimum(self.bandwidths / radii / math.pi, 1)
        )

    @property
    def least_eigenvalue(self) -> float:
        """Of a good Gram matrix over the expected count: about a seventh of an even window's."""
        return float(0.5 * 5.0 ** -self.orders.max())

    @property
    def precision(self) -> float:
        """Of a product in its network, unless another is asked for."""
        return 1e-12

    def tangent_basis(self, prompt: Prompt) -> Array:
        return np.linalg.eigh(self.fit_tangent(prompt).average).eigenvectors[:, 1:]

    def fit_tangent(self, prompt: Prompt) -> GridFit:
        return grid_search(
            prompt.x,
            prompt.query,
            degree=self.orders[prompt.component],
            bandwidth=self.bandwidths[prompt.component],
            step=self.step,
            threshold=self.threshold,
            limit=self.limit,
        )

    def faults(self, prompt: Prompt) -> list[str]:
        """What puts a prompt outside the good event, on which the two must agree."""
        k = prompt.component
        window = self.window(prompt)
        weights = window.cutoffs / self.expected_counts[k]
        if not LEAST_MASS <= weights.sum() <= MOST_MASS:
            return ["window mass"]
        values, vectors = np.linalg.eigh(self.fit_tangent(prompt).average)
        t = window.z @ vectors[:, 1]
        features = np.vander(t, self.orders[k])
        gram = (features.T * weights * kernel(t**2)) @ features
        met = {
            "eigengap": values[1] - values[0] >= LEAST_EIGENGAP,
            "Gram matrix": np.linalg.eigvalsh(gram)[0] >= self.least_eigenvalue,
            "label size": np.abs(prompt.y[window.rows]).max() <= self.label_bound,
            "input size": np.abs(prompt.x).max() <= self.extent,
        }
        return [name for name, holds in met.items() if not holds]
