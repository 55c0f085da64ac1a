"""The numerical experiment of §VI: many pools, many training sets, and their averages."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from iclbook import validation
from iclbook.linear import arguments, fit, simulation
from iclbook.linear.problem import Problem, cost
from iclbook.linear.simulation.planning import MEMORY_LIMIT_GB
from iclbook.validation import Array, Sizes

# Below this, numpy's and scipy's BLAS threads only get in each other's way.
_SMALLEST_THREADED_DIMENSION = 64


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
    xi_influence: Array  #: each pool's pull on `xi`; their standard error is `xi_se`
    xi_trace: Array  #: n / Tr(K + λ)⁻¹, with shape (trace_pools, *tau.shape)
    n: Sizes  #: contexts, τd² rounded
    k: int  #: tasks, κd rounded
    length: float  #: examples in a context, αd rounded, or inf


def simulate(
    *,
    d: int,
    tau: ArrayLike,
    kappa: float | None = None,
    alpha: float | None = None,
    gamma: float | None = None,
    sigma: float = 0.0,
    ridge: float = 0.0,
    pools: int = 64,
    realizations: int = 1,
    seed: int = 0,
    trace_pools: int = 0,
    memory_limit_gb: float = MEMORY_LIMIT_GB,
    tasks: ArrayLike | None = None,
    covariance: ArrayLike | None = None,
) -> Simulation:
    """Train on `realizations` training sets from each of `pools` task pools (§VI).

    Give the context length as `alpha` or as `gamma`; alpha=inf gives Eq. 19. At ridge = 0
    the fit is the one of least norm. The training sets of one run are nested in τ, so
    results at different τ are correlated, and none depends on which other τ are asked for.

    Standard errors come from the scatter between pools. With one pool they come from its
    realizations, and with a single run they are nan. The first `trace_pools` pools also
    get the trace estimate of ξ, which costs several times the rest.

    Pools are drawn with the given `covariance`, if any, and rescaled onto the sphere. Or, in
    place of `kappa`, `tasks` gives the one pool that every run uses.
    """
    own_pool, kappa = _own_pool(d, kappa, tasks, covariance)
    problem = Problem.resolve(d, tau, kappa, alpha, gamma, sigma, ridge)
    pools = validation.whole("pools", pools, minimum=1)
    realizations = validation.whole("realizations", realizations, minimum=1)
    trace_pools = min(validation.whole("trace_pools", trace_pools, minimum=0), pools)
    seed = validation.whole("seed", seed, minimum=0)
    _refuse_if_too_large(problem, pools * realizations, trace_pools, memory_limit_gb)

    d, length, sigma, ridge = problem.d, problem.length, problem.sigma, problem.ridge
    shape, sizes = problem.n.shape, problem.n.astype(np.int64).ravel()
    errors, projections, traces = [], [], []

    def run(tasks: Array, rng: np.random.Generator, traced: bool) -> None:
        contexts = simulation.sample_contexts(rng, tasks, sizes.max(), length, sigma)
        learned = simulation.train_nested(contexts, ridge, sizes, memory_limit_gb)
        errors.append(simulation.exact_errors(learned, tasks, length, sigma))
        projections.append(
            fit.project(learned, tasks, (1 + sigma**2) * d / length, sigma)
        )
        if traced:
            traces.append(simulation.trace_order_parameter(contexts, ridge, sizes))

    with threadpool_limits(1 if d < _SMALLEST_THREADED_DIMENSION else None):
        for pool in range(pools):
            chosen = (
                simulation.draw_tasks(
                    _stream(seed, pool, 0), int(problem.k), d, covariance
                )
                if own_pool is None
                else own_pool
            )
            for index in range(realizations):
                run(
                    chosen,
                    _stream(seed, pool, 1 + index),
                    index == 0 and pool < trace_pools,
                )

    def independent(runs: Array) -> Array:
        """Runs on one pool are correlated, so a pool counts once."""
        return (
            runs if pools == 1 else runs.reshape(pools, -1, *runs.shape[1:]).mean(axis=1)
        )

    def shaped(values: ArrayLike, *leading: int) -> Array:
        return np.reshape(values, (*leading, *shape)).astype(np.float64)[()]

    by_tau = np.moveaxis(independent(np.array(projections)), 1, 0)
    xi, influences = zip(*map(fit.fit_order_parameter, by_tau), strict=True)
    influence = np.transpose(influences)
    idg, icl = np.moveaxis(np.array(errors), 1, 0)
    return Simulation(
        xi=shaped(xi),
        xi_se=shaped(standard_error(influence)),
        error_idg=shaped(idg.mean(axis=0)),
        error_idg_se=shaped(standard_error(independent(idg))),
        error_icl=shaped(icl.mean(axis=0)),
        error_icl_se=shaped(standard_error(independent(icl))),
        runs_idg=shaped(idg, pools, realizations),
        runs_icl=shaped(icl, pools, realizations),
        xi_influence=shaped(influence, len(influence)),
        xi_trace=shaped(traces, trace_pools),
        n=sizes.reshape(shape)[()],
        k=int(problem.k),
        length=length,
    )


def standard_error(samples: Array) -> Array:
    """Of the mean over the first axis; nan with fewer than two samples."""
    if len(samples) < 2:
        return np.full(samples.shape[1:], np.nan)
    return samples.std(axis=0, ddof=1, dtype=np.float64) / math.sqrt(len(samples))


def _own_pool(
    d: int, kappa: float | None, tasks: ArrayLike | None, covariance: ArrayLike | None
) -> tuple[Array | None, float]:
    if tasks is None and kappa is not None:
        return None, kappa
    if tasks is None or kappa is not None or covariance is not None:
        choices = {"kappa": kappa, "tasks": tasks, "covariance": covariance}
        given = [name for name, value in choices.items() if value is not None]
        raise ValueError(
            "give exactly one of kappa and tasks, and covariance only with kappa, "
            f"got {' and '.join(given) or 'none of them'}"
        )
    pool = arguments.tasks(tasks, on_sphere=True)
    if pool.shape[1] != d:
        raise ValueError(f"tasks must have d = {d} columns, got the shape {pool.shape}")
    return pool, len(pool) / d


def _stream(seed: int, *position: int) -> np.random.Generator:
    """A run's numbers depend on its position alone, so adding runs keeps the earlier ones."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=position))


def _refuse_if_too_large(
    problem: Problem, runs: int, traced: int, limit_gb: float
) -> None:
    validation.positive("memory_limit_gb", limit_gb, or_inf=True)
    d, tau, kappa = problem.d, problem.n / float(problem.d) ** 2, problem.k / problem.d
    needed = cost(
        d, tau, kappa=kappa, runs=runs, trace_runs=traced, memory_limit_gb=limit_gb
    )
    if needed.gigabytes > limit_gb:
        raise ValueError(
            f"d = {d}, tau = {tau.max():g}, kappa = {kappa:g} and pools × realizations = "
            f"{runs} need about {needed.gigabytes:.3g} GB, above memory_limit_gb = "
            f"{limit_gb:g}; ask for less, or raise memory_limit_gb"
        )
