"""The Cholesky factor of a Gram matrix, made to solve many leading blocks at once.

LAPACK's routines would need the Gram matrix built first, and would solve every system at
full size. Working in panels avoids both, which halves the time of a sweep in τ.
"""

import numpy as np
from scipy.linalg import lapack

from iclbook.linear.simulation.contexts import Contexts
from iclbook.validation import Array, Sizes


class GramFactor:
    """L with LLᵀ = HHᵀ + shift. Raises LinAlgError if that is not positive definite."""

    def __init__(self, contexts: Contexts, shift: float) -> None:
        x, v, n = contexts.queries, contexts.averages, len(contexts)
        width = max(48, n // 32)
        self._lower = lower = np.empty((n, n))  # filled below the diagonal blocks only
        self._panels: list[tuple[int, int, Array]] = []
        for low in range(0, n, width):
            high = min(low + width, n)
            panel = x[low:] @ x[low:high].T
            panel *= v[low:] @ v[low:high].T
            panel -= lower[low:, :low] @ lower[low:high, :low].T
            block = panel[: high - low]
            block.flat[:: high - low + 1] += shift
            root, failed = lapack.dpotrf(block, lower=1)
            if failed:
                raise np.linalg.LinAlgError("the Gram matrix is not positive definite")
            inverse, _ = lapack.dtrtri(root, lower=1, overwrite_c=1)
            np.matmul(panel[high - low :], inverse.T, out=lower[high:, low:high])
            self._panels.append((low, high, inverse))

    def solve(self, right: Array, sizes: Sizes) -> Array:
        """Row i solves the leading system of size sizes[i], which ascend. The rest is 0.

        If `right` has one row, every system shares it.
        """
        result, lower = right.copy(), self._lower
        firsts = np.searchsorted(sizes, [low for low, _, _ in self._panels], side="right")
        steps = list(zip(self._panels, firsts, strict=True))
        steps = [step for step in steps if step[1] < len(sizes)]
        # Both passes read L by rows, which the smaller systems never reach.
        for (low, high, inverse), first in steps:
            rows = result[min(first, len(right) - 1) :]
            rest = rows[:, low:high] - rows[:, :low] @ lower[low:high, :low].T
            rows[:, low:high] = rest @ inverse.T
        result = np.where(np.arange(len(lower)) < sizes[:, None], result, 0)
        for (low, high, inverse), first in reversed(steps):
            rows = result[first:]
            rows[:, low:high] = solved = rows[:, low:high] @ inverse
            rows[:, :low] -= solved @ lower[low:high, :low]
        return result

    def smallest_eigenvalue(self) -> float:
        """An estimate, by two steps of inverse iteration."""
        size = np.array([len(self._lower)])
        probe = self.solve(np.random.default_rng(0).standard_normal((1, *size)), size)
        return float(np.linalg.norm(probe) / np.linalg.norm(self.solve(probe, size)))
