"""The numerical experiment of §VI: many pools, many training sets, and their averages."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg
from threadpoolctl import ThreadpoolController

from iclbook import validation
from iclbook.cost import MEMORY_LIMIT_GB
from iclbook.linear import arguments, fit, simulation, tails
from iclbook.linear.problem import Problem, Shift, cost, stream
from iclbook.linear.simulation import training
from iclbook.validation import Array, Sizes

# Below this, numpy's and scipy's BLAS threads only get in each other's way.
_SMALLEST_THREADED_DIMENSION = 64
_THREADS = ThreadpoolController()
_TESTS = ["idg", "icl", "shifted"]  # in the order of `Problem.tests`


@dataclass(frozen=True)
class Simulation:
    """What `simulate` returns: averages over pools, in arrays with the shape of `tau`.

    Attributes
    ----------
    error_idg, error_icl
        The test errors on the training tasks and on new ones (Eq. 25), exact for each
        trained model and averaged over runs.
    xi
        The renormalised ridge that fits the mean weights, Eq. 86. It is inf if the best
        fit is P = 0, as can happen with very few contexts.
    error_idg_se, error_icl_se, xi_se
        Their standard errors. They are inf where the runs have no variance, as within
        three contexts of the threshold with no ridge.
    runs_idg, runs_icl
        Each run's error, with the shape (pools, realizations, *tau.shape).
    xi_influence
        Each pool's first-order effect on `xi`. The standard error of their mean is
        `xi_se`.
    xi_trace
        n/Tr(K + λ)⁻¹ for the first `trace_pools` pools, one a row.
    n, k, length
        The numbers of contexts, tasks and examples in a context, after rounding.
    solver
        The name of the solver that trained each run, in the shape of `runs_icl`.
    error_shifted, error_shifted_se, runs_shifted
        The same for the test error under `shift`, or None if there is none.

    Examples
    --------
    >>> from iclbook import linear
    >>> s = linear.simulate(d=10, tau=[0.5, 2], kappa=2, alpha=10, pools=3)
    >>> s.n, s.k, s.runs_icl.shape
    (array([ 50, 200]), 20, (3, 1, 2))
    """

    xi: Array
    xi_se: Array
    error_idg: Array
    error_idg_se: Array
    error_icl: Array
    error_icl_se: Array
    runs_idg: Array
    runs_icl: Array
    xi_influence: Array
    xi_trace: Array
    n: Sizes
    k: int
    length: float
    solver: NDArray[np.str_]
    error_shifted: Array | None = None
    error_shifted_se: Array | None = None
    runs_shifted: Array | None = None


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
    input_covariance: ArrayLike | None = None,
    shift: Shift | None = None,
    solver: str = "auto",
) -> Simulation:
    """Train linear attention layers at a finite d, and average their errors (§VI).

    Each is the ridge regression of Eq. 16 on n = τd² contexts of ℓ = αd examples, whose k
    = κd tasks lie on the sphere and are used in turn. The counts are rounded to the
    nearest integer, with ties to the even one. At ridge = 0 the fit is the one of least
    norm.

    The training sets of one run are nested in τ, so results at different τ are
    correlated, and none depends on which other τ are asked for. Standard errors come from
    the scatter between pools. With one pool they come from its realizations, and with a
    single run they are nan.

    Parameters
    ----------
    d
        The dimension of the inputs.
    tau
        Training contexts over d². It alone may be a list.
    kappa
        Tasks in the pool over d, above 0.
    alpha, gamma
        Give one: the context length over d, which may be inf, or γ = (1 + σ²)/α.
    sigma
        The standard deviation of the labels' noise.
    ridge
        The penalty λ on the squared weights, Eq. 13.
    pools, realizations
        The number of task pools, and of training sets drawn from each.
    seed
        It fixes the result.
    trace_pools
        So many pools also get the trace estimate of ξ, which costs several times the
        rest.
    memory_limit_gb
        A request that is estimated above this is refused at once.
    tasks
        In place of `kappa`, the one pool that every run uses. Its rows may have any norms.
    covariance
        Pools are drawn from the Gaussian with this d × d matrix, and rescaled onto the
        sphere. The ICL error is on tasks from the whole sphere |w|² = d in any case.
    input_covariance
        Σ, a positive definite d × d matrix. Inputs are N(0, Σ/d), and Σ is I by default.
    shift
        A `Shift`, which describes one more test.
    solver
        "gram", "gram_single", "relaxation", "svd", "gram_cg", "relaxation_cg" or
        "message_passing". By default the cheapest that can solve a training set does.

    Examples
    --------
    >>> from iclbook import linear
    >>> s = linear.simulate(d=10, tau=[0.5, 1.1, 3], kappa=2, alpha=10, pools=4)
    >>> int(s.error_icl.argmax())  # the peak, where contexts equal parameters
    1
    """
    problem = Problem(
        d, tau, kappa, alpha, gamma, sigma, ridge, tasks, covariance, input_covariance
    )
    pools = validation.whole("pools", pools, minimum=1)
    realizations = validation.whole("realizations", realizations, minimum=1)
    trace_pools = min(validation.whole("trace_pools", trace_pools, minimum=0), pools)
    seed, runs = validation.whole("seed", seed, minimum=0), pools * realizations
    _check_memory(problem, runs, trace_pools, solver, memory_limit_gb)

    sizes, ridge = problem.n.astype(np.int64).ravel(), problem.ridge
    errors, projections, names, traces = [], [], [], []
    with _THREADS.limit(limits=1 if problem.d < _SMALLEST_THREADED_DIMENSION else None):
        for i, j in np.ndindex(pools, realizations):
            if j == 0:
                pool = problem.pool(seed, i)
                tests, project = problem.tests(pool, shift), _projector(problem, pool)
            contexts = _draw(problem, pool, stream(seed, i, 1 + j))
            learned, name = training.solve(
                contexts, ridge, sizes, solver, memory_limit_gb
            )
            if j == 0 and i < trace_pools:
                traces.append(simulation.trace_order_parameter(contexts, ridge, sizes))
            del contexts  # or two training sets would be in memory at once
            if problem.input_covariance is not None:
                axes = problem.input_modes[1]
                learned = axes @ learned @ linalg.block_diag(axes.T, [1.0])
            names.append(name)
            errors.append([law.error(learned) for law in tests])
            projections.append(project(learned))
        exponents = tails.exponents(problem, seed, runs)

    def independent(values: ArrayLike) -> Array:
        """Runs on one pool are correlated, so a pool counts once, unless it is the only one."""
        groups = pools if pools > 1 else runs
        return np.reshape(values, (groups, -1, *np.shape(values)[1:])).mean(axis=1)

    def shaped(values: ArrayLike, *leading: int) -> Any:
        return np.reshape(values, (*leading, *problem.n.shape))[()]

    by_tau = np.moveaxis(independent(projections), 1, 0)
    xi, influences = zip(*map(fit.fit_order_parameter, by_tau), strict=True)
    influence, by_test = np.transpose(influences), {}
    for test, each in zip(_TESTS, np.swapaxes(errors, 0, 1), strict=False):
        by_test[f"runs_{test}"] = shaped(each, pools, realizations)
        by_test[f"error_{test}"] = shaped(each.mean(axis=0))
        se = tails.standard_error(independent(each), exponents / 2)
        by_test[f"error_{test}_se"] = shaped(se)
    return Simulation(
        xi=shaped(xi),
        xi_se=shaped(tails.standard_error(influence, exponents)),
        xi_influence=shaped(influence, len(influence)),
        xi_trace=shaped(traces, trace_pools),
        n=shaped(sizes),
        k=problem.k,
        length=problem.length,
        solver=shaped(names, pools, realizations),
        **by_test,
    )


def _draw(problem: Problem, pool: Array, rng: np.random.Generator) -> simulation.Contexts:
    """The largest training set, in coordinates along the axes of Σ."""
    rest = int(problem.n.max()), problem.length, problem.sigma
    if problem.input_covariance is None:
        return simulation.sample_contexts(rng, pool, *rest)
    # There the inputs are isotropic ones stretched, so w·x has the task stretched too.
    variances, axes = problem.input_modes
    contexts = simulation.sample_contexts(rng, pool @ axes * np.sqrt(variances), *rest)
    contexts.queries[:] *= np.sqrt(variances)
    contexts.averages[:, :-1] *= np.sqrt(variances)
    return contexts


def _projector(problem: Problem, pool: Array) -> Callable[[Array], Array]:
    """Eq. 86 has the E of Eq. 35. Outside the paper's model, the exact E stands in."""
    modes = None if problem.input_covariance is None else problem.input_modes
    if modes is None and arguments.on_sphere(pool):
        return fit.projector(
            *simulation.pool_matrices(pool, problem.gamma, problem.sigma)
        )
    law = problem.law(pool)
    return fit.projector(law.source, law.second_moment, modes)


def _check_memory(
    problem: Problem, runs: int, traced: int, solver: str, limit: float
) -> None:
    validation.positive("memory_limit_gb", limit, or_inf=True)
    d, tau, kappa = problem.d, problem.n / float(problem.d) ** 2, problem.k / problem.d
    gigabytes = cost(
        d,
        tau,
        kappa=kappa,
        runs=runs,
        trace_runs=traced,
        memory_limit_gb=limit,
        solver=solver,
    ).gigabytes
    if problem.input_covariance is not None:
        # The fit keeps a term for each weight of each run.
        gigabytes += 8e-9 * 9 * d * (d + 1) * tau.size * runs
    if gigabytes > limit:
        raise ValueError(
            f"d = {d}, tau = {tau.max():g}, kappa = {kappa:g} and pools × realizations = "
            f"{runs} need about {gigabytes:.3g} GB, above memory_limit_gb = "
            f"{limit:g}; ask for less, or raise memory_limit_gb"
        )
