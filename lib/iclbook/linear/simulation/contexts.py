"""Training contexts, sampled exactly in O(d) each, whatever their length."""

import math
from dataclasses import dataclass

import numpy as np

from iclbook.linear import arguments
from iclbook.linear.arguments import Array


@dataclass(frozen=True)
class Contexts:
    """n contexts, kept as the two factors of H = x ⊗ v (Eq. 12) and the true answers."""

    queries: Array  #: n × d, the inputs x_{ℓ+1}
    averages: Array  #: n × (d + 1), the averages of y·(d x, y) over each context
    labels: Array  #: n, the outputs y_{ℓ+1}

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice) -> "Contexts":
        return Contexts(self.queries[rows], self.averages[rows], self.labels[rows])

    def features(self) -> Array:
        """The context vectors H of Eq. 12, one a row."""
        return (self.queries[:, :, None] * self.averages[:, None, :]).reshape(
            len(self), -1
        )

    def gram(self) -> Array:
        """H^μ·H^ν without forming H, since (x ⊗ v)·(x′ ⊗ v′) = (x·x′)(v·v′)."""
        gram = self.queries @ self.queries.T
        gram *= self.averages @ self.averages.T
        return gram


def sample_contexts(
    rng: np.random.Generator, tasks: Array, n: int, length: float, sigma: float
) -> Contexts:
    """n contexts of Eqs. 10 and 12 that take the tasks in turn. length=inf gives Eq. 19.

    Given its label y, an input is Gaussian with a mean ∝ y·w. The context average
    therefore needs only Σy², which is χ², and one Gaussian vector.
    """
    n = arguments.whole("n", n, minimum=1)
    arguments.positive("length", length, or_inf=True)
    arguments.non_negative("sigma", sigma)
    k, d = tasks.shape
    w = tasks[np.arange(n) % k]
    label_variance = np.sum(w**2, axis=1) / d + sigma**2

    # Two streams, each read row by row: the first contexts do not depend on n.
    gaussian_stream, chi_square_stream = rng.spawn(2)
    gaussians = gaussian_stream.standard_normal((n, 2 * d + 1))
    queries, scatter = gaussians[:, :d] / math.sqrt(d), gaussians[:, d:-1]
    labels = np.sum(w * queries, axis=1) + sigma * gaussians[:, -1]
    if math.isinf(length):
        return Contexts(queries, np.column_stack([w, label_variance]), labels)

    power = chi_square_stream.chisquare(length, n) / length  # Σy² over its mean
    # The label fixes the input's part along w, up to the noise: shrink that part.
    pinned = 1 / (d * (label_variance + sigma * np.sqrt(label_variance)))
    scatter = scatter - w * (pinned * np.sum(w * scatter, axis=1))[:, None]
    mean_square = power * label_variance
    estimate = power[:, None] * w + np.sqrt(d * mean_square / length)[:, None] * scatter
    return Contexts(queries, np.column_stack([estimate, mean_square]), labels)
