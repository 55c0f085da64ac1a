"""The test error of a given learning vector, averaged over test prompts in closed form."""

import numpy as np

from iclbook import validation
from iclbook.linear import arguments
from iclbook.validation import Array


def exact_errors(
    learned: Array, tasks: Array, length: float, sigma: float
) -> tuple[Array, Array]:
    """The mean squared test errors of given weights, on old tasks and on new (Eqs. 25, 44).

    Test tasks come from the pool (IDG) or from the whole sphere (ICL). Eq. 105 makes the
    average over test prompts exact at any d and ℓ.

    Parameters
    ----------
    learned
        A d × (d + 1) matrix of weights, or a stack of them.
    tasks
        The pool, one task a row, each with |w|² = d.
    length
        The number of examples in a test context, or inf.
    sigma
        The standard deviation of the labels' noise.

    Examples
    --------
    >>> import numpy as np
    >>> from iclbook.linear import simulation
    >>> rng = np.random.default_rng(0)
    >>> tasks = simulation.draw_tasks(rng, 8, 4)
    >>> errors = simulation.exact_errors(np.zeros((4, 5)), tasks, 40, 0.5)
    >>> np.round(errors, 6)  # predicting zero costs 1 + σ²
    array([1.25, 1.25])
    """
    tasks, length = (
        arguments.tasks(tasks, on_sphere=True),
        arguments.context_length(length),
    )
    validation.non_negative("sigma", sigma)
    k, d = tasks.shape
    if np.shape(learned)[-2:] != (d, d + 1):
        raise ValueError(
            f"learned must end in the shape {d, d + 1}, got {np.shape(learned)}"
        )
    label_variance = 1 + sigma**2
    matrix, offset = learned[..., :d], label_variance * learned[..., d:]
    isotropic_noise = d * label_variance * _squared_norm(matrix)
    offset_power = _squared_norm(offset)

    def error(bias: Array, response: Array, overlap: Array | float) -> Array:
        context_noise = isotropic_noise + response + 4 * overlap + 2 * offset_power
        return sigma**2 + (bias + context_noise / length) / d

    responses = matrix @ tasks.T
    idg = error(
        _squared_norm(tasks.T - responses - offset) / k,
        _squared_norm(responses) / k,
        np.sum(offset * responses, axis=(-2, -1)) / k,
    )
    icl = error(
        _squared_norm(np.eye(d) - matrix) + offset_power, _squared_norm(matrix), 0.0
    )
    return idg, icl


def _squared_norm(matrices: Array) -> Array:
    return np.einsum("...ij,...ij->...", matrices, matrices)
