"""A mixture with a context size and a noise level, and the numbered prompts drawn from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from iclbook import validation
from iclbook.manifold import rates
from iclbook.manifold.estimators.window import squared_lengths
from iclbook.manifold.mixture import Mixture
from iclbook.manifold.prompts import Prompt, sample_prompt

Split = Literal["tuning", "validation", "test"]

#: Semi-axes of about this length put the best bandwidths inside the paper's multipliers.
SIZE = 3.0
#: More than any component's diameter, so that a query's nearest examples are on its own.
SEPARATION = 7.0


@dataclass(frozen=True, kw_only=True)
class Environment:
    """By default the paper's: twelve components, with the masses that fit its query counts."""

    dims: Sequence[int] = (2, 2, 2, 4, 4, 4, 6, 6, 6, 8, 8, 8)
    smoothness: Sequence[float] = (0.75, 1.5, 3.0) * 4
    masses: Sequence[float] = tuple(a * b / 100 for a in (1, 2, 3, 4) for b in (2, 3, 5))
    ambient: int = 64
    n: int = 40_000
    sigma: float = 0.1

    def __post_init__(self) -> None:
        validation.whole("n", self.n, minimum=1)
        validation.non_negative_number("sigma", self.sigma)
        _ = self.mixture  # a bad argument is reported where it was written

    @cached_property
    def mixture(self) -> Mixture:
        """With the paper's covariate noise, h^max(α, 1)/n."""
        h = rates.bandwidths(self.n, self.masses, self.dims, self.smoothness)
        return Mixture.random(
            dims=self.dims,
            smoothness=self.smoothness,
            masses=self.masses,
            ambient=self.ambient,
            size=SIZE,
            separation=SEPARATION,
            covariate_noise=h ** np.maximum(self.smoothness, 1) / self.n,
        )

    def prompt(self, split: Split, number: int, radius: ArrayLike = math.inf) -> Prompt:
        """The query and its component's examples are the same for any radius ≥ SEPARATION."""
        rng = np.random.default_rng([get_args(Split).index(split), number])
        return sample_prompt(rng, self.mixture, self.n, sigma=self.sigma, radius=radius)

    def nearest(self, split: Split, number: int, neighbours: int) -> Prompt:
        """The same prompt, cut down to the examples nearest its query."""
        self.check_neighbours(neighbours)
        whole = self.prompt(split, number, SEPARATION)
        rows = np.argsort(squared_lengths(whole.x - whole.query))[:neighbours]
        columns = ("x", "y", "latent", "clean", "components")
        return replace(whole, **{name: getattr(whole, name)[rows] for name in columns})

    def check_neighbours(self, neighbours: int) -> None:
        """The rarest component must supply them all, even six deviations below its mean."""
        expected = self.n * min(self.masses)
        if neighbours > (sure := max(int(expected - 6 * math.sqrt(expected)), 0)):
            raise ValueError(
                f"neighbours must be at most {sure}, which the rarest component is sure to "
                f"have at n = {self.n}, got {neighbours}"
            )
