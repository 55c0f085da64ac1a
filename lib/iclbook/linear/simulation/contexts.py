"""Training contexts, sampled exactly in O(d) each, whatever their length."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from iclbook import validation
from iclbook.linear import arguments
from iclbook.validation import Array

#: A Cholesky factor squares the condition number of H, and is not trusted above this.
MAX_CONDITION = 1e10
_CHUNK = 1024  # contexts handled at a time, to keep temporary arrays small


@dataclass(frozen=True)
class Contexts:
    """n training contexts, kept as the two factors of H = x ⊗ v (Eq. 12) and the answers.

    Parameters
    ----------
    queries
        n × d: the inputs x whose labels are to be predicted.
    averages
        n × (d + 1): the averages v of y·(d x, y) over each context's examples.
    labels
        The n labels of the queries.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook.linear import simulation
    >>> rng = np.random.default_rng(0)
    >>> tasks = simulation.draw_tasks(rng, 8, 4)
    >>> contexts = simulation.sample_contexts(rng, tasks, 12, 40, 0.1)
    >>> len(contexts[:5]), contexts.features().shape, contexts.gram().shape
    (5, (12, 20), (12, 12))
    """

    queries: Array
    averages: Array
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice) -> "Contexts":
        return Contexts(self.queries[rows], self.averages[rows], self.labels[rows])

    @property
    def weight_count(self) -> int:
        return self.queries.shape[1] * self.averages.shape[1]

    def chunks(self) -> Iterator["Contexts"]:
        return (self[low : low + _CHUNK] for low in range(0, len(self), _CHUNK))

    def query_variances(self) -> Array:
        return np.einsum("ij,ij->j", self.queries, self.queries) / len(self)

    def predict(self, learned: Array) -> Array:
        """P·H for each context, Eq. 8."""
        return np.vecdot(self.queries @ learned, self.averages)

    def combine(self, weights: Array) -> Array:
        """The sum of the context vectors H with these weights, as a matrix."""
        return (self.queries.T * weights) @ self.averages

    def features(self) -> Array:
        """The context vectors H of Eq. 12, one a row."""
        return (self.queries[:, :, None] * self.averages[:, None]).reshape(len(self), -1)

    def gram(self) -> Array:
        """H^μ·H^ν without forming H, since (x ⊗ v)·(x′ ⊗ v′) = (x·x′)(v·v′)."""
        gram = self.queries @ self.queries.T
        gram *= self.averages @ self.averages.T
        return gram


def sample_contexts(
    rng: np.random.Generator, tasks: Array, n: int, length: float, sigma: float
) -> Contexts:
    """Draw contexts with the labels y = w·x + noise, taking the tasks w in turn (Eqs. 10, 12).

    The law is exact, and the cost does not depend on the length. Given its label y, an
    input is Gaussian with a mean ∝ y·w. The context average therefore needs only Σy²,
    which is χ², and one Gaussian vector. An endless context gives Eq. 19.

    Parameters
    ----------
    rng
        A numpy Generator.
    tasks
        The pool, one task a row, as from `draw_tasks`.
    n
        The number of contexts.
    length
        The number ℓ of examples in a context, or inf.
    sigma
        The standard deviation of the labels' noise.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook.linear import simulation
    >>> rng = np.random.default_rng(0)
    >>> tasks = simulation.draw_tasks(rng, 8, 4)
    >>> endless = simulation.sample_contexts(rng, tasks, 8, np.inf, 0)
    >>> np.allclose(endless.averages[:, :4], tasks)  # each reveals its task
    True
    """
    n, tasks = validation.whole("n", n, minimum=1), arguments.tasks(tasks)
    length = arguments.context_length(length)
    validation.non_negative("sigma", sigma)
    k, d = tasks.shape

    # Two streams, each read row by row: the first contexts do not depend on n.
    gaussians, chi_squares = map(np.random.default_rng, rng.integers(2**63, size=(2, 2)))
    contexts = Contexts(np.empty((n, d)), np.empty((n, d + 1)), np.empty(n))
    for index, chunk in enumerate(contexts.chunks()):
        w = tasks[(index * _CHUNK + np.arange(len(chunk))) % k]
        draws = gaussians.standard_normal((len(chunk), 2 * d + 1))
        np.divide(draws[:, :d], math.sqrt(d), out=chunk.queries)
        chunk.labels[:] = np.vecdot(w, chunk.queries) + sigma * draws[:, -1]
        # Σy² over its mean
        power = (
            chi_squares.chisquare(length, len(w)) / length if length < math.inf else 1.0
        )
        chunk.averages[:] = _context_averages(w, power, draws[:, d:-1], length, sigma)
    return contexts


def _context_averages(
    w: Array, power: Array | float, scatter: Array, length: float, sigma: float
) -> Array:
    d = w.shape[1]
    label_variance = np.vecdot(w, w) / d + sigma**2
    mean_square = power * label_variance
    # The label fixes the input's part along w, up to the noise: shrink that part.
    scale = d * (label_variance + sigma * np.sqrt(label_variance))
    pinned = np.vecdot(w, scatter) / np.where(scale > 0, scale, 1)  # a task may be zero
    blur = np.sqrt(d * mean_square / length)
    estimate = (power - blur * pinned)[:, None] * w + blur[:, None] * scatter
    return np.column_stack([estimate, mean_square])
