"""Matrix functions from products: accurate on a range of spectra, and bounded everywhere.

Axes before a matrix's own two number several matrices, which share the layers.
"""

import math

import numpy as np

from iclbook.manifold.transformers.compiled.circuit import Circuit, Quantity, part

__all__ = ["solve"]


@part
def orthonormalise(circuit: Circuit, x: Quantity, least: float) -> Quantity:
    """Sends singular values in [least, 1] to 1, by Newton–Schulz steps X ← X(3 − XᵀX)/2.

    A symmetric matrix becomes its sign, and a column becomes a unit vector.
    """
    if not 0 < least <= 1:
        raise ValueError(f"least must lie in (0, 1], got {least:g}")
    while 1 - least > circuit.precision:
        x, least = _newton_schulz(circuit, x), least * (3 - least**2) / 2
    return x


def positive_projector(circuit: Circuit, a: Quantity, least: float) -> Quantity:
    """(1 + sign a)/2, for a symmetric a whose eigenvalues have sizes in [least, 1]."""
    return (circuit.constant(np.eye(len(a))) + orthonormalise(circuit, a, least)) / 2


@part
def _newton_schulz(circuit: Circuit, x: Quantity) -> Quantity:
    gram = circuit.matrix_product(x.swapaxes(-2, -3), x)
    return circuit.hold((3 * x - circuit.matrix_product(x, gram)) / 2)


@part
def solve(
    circuit: Circuit, a: Quantity, b: Quantity, least: float, most: float, bound: float
) -> Quantity:
    """a⁻¹b, from the series (1 + E)(1 + E²)(1 + E⁴)…b/most with E = 1 − a/most.

    Parameters
    ----------
    circuit
        Where the layers are added.
    a, b
        Matrices of quantities, with a symmetric.
    least, most
        Limits on the eigenvalues of a.
    bound
        A limit on the length of each column of the answer.

    Examples
    --------
    >>> from iclbook.manifold.transformers.compiled import Circuit, matrices
    >>> c = Circuit(2)
    >>> a, b = c.inputs[:, None, None]
    >>> c.finish(matrices.solve(c, a, b, 1, 5, 1))([[4, 1]]).round(9)
    array([[0.25]])
    """
    if not 0 < least < most:
        raise ValueError(f"least must lie in (0, most = {most:g}), got {least:g}")
    size = a.shape[-2]
    rest = circuit.constant(np.eye(size)) - a / most
    state = np.concatenate([rest, b / (most * bound)], axis=-2)
    terms = math.log(circuit.precision) / math.log1p(-least / most)
    for _ in range(math.ceil(math.log2(terms))):
        state = _double_the_series(circuit, state, size)
    return bound * state[..., size:, :]


@part
def _double_the_series(circuit: Circuit, state: Quantity, size: int) -> Quantity:
    """(E, x) ← (E², x + Ex)."""
    following = circuit.matrix_product(state[..., :size, :], state)
    following[..., size:, :] += state[..., size:, :]
    return circuit.hold(following)


@part
def last_unknown(circuit: Circuit, system: Quantity, least: float) -> Quantity:
    """The last entry of a⁻¹b, by Gauss's elimination of the others.

    `system` is [a | b], on its last two axes. The matrix a is symmetric, with eigenvalues
    above `least`. Both are second moments of variables that lie within ±1.
    """
    while system.shape[-3] > 1:
        system = _eliminate_first(circuit, system, least)
    return _over_pivot(circuit, system, least)[..., 0, :]


@part
def _eliminate_first(circuit: Circuit, system: Quantity, least: float) -> Quantity:
    """Only the upper triangle is read, or brought up to date."""
    ratios, rest = _over_pivot(circuit, system, least), system[..., 1:, 1:, :]
    rows, columns = np.triu_indices(rest.shape[-3], m=rest.shape[-2])
    first_row = system[..., 0, 1 + rows, :]
    change = circuit.product(ratios[..., columns, :], first_row, least**-0.5)
    smaller = np.zeros_like(rest)
    smaller[..., rows, columns, :] = circuit.hold(rest[..., rows, columns, :] - change)
    return smaller


@part
def _over_pivot(circuit: Circuit, system: Quantity, least: float) -> Quantity:
    inverse = circuit.reciprocal(system[..., 0, :1, :], least, 1)
    return circuit.product(inverse, system[..., 0, 1:, :], 1 / least)
