"""The Cholesky factor of a Gram matrix, made to solve many leading blocks at once.

LAPACK's routines would need the Gram matrix built first, and would solve every system at
full size. Working in panels avoids both, which halves the time of a sweep in τ.
"""

import numpy as np
from scipy.linalg import lapack

from iclbook.linear.simulation.contexts import Contexts
from iclbook.validation import Array, Sizes


class GramFactor:
    """U with UᵀU = HHᵀ + shift. Raises LinAlgError if that is not positive definite."""

    def __init__(self, contexts: Contexts, shift: float) -> None:
        x, v, n = contexts.queries, contexts.averages, len(contexts)
        width = max(48, n // 32)
        self._upper = upper = np.empty((n, n))  # filled above the diagonal blocks only
        self._panels: list[tuple[int, int, Array]] = []
        for low in range(0, n, width):
            high = min(low + width, n)
            panel = x[low:high] @ x[low:].T
            panel *= v[low:high] @ v[low:].T
            panel -= upper[:low, low:high].T @ upper[:low, low:]
            block = panel[:, : high - low] + shift * np.eye(high - low)
            inverse, _ = lapack.dtrtri(np.linalg.cholesky(block), lower=1)
            np.matmul(inverse, panel[:, high - low :], out=upper[low:high, high:])
            self._panels.append((low, high, inverse))

    def solve(self, right: Array, sizes: Sizes) -> Array:
        """Row i solves the leading system of size sizes[i], which ascend. The rest is 0."""
        result, upper = right.copy(), self._upper
        firsts = np.searchsorted(sizes, [low for low, _, _ in self._panels], side="right")
        steps = list(zip(self._panels, firsts, strict=True))
        for (low, high, inverse), first in steps:
            rows = result[first:]
            rest = rows[:, low:high] - rows[:, :low] @ upper[:low, low:high]
            rows[:, low:high] = rest @ inverse.T
        result *= np.arange(result.shape[1]) < sizes[:, None]
        for (low, high, inverse), first in reversed(steps):
            rows = result[first:]
            rest = rows[:, low:high] - rows[:, high:] @ upper[low:high, high:].T
            rows[:, low:high] = rest @ inverse
        return result

    def smallest_eigenvalue(self) -> float:
        """An estimate, by two steps of inverse iteration."""
        size = np.array([len(self._upper)])
        probe = self.solve(np.random.default_rng(0).standard_normal((1, *size)), size)
        return float(np.linalg.norm(probe) / np.linalg.norm(self.solve(probe, size)))
