"""What the second comparator must compute: Algorithm 1 with local PCA, in mixed dimensions."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from iclbook.manifold.estimators import graph_fit, monomials
from iclbook.manifold.estimators.window import kernel, squared_lengths
from iclbook.manifold.prompts import Prompt
from iclbook.manifold.transformers.compiled.estimator import (
    LEAST_MASS,
    MOST_MASS,
    Estimator,
)
from iclbook.validation import Array

MAX_DIM, MAX_SMOOTHNESS = 2, 3
MAX_REGISTERS = 10_000
#: A direction is tangent if it has this share of the variance that an even split would give.
TANGENT_SHARE = 0.25
#: On the good event no variance is nearer to that threshold than this, in units of h².
LEAST_MARGIN = 0.005


@dataclass(frozen=True, kw_only=True)
class TangentEstimator(Estimator):
    """Algorithm 1 for curves and surfaces together, with local PCA for the tangent space.

    Local PCA stands in for the paper's grid search. `tokens` lays a prompt out for the
    network, `predict` gives the estimator's answer, and `faults` says why a prompt is
    outside the good event, on which the network is within 1/n of that answer.

    Parameters
    ----------
    mixture
        Curves and surfaces, with a smoothness up to 3. It is refused if the network would
        have over 10,000 registers, which allows surfaces in up to 7 ambient dimensions.
    n
        The number of examples, up to 5,000.
    multiplier
        The window's width, over the h of `bandwidths`.
    label_bound
        A larger label in the window is outside the good event.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook import manifold
    >>> from iclbook.manifold.transformers import compiled
    >>> mixture = manifold.Mixture.random(dims=[1, 2], smoothness=1.5, masses=0.5, ambient=4)
    >>> estimator = compiled.TangentEstimator(mixture=mixture, n=1000)
    >>> p = manifold.sample_prompt(np.random.default_rng(0), mixture, 1000)
    >>> estimator.faults(p), abs(estimator.predict(p) - p.target) < 0.1
    ([], True)
    """

    multiplier: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        dim, smoothness = self.mixture.dims.max(), self.mixture.smoothness.max()
        if dim > MAX_DIM or smoothness > MAX_SMOOTHNESS:
            raise ValueError(
                f"mixture must consist of curves and surfaces with smoothness up to "
                f"{MAX_SMOOTHNESS}, got dims up to {dim} and smoothness {smoothness:g}"
            )
        if self.registers > MAX_REGISTERS:
            raise ValueError(
                f"this network would need about {self.registers:,} registers, for "
                f"{self.charts:,} charts and {len(self.mixture.components):,} components in "
                f"ambient = {self.mixture.ambient}, and the limit is {MAX_REGISTERS:,}: take "
                "fewer ambient dimensions or components"
            )

    @cached_property
    def expected_counts(self) -> Array:
        """Roughly, in each component's window: as if it were an even sphere."""
        radii = np.array([c.semi_axes.mean() for c in self.mixture.components])
        depth = np.minimum(self.bandwidths / (2 * radii), 1) ** 2
        half = self.mixture.dims / 2
        return self.n * self.mixture.masses * special.betainc(half, half, depth)

    @property
    def charts(self) -> int:
        """The most ways to choose as many ambient axes as a component has dimensions."""
        return max(math.comb(self.mixture.ambient, d) for d in set(self.mixture.dims))

    @property
    def registers(self) -> int:
        """An upper limit. A product takes three, and each step of an iteration keeps one."""
        ambient, dim = self.mixture.ambient, int(self.mixture.dims.max())
        degree = int(self.orders.max()) - 1
        moments = monomials.count(dim, 2 * degree) + monomials.count(dim, degree)
        for_charts = self.charts * (4 * moments + ambient * dim * (4 * dim + 16))
        selector = len(self.mixture.components) * (4 * ambient + 20)
        return (
            max(for_charts, 4 * ambient**3 + 24 * ambient**2)
            + selector
            + 6 * ambient**2
            + 50
        )

    @property
    def least_eigenvalue(self) -> float:
        """Of a good Gram matrix, with weights that add up to 1: a thirtieth of an even one's."""
        return float(0.02 * 10.0 ** -(self.orders.max() - 1))

    @property
    def precision(self) -> float:
        """What a product needs for a gap below 1/n, since solving amplifies its error."""
        return float(self.least_eigenvalue**2 / self.n)

    def tangent_basis(self, prompt: Prompt) -> Array:
        dim = self.mixture.dims[prompt.component]
        return graph_fit.tangent_basis(self.window(prompt), dim, degree=1)

    def faults(self, prompt: Prompt) -> list[str]:
        """What puts a prompt outside the good event, on which the two must agree."""
        k, window = prompt.component, self.window(prompt)
        dim, total = self.mixture.dims[k], window.cutoffs.sum()
        if not LEAST_MASS <= total / self.expected_counts[k] <= MOST_MASS:
            return ["window mass"]
        variances = np.linalg.eigvalsh(
            np.cov(window.z.T, aweights=window.cutoffs, ddof=0)
        )
        excess = variances[::-1] - TANGENT_SHARE * variances.sum() / dim
        t = window.z @ self.tangent_basis(prompt)
        features = monomials.evaluate(t.T, self.orders[k] - 1)
        gram = features * window.cutoffs * kernel(squared_lengths(t)) @ features.T / total
        met = {
            "eigengap": min(excess[dim - 1], -excess[dim]) >= LEAST_MARGIN,
            "Gram matrix": np.linalg.eigvalsh(gram)[0] >= self.least_eigenvalue,
            "label size": np.abs(prompt.y[window.rows]).max() <= self.label_bound,
            "input size": np.abs(prompt.x).max() <= self.extent,
        }
        return [name for name, holds in met.items() if not holds]
