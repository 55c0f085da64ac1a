"""Iteration, which applies H and Hᵀ as two n × d products and stores no matrix."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from iclbook.linear.simulation.contexts import Contexts
from iclbook.linear.simulation.solvers.message_passing import MessagePassing
from iclbook.validation import Array

Operator = Callable[[Array], Array]

RESIDUAL = 1e-9
MAX_ITERATIONS = 3000
_SINGLE_PRECISION_LOAD = 1.1  # contexts a parameter; the condition number is then 2000
_SINGLE_PRECISION_RESIDUAL = 1e-5
_MAX_ROUNDS = 8
_HARMLESS_IMBALANCE = 100
_LEAST_RESIDUAL = 1e-14  # about what rounding leaves


class ConvergenceError(RuntimeError):
    """Iteration cannot find the weights, and the matrix of a direct solver does not fit in memory.

    Examples
    --------
    >>> from iclbook import linear
    >>> try:
    ...     s = linear.simulate(d=5, tau=1.2, kappa=2, alpha=10, pools=1)
    ... except linear.ConvergenceError:
    ...     print("raise the ridge, or memory_limit_gb")
    """


def _gave_up(n: int, residual: float, goal: float) -> ConvergenceError:
    return ConvergenceError(
        f"training on n = {n} contexts did not converge: the residual is {residual:.1e}, "
        f"against a goal of {goal:.2g}. Raise the ridge, move tau away from 1, or raise "
        "memory_limit_gb so that a direct solver fits"
    )


def solve(contexts: Contexts, ridge: float) -> Array:
    """Fastest when the queries and the context averages are given along their principal axes."""
    (n, d), width = contexts.queries.shape, contexts.averages.shape[1]
    shift, goal = n * ridge / d, _residual_goal(contexts)
    if n <= d * width:  # a solution made of the Hs has the least norm

        def gram(weights: Array) -> Array:
            return contexts.predict(contexts.combine(weights)) + shift * weights

        return contexts.combine(_conjugate_gradients(gram, contexts.labels, goal, n))

    # Dividing by the annealed R leaves a condition number that depends on τ alone.
    variances = contexts.query_variances()
    power = np.einsum("ij,ij->j", contexts.averages, contexts.averages)
    scale = 1 / np.sqrt(np.outer(variances, power) + shift)
    chunks = list(contexts.chunks())
    source = scale * sum(chunk.combine(chunk.labels) for chunk in chunks)

    def relax(scaled: Array) -> Array:
        """R of Eq. 15, up to the factor d/n, with its rows and columns scaled."""
        learned = scale * scaled
        pulls = (chunk.combine(chunk.predict(learned)) for chunk in chunks)
        return scale * sum(pulls, shift * learned)

    if n >= _SINGLE_PRECISION_LOAD * d * width:
        rough = MessagePassing(contexts, variances, power, shift)
        if (solution := _refine(rough, relax, source, goal)) is not None:
            return scale * solution
    return scale * _conjugate_gradients(relax, source, goal, n)


def _residual_goal(contexts: Contexts) -> float:
    """A few huge contexts would fill the residual, and hide the errors on all the others."""
    powers = np.sort(np.vecdot(contexts.averages, contexts.averages))[::-1]
    count = int(np.count_nonzero(powers))
    parameters = contexts.queries.shape[1] * contexts.averages.shape[1]
    # It takes a context for each parameter to fix P, and R squares their sizes.
    largest, needed = (
        powers[[0, parameters]]
        if count > parameters
        else np.sqrt(powers[[0, count // 2]])
    )
    if largest <= _HARMLESS_IMBALANCE * needed:
        return RESIDUAL
    goal = float(RESIDUAL * _HARMLESS_IMBALANCE * needed / largest)
    if goal < _LEAST_RESIDUAL:
        raise ConvergenceError(
            f"the n = {len(contexts)} contexts differ too much in size for iteration. Give "
            "tasks of more similar norms, or raise memory_limit_gb so that a direct solver fits"
        )
    return goal


def _refine(
    rough: MessagePassing, apply: Operator, right: Array, goal: float
) -> Array | None:
    """Single precision is twice as fast, and a second round on the true residual mends it."""
    solution, residual = np.zeros_like(right), right
    enough = goal * np.linalg.norm(right)
    for _ in range(_MAX_ROUNDS):
        if (size := np.linalg.norm(residual)) <= enough:
            return solution
        gain = max(float(enough / size), _SINGLE_PRECISION_RESIDUAL)
        step = rough.solve(residual / size, gain, MAX_ITERATIONS // _MAX_ROUNDS)
        if step is None:
            break
        solution += size * step
        residual = right - apply(solution)
    return None


def _conjugate_gradients(apply: Operator, right: Array, goal: float, n: int) -> Array:
    def flat(vector: Array) -> Array:
        return apply(vector.reshape(right.shape)).ravel()

    operator = LinearOperator((right.size, right.size), flat, dtype=right.dtype)
    solution, unfinished = cg(operator, right.ravel(), rtol=goal, maxiter=MAX_ITERATIONS)
    if unfinished:
        left = np.linalg.norm(flat(solution) - right.ravel()) / np.linalg.norm(right)
        raise _gave_up(n, float(left), goal)
    return solution.reshape(right.shape)
