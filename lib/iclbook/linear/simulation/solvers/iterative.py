"""Conjugate gradients, which apply H and Hᵀ as two n × d products and store no matrix."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from iclbook.linear.simulation.contexts import Contexts
from iclbook.linear.simulation.solvers import task_blocks
from iclbook.validation import Array

Operator = Callable[[Array], Array]

RESIDUAL = 1e-9
MAX_ITERATIONS = 3000
_SINGLE_PRECISION_LOAD = 1.1  # contexts a parameter; the condition number is then 2000
_SINGLE_PRECISION_RESIDUAL = 1e-5
_MAX_PASSES = 8
_COLUMNS = 8192  # contexts in one product


class ConvergenceError(RuntimeError):
    """Conjugate gradients stalled, and the matrix of a direct solver does not fit in memory.

    Examples
    --------
    >>> from iclbook import linear
    >>> try:
    ...     s = linear.simulate(d=5, tau=1.2, kappa=2, alpha=10, pools=1)
    ... except linear.ConvergenceError:
    ...     print("raise the ridge, or memory_limit_gb")
    """


def _gave_up(n: int, residual: float) -> ConvergenceError:
    return ConvergenceError(
        f"training on n = {n} contexts did not converge: the residual is {residual:.1e}, "
        f"against a goal of {RESIDUAL:g}. Raise the ridge, move tau away from 1, or raise "
        "memory_limit_gb so that a direct solver fits"
    )


def solve(contexts: Contexts, ridge: float) -> Array:
    """Fastest when the queries and the context averages are given along their principal axes."""
    (n, d), width = contexts.queries.shape, contexts.averages.shape[1]
    shift = n * ridge / d
    if n <= d * width:  # a solution made of the Hs has the least norm

        def gram(weights: Array) -> Array:
            return contexts.predict(contexts.combine(weights)) + shift * weights

        return contexts.combine(_conjugate_gradients(gram, contexts.labels, RESIDUAL, n))

    # Dividing by the annealed R leaves a condition number that depends on τ alone.
    variances = contexts.query_variances()
    power = np.einsum("ij,ij->j", contexts.averages, contexts.averages)
    scale = 1 / np.sqrt(np.outer(variances, power) + shift)
    source = (contexts.combine(contexts.labels) * scale).ravel()
    relax = _scaled(partial(_pull, list(contexts.chunks())), scale, shift * scale**2)
    if n < _SINGLE_PRECISION_LOAD * d * width:
        return _conjugate_gradients(relax, source, RESIDUAL, n).reshape(d, width) * scale

    # Single precision is twice as fast, and a second pass on the true residual mends it.
    # Each factor is brought to unit size first, or it might leave single precision's range.
    x = _single_columns(contexts.queries, variances)
    v = _single_columns(contexts.averages, power)
    gains = (scale * np.sqrt(np.outer(variances, power))).astype("f")
    roughly = _scaled(partial(_rough_pull, x, v), gains, (shift * scale**2).astype("f"))
    guide = task_blocks.inverse(x, v, gains.mean(axis=0), contexts.period)
    solution, residual = np.zeros_like(source), source
    for _ in range(_MAX_PASSES):
        size = np.linalg.norm(residual)
        left = size / np.linalg.norm(source)
        if left <= RESIDUAL:
            return solution.reshape(d, width) * scale
        goal = max(0.9 * RESIDUAL / left, _SINGLE_PRECISION_RESIDUAL)
        solution += size * _conjugate_gradients(
            roughly, (residual / size).astype("f"), goal, n, guide
        )
        residual = source - relax(solution)
    raise _gave_up(n, float(left))


def _pull(chunks: list[Contexts], learned: Array) -> Array:
    """Σ H (P·H)."""
    return np.sum([chunk.combine(chunk.predict(learned)) for chunk in chunks], axis=0)


def _single_columns(rows: Array, squares: Array) -> Array:
    return np.divide(
        rows.T, np.sqrt(squares)[:, None], out=np.empty(rows.shape[::-1], "f")
    )


def _rough_pull(x: Array, v: Array, learned: Array) -> Array:
    """`_pull` with a context in each column, where the steps between products are faster."""
    pull = np.zeros_like(learned)
    for low in range(0, x.shape[1], _COLUMNS):
        queries, averages = x[:, low : low + _COLUMNS], v[:, low : low + _COLUMNS]
        work = learned @ averages
        np.multiply(queries, np.einsum("ij,ij->j", work, queries), out=work)
        pull += work @ averages.T
    return pull


def _scaled(pull: Operator, scale: Array, diagonal: Array) -> Operator:
    """R of Eq. 15, up to the factor d/n, with its rows and columns scaled.

    The `diagonal` is the ridge's term, already scaled.
    """

    def apply(flat: Array) -> Array:
        scaled = flat.reshape(scale.shape)
        return (pull(scaled * scale) * scale + diagonal * scaled).ravel()

    return apply


def _conjugate_gradients(
    apply: Operator, right: Array, goal: float, n: int, guide: Operator | None = None
) -> Array:
    """The `guide` is a cheap, rough inverse of `apply`."""
    operator = partial(LinearOperator, (len(right), len(right)), dtype=right.dtype)
    solution, unfinished = cg(
        operator(apply),
        right,
        rtol=goal,
        maxiter=MAX_ITERATIONS,
        M=operator(guide) if guide else None,
    )
    if unfinished:
        left = np.linalg.norm(apply(solution) - right) / np.linalg.norm(right)
        raise _gave_up(n, float(left))
    return solution
