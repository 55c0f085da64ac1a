"""The theory at a finite d, for the same description of a model that `simulate` takes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from iclbook import validation
from iclbook.cost import MEMORY_LIMIT_GB
from iclbook.linear.laws import Relaxation
from iclbook.linear.problem import Problem, Shift
from iclbook.linear.theory import finite_size
from iclbook.validation import Array, Sizes

_ENTRIES = 2e6  # of the arrays for one batch of τ
_MAX_CONTEXTS = 2.0**62


@dataclass(frozen=True)
class FiniteTheory:
    """What `finite_theory` returns, in arrays with the shape of `tau`.

    Attributes
    ----------
    xi
        The renormalised ridge.
    error_idg, error_icl
        The test errors on the training tasks, and on new ones from the sphere |w|² = d.
    error_shifted
        The test error under `shift`, or None if there is none.
    n, k, length
        The numbers of contexts, tasks and examples in a context, after rounding.

    Examples
    --------
    >>> from iclbook import linear
    >>> linear.finite_theory(d=10, tau=[0.5, 2], kappa=2, alpha=10).n
    array([ 50, 200])
    """

    xi: Array
    error_idg: Array
    error_icl: Array
    error_shifted: Array | None
    n: Sizes
    k: int
    length: float


def finite_theory(
    *,
    d: int,
    tau: ArrayLike,
    kappa: float | None = None,
    alpha: float | None = None,
    gamma: float | None = None,
    sigma: float = 0.0,
    ridge: float = 0.0,
    tasks: ArrayLike | None = None,
    covariance: ArrayLike | None = None,
    input_covariance: ArrayLike | None = None,
    shift: Shift | None = None,
    pools: int | None = None,
    seed: int = 0,
    scatter: bool = True,
) -> FiniteTheory:
    """Predict what `simulate` would measure at this d, without training anything.

    Let r run over the eigenvalues of R = Σ ⊗ E, with b and E as in `pool_law`. Then ξ solves
    λ = ξ[1 − (1/n) Σ r/(r + ξ)], and the mean weights are (R + ξ)⁻¹b. If A is their error on
    the training law, the weights' covariance is d A R(R + ξ)⁻²/(n − Σ r²/(r + ξ)²). As d grows
    this tends to Eqs. 53 and 56. With no ridge, the errors are inf at n = d(d + 1).

    Parameters
    ----------
    d, tau, kappa, alpha, gamma, sigma, ridge, tasks, covariance, input_covariance, shift
        As in `simulate`.
    pools, seed
        With `kappa`, the result is averaged over so many pools, the same that `simulate`
        draws. By default there are (128/d)², from 1 to 64, since large pools differ little.
    scatter
        Whether to correct that covariance for the scatter of |H|² between contexts.

    Examples
    --------
    >>> from iclbook import linear
    >>> t = linear.finite_theory(d=10, tau=[1, 1.1, 1.2], kappa=2, alpha=10, ridge=1e-6)
    >>> int(t.n[t.error_icl.argmax()])
    110
    """
    problem = Problem(
        d, tau, kappa, alpha, gamma, sigma, ridge, tasks, covariance, input_covariance
    )
    d, n = problem.d, problem.n.ravel()
    usual = min(max(round((128 / d) ** 2), 1), 64)
    pools = validation.whole("pools", usual if pools is None else pools, minimum=1)
    seed = validation.whole("seed", seed, minimum=0)
    entries = (d + 1.0) * (d + problem.k)
    if 8e-9 * 16 * entries > MEMORY_LIMIT_GB or n.max() > _MAX_CONTEXTS:
        raise ValueError(
            f"d = {d}, kappa = {problem.k / d:g} and tau = {n.max() / d**2:g} are too large "
            f"for {MEMORY_LIMIT_GB:g} GB or 64 bits; asymptotics gives the limit of large d"
        )
    batches = np.array_split(n, min(int(n.size * entries / _ENTRIES) + 1, n.size))

    def of_pool(index: int) -> Array:
        pool = problem.pool(seed, index)
        tests = problem.tests(pool, shift)
        modes = Relaxation(tests[0], problem.input_modes)
        rest = problem.ridge, tests, scatter
        return np.hstack(
            [finite_size.solve(modes, pool, part, *rest) for part in batches]
        )

    found = np.mean([of_pool(i) for i in range(pools if tasks is None else 1)], axis=0)
    xi, idg, icl, *others = (row.reshape(problem.n.shape)[()] for row in found)
    shifted, sizes = others[0] if shift else None, problem.n.astype(np.int64)[()]
    return FiniteTheory(xi, idg, icl, shifted, sizes, problem.k, problem.length)
