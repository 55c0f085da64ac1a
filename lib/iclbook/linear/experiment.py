"""The numerical experiment of §VI: many pools, many training sets, and their averages."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from iclbook.linear import arguments, fit, simulation
from iclbook.linear.arguments import Array
from iclbook.linear.simulation.training import GRAM_REACH

# On smaller matrices, numpy's and scipy's BLAS threads only get in each other's way.
_SMALLEST_THREADED_MATRIX = 3000


@dataclass(frozen=True)
class Simulation:
    """Averages over pools. Arrays have the shape of `tau`; `_se` is a standard error."""

    xi: Array  #: the fit of Eq. 86
    xi_se: Array
    error_idg: Array  #: Eq. 25, on the training tasks
    error_idg_se: Array
    error_icl: Array  #: Eq. 25, on new tasks
    error_icl_se: Array
    runs_idg: (
        Array  #: the error of every run, with shape (pools, realizations, *tau.shape)
    )
    runs_icl: Array
    n: NDArray[np.int64]  #: contexts, τd² rounded
    k: int  #: tasks, κd rounded
    length: float  #: examples in a context, αd rounded, or inf


def simulate(
    *,
    d: int,
    tau: ArrayLike,
    kappa: float,
    alpha: float | None = None,
    gamma: float | None = None,
    sigma: float = 0.0,
    ridge: float = 0.0,
    pools: int = 64,
    realizations: int = 1,
    seed: int = 0,
    memory_limit_gb: float = 8.0,
) -> Simulation:
    """Train on `realizations` training sets from each of `pools` task pools (§VI).

    Give the context length as `alpha` or as `gamma`; alpha=inf gives Eq. 19. At ridge = 0
    the fit is the one of least norm. The training sets of one run are nested in τ, so
    results at different τ are correlated, and none depends on which other τ are asked for.

    Standard errors come from the scatter between pools. With one pool they come from its
    realizations, and with a single run they are nan.
    """
    d = arguments.whole("d", d, minimum=1)
    pools = arguments.whole("pools", pools, minimum=1)
    realizations = arguments.whole("realizations", realizations, minimum=1)
    seed = arguments.whole("seed", seed, minimum=0)
    sigma = arguments.single("sigma", arguments.non_negative("sigma", sigma))
    ridge = arguments.single("ridge", arguments.non_negative("ridge", ridge))
    kappa = arguments.single("kappa", arguments.positive("kappa", kappa))
    n = _rounded_size("tau", arguments.positive("tau", tau), d**2, "d²", "contexts")
    k = float(_rounded_size("kappa", np.asarray(kappa), d, "d", "tasks"))
    length = _context_length(alpha, gamma, sigma, d)
    side = min(n.max(), GRAM_REACH * d * (d + 1))
    _refuse_if_too_large(d, n, k, side, pools * realizations, memory_limit_gb)

    sizes = n.astype(np.int64)
    errors, projections = [], []
    with threadpool_limits(1 if side < _SMALLEST_THREADED_MATRIX else None):
        for pool in range(pools):
            tasks = simulation.draw_tasks(_stream(seed, pool, 0), int(k), d)
            for realization in range(realizations):
                rng = _stream(seed, pool, 1 + realization)
                contexts = simulation.sample_contexts(
                    rng, tasks, sizes.max(), length, sigma
                )
                learned = simulation.train_nested(contexts, ridge, sizes.ravel())
                errors.append(simulation.exact_errors(learned, tasks, length, sigma))
                projections.append(
                    fit.project(learned, tasks, (1 + sigma**2) * d / length, sigma)
                )

    def independent(runs: Array) -> Array:
        """Runs on one pool are correlated, so a pool counts once."""
        return (
            runs if pools == 1 else runs.reshape(pools, -1, *runs.shape[1:]).mean(axis=1)
        )

    def shaped(values: ArrayLike) -> Array:
        return np.reshape(values, n.shape).astype(np.float64)[()]

    by_tau = np.moveaxis(independent(np.array(projections)), 1, 0)
    xi, xi_se = zip(*map(fit.fit_order_parameter, by_tau), strict=True)
    idg, icl = np.moveaxis(np.array(errors), 1, 0)
    return Simulation(
        xi=shaped(xi),
        xi_se=shaped(xi_se),
        error_idg=shaped(idg.mean(axis=0)),
        error_idg_se=shaped(_standard_error(independent(idg))),
        error_icl=shaped(icl.mean(axis=0)),
        error_icl_se=shaped(_standard_error(independent(icl))),
        runs_idg=idg.reshape(pools, realizations, *n.shape),
        runs_icl=icl.reshape(pools, realizations, *n.shape),
        n=sizes[()],
        k=int(k),
        length=length,
    )


def _stream(seed: int, *position: int) -> np.random.Generator:
    """A run's numbers depend on its position alone, so adding runs keeps the earlier ones."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=position))


def _rounded_size(
    name: str, ratio: Array, unit: int, unit_name: str, counted: str
) -> Array:
    """Eq. 21 solved for a count, to the nearest integer."""
    if not ratio.size:
        raise ValueError(f"{name} must hold at least one value, got none")
    size = np.asarray(np.rint(ratio * unit))
    if size.min() < 1:
        raise ValueError(
            f"{name} = {ratio.min():g} with {unit_name} = {unit} rounds to zero {counted}; "
            f"{name} must exceed {0.5 / unit:g}"
        )
    return size


def _context_length(
    alpha: float | None, gamma: float | None, sigma: float, d: int
) -> float:
    name, given = ("gamma", gamma) if alpha is None else ("alpha", alpha)
    inverse = arguments.inverse_context_length(alpha, gamma, np.asarray(sigma))
    if arguments.single(name, inverse) == 0:
        return math.inf
    length = float(np.rint(d * ((1 + sigma**2) / inverse if alpha is None else alpha)))
    if length < 1:
        raise ValueError(
            f"{name} = {given:g} with d = {d} rounds to zero examples in a context; "
            f"alpha = (1 + sigma²)/gamma must exceed {0.5 / d:g}"
        )
    return length


def _refuse_if_too_large(
    d: int, n: Array, k: float, side: float, runs: int, limit_gb: float
) -> None:
    arguments.positive("memory_limit_gb", limit_gb, or_inf=True)
    matrices, data = 2.5 * side**2, 10 * (d + 1) * n.max()
    outputs = n.size * (d + 1) * (4 * (d + k) + 6 * runs)
    needed_gb = 8e-9 * (matrices + data + outputs)
    if needed_gb > limit_gb:
        raise ValueError(
            f"d = {d}, tau = {n.max() / d**2:g}, kappa = {k / d:g} and pools × realizations "
            f"= {runs} need about {needed_gb:.3g} GB, above memory_limit_gb = {limit_gb:g}; "
            "ask for less, or raise memory_limit_gb"
        )


def _standard_error(samples: Array) -> Array:
    if len(samples) < 2:
        return np.full(samples.shape[1:], np.nan)
    return samples.std(axis=0, ddof=1) / math.sqrt(len(samples))
