"""Solvers that apply H and Hᵀ as two n × d products, and store no matrix.

They are fastest when the queries and the context averages lie along their principal axes.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from iclbook.linear.simulation.contexts import Contexts
from iclbook.validation import Array

Operator = Callable[[Array], Array]

RESIDUAL = 1e-9
MAX_ITERATIONS = 3000
_SINGLE_PRECISION_LOAD = 1.1  # contexts a weight; the condition number is then 2000
_SINGLE_PRECISION_RESIDUAL = 1e-5
_MAX_ROUNDS = 8
_FEWEST_BATCHES = 12  # more would save few passes
_LARGEST_BATCH = 2048
_HARMLESS_IMBALANCE = 100
_LEAST_RESIDUAL = 1e-14  # about what rounding leaves


def gram_cg(contexts: Contexts, ridge: float) -> Array | None:
    """Conjugate gradients on HHᵀ, up to the threshold. A sum of the Hs has the least norm."""
    (n, d), goal = contexts.queries.shape, _residual_goal(contexts)
    if n > contexts.weight_count or goal < _LEAST_RESIDUAL:
        return None

    def gram(a: Array) -> Array:
        return contexts.predict(contexts.combine(a)) + n * ridge / d * a

    found = _conjugate_gradients(gram, contexts.labels, goal)
    return None if found is None else contexts.combine(found)


def relaxation_cg(contexts: Contexts, ridge: float) -> Array | None:
    """Conjugate gradients on R, past the threshold."""
    goal = _residual_goal(contexts)
    if len(contexts) <= contexts.weight_count or goal < _LEAST_RESIDUAL:
        return None
    relax, source, scale = _scaled_system(contexts, ridge)
    found = _conjugate_gradients(relax, source, goal)
    return None if found is None else scale * found


def message_passing(contexts: Contexts, ridge: float) -> Array | None:
    """Rounds of `_rough_solver`, each on the true residual, well past the threshold."""
    goal, load = _residual_goal(contexts), len(contexts) / contexts.weight_count
    if load < _SINGLE_PRECISION_LOAD or goal < _LEAST_RESIDUAL:
        return None
    relax, source, scale = _scaled_system(contexts, ridge)
    rough = _rough_solver(contexts, scale, ridge)
    solution, residual = np.zeros_like(source), source
    enough = goal * np.linalg.norm(source)
    for _ in range(_MAX_ROUNDS):
        if (size := np.linalg.norm(residual)) <= enough:
            return scale * solution
        step = rough(residual / size, max(enough / size, _SINGLE_PRECISION_RESIDUAL))
        if step is None:
            break
        solution += size * step
        residual = source - relax(solution)
    return None


def _scaled_system(contexts: Contexts, ridge: float) -> tuple[Operator, Array, Array]:
    """R and S of Eq. 15, up to the factor d/n, and the scale that multiplies their rows.

    It gives the annealed R a unit diagonal, so that the condition number depends on τ alone.
    """
    (n, d), v, chunks = contexts.queries.shape, contexts.averages, [*contexts.chunks()]
    shift, squares = n * ridge / d, np.einsum("ij,ij->j", v, v)
    scale = 1 / np.sqrt(np.outer(contexts.query_variances(), squares) + shift)

    def relax(scaled: Array) -> Array:
        learned = scale * scaled
        pulls = (chunk.combine(chunk.predict(learned)) for chunk in chunks)
        return scale * sum(pulls, shift * learned)

    return relax, scale * sum(chunk.combine(chunk.labels) for chunk in chunks), scale


def _rough_solver(
    contexts: Contexts, scale: Array, ridge: float
) -> Callable[[Array, float], Array | None]:
    """The cavity method as an algorithm for `_scaled_system`, in single precision.

    Each batch of contexts pulls on P with the errors that it would make had it been left
    out. If all batches speak at once, a pass over the contexts gains as much as a step of
    conjugate gradients. Here they speak in turn, so each hears the latest P, and at τ = 2
    that saves two passes in five. The leverages and the diagonal only set the speed: they
    cancel at a fixed point, which therefore solves the system.
    """
    n, d = contexts.queries.shape
    count = max(_FEWEST_BATCHES, n // _LARGEST_BATCH)
    # Each factor is brought to unit size first, or it might leave single precision's range.
    x_size = np.sqrt(contexts.query_variances())[:, None]
    v_size = np.sqrt(np.einsum("ij,ij->j", contexts.averages, contexts.averages))[:, None]
    gains = (x_size * v_size.T * scale).astype("f")
    shift = (n * ridge / d * scale**2).astype("f")
    # The diagonal of Σ uHHᵀ + shift, and each context's u = 1/(1 + leverage), fix each other.
    inverse = gains**2 / (shift + gains**2 * np.float32(1 - np.sum(gains**2) / n))
    batches = []
    for i in range(count):
        part = contexts[i * n // count : (i + 1) * n // count]
        # A context is a column, where the steps between products are fastest.
        x = np.divide(part.queries.T, x_size, out=np.empty((d, len(part)), "f"))
        v = np.divide(
            part.averages.T, v_size, out=np.empty((len(v_size), len(part)), "f")
        )
        u = 1 / (1 + np.einsum("ij,ij->j", inverse @ (squares := v * v), x * x))
        batches.append((x, v, u, gains**2 * (squares @ u)))
    diagonal = shift + sum(load for *_, load in batches)
    batches = [(x, v, u, load / diagonal) for x, v, u, load in batches]
    inverse, ones = gains**2 / diagonal, np.ones(d, "f")

    def solve(source: Array, goal: float) -> Array | None:
        """To a residual of about `goal`, for a source of norm 1. None if it stalls."""
        # P carries the gains, and is always source/diagonal plus each batch's last message.
        learned = source.astype("f") * gains
        messages = [(learned - learned / diagonal) / count] * count
        errors = [np.zeros_like(u) for _, _, u, _ in batches]
        for _ in range(MAX_ITERATIONS // _MAX_ROUNDS):
            before = learned.copy()
            for index, (x, v, u, share) in enumerate(batches):
                work, error = learned @ v, errors[index]
                work *= x
                error += u * (ones @ work - error)  # a product adds rows faster than sum
                pull = np.multiply(x, error, out=work) @ v.T
                pull *= inverse
                message = share * learned - pull
                learned += message - messages[index]
                messages[index] = message
            change = np.linalg.norm((learned - before) / gains)
            if change <= goal:
                return learned / gains
            if not change < 1e4:
                break
        return None

    return solve


def _residual_goal(contexts: Contexts) -> float:
    """A few huge contexts would fill the residual, and hide the errors on all the others."""
    powers = np.sort(np.vecdot(contexts.averages, contexts.averages))[::-1]
    # It takes a context for each weight to fix P, and R squares their sizes.
    if (count := np.count_nonzero(powers)) > contexts.weight_count:
        imbalance = powers[0] / powers[contexts.weight_count]
    else:
        imbalance = np.sqrt(powers[0] / powers[count // 2]) if count else 1
    return float(RESIDUAL * min(_HARMLESS_IMBALANCE / imbalance, 1))


def _conjugate_gradients(apply: Operator, right: Array, goal: float) -> Array | None:
    def flat(vector: Array) -> Array:
        return apply(vector.reshape(right.shape)).ravel()

    operator = LinearOperator((right.size, right.size), flat, dtype=right.dtype)
    solution, unfinished = cg(operator, right.ravel(), rtol=goal, maxiter=MAX_ITERATIONS)
    return None if unfinished else solution.reshape(right.shape)
