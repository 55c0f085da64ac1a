"""The numerical experiment of §VI: many pools, many training sets, and their averages."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, stats
from threadpoolctl import threadpool_limits

from iclbook import validation
from iclbook.cost import MEMORY_LIMIT_GB
from iclbook.linear import fit, simulation
from iclbook.linear.laws import Relaxation
from iclbook.linear.model import Model, Shift, stream
from iclbook.linear.problem import cost
from iclbook.linear.tails import tail_exponent
from iclbook.validation import Array, Sizes

# Below this, numpy's and scipy's BLAS threads only get in each other's way.
_SMALLEST_THREADED_DIMENSION = 64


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

    Examples
    --------
    >>> from iclbook import linear
    >>> s = linear.simulate(d=10, tau=[0.5, 1.1, 3], kappa=2, alpha=10, pools=4)
    >>> int(s.error_icl.argmax())  # the peak, where contexts equal parameters
    1
    """
    model = Model(
        d,
        tau,
        kappa,
        alpha,
        gamma,
        sigma,
        ridge,
        tasks,
        covariance,
        input_covariance,
        shift,
    )
    problem = model.problem
    pools = validation.whole("pools", pools, minimum=1)
    realizations = validation.whole("realizations", realizations, minimum=1)
    trace_pools = min(validation.whole("trace_pools", trace_pools, minimum=0), pools)
    seed = validation.whole("seed", seed, minimum=0)
    _refuse_if_too_large(model, pools * realizations, trace_pools, memory_limit_gb)

    shape, sizes = problem.n.shape, problem.n.astype(np.int64).ravel()
    scores, traces = [], []
    with threadpool_limits(1 if problem.d < _SMALLEST_THREADED_DIMENSION else None):
        for pool in range(pools):
            chosen = model.pool(seed, pool)
            for index in range(realizations):
                rng = stream(seed, pool, 1 + index)
                contexts, learned = _train(model, chosen, rng, sizes, memory_limit_gb)
                scores.append(_score(model, chosen, learned))
                if index == 0 and pool < trace_pools:
                    traces.append(
                        simulation.trace_order_parameter(contexts, problem.ridge, sizes)
                    )
                del contexts  # or two training sets would be in memory at once
    errors, projections = zip(*scores, strict=True)

    def independent(runs: Array) -> Array:
        """Runs on one pool are correlated, so a pool counts once."""
        return (
            runs if pools == 1 else runs.reshape(pools, -1, *runs.shape[1:]).mean(axis=1)
        )

    def shaped(values: ArrayLike, *leading: int) -> Array:
        return np.reshape(values, (*leading, *shape)).astype(np.float64)[()]

    first = model.pool(seed, 0)
    modes = Relaxation(model.training(first), model.input_modes)
    tail = np.array(
        [
            tail_exponent(modes, first, n, problem.ridge, len(errors))
            for n in sizes.tolist()
        ]
    )

    def error_se(runs: Array) -> Array:
        return shaped(np.where(tail > 4, standard_error(independent(runs)), np.inf))

    by_tau = np.moveaxis(independent(np.array(projections)), 1, 0)
    xi, influences = zip(*map(fit.fit_order_parameter, by_tau), strict=True)
    influence = np.transpose(influences)
    idg, icl, *shifted = np.moveaxis(np.array(errors), 1, 0)
    under_shift = {}
    if shifted:
        under_shift = {
            "error_shifted": shaped(shifted[0].mean(axis=0)),
            "error_shifted_se": error_se(shifted[0]),
            "runs_shifted": shaped(shifted[0], pools, realizations),
        }
    return Simulation(
        xi=shaped(xi),
        xi_se=shaped(np.where(tail > 2, standard_error(influence), np.inf)),
        error_idg=shaped(idg.mean(axis=0)),
        error_idg_se=error_se(idg),
        error_icl=shaped(icl.mean(axis=0)),
        error_icl_se=error_se(icl),
        runs_idg=shaped(idg, pools, realizations),
        runs_icl=shaped(icl, pools, realizations),
        xi_influence=shaped(influence, len(influence)),
        xi_trace=shaped(traces, trace_pools),
        n=sizes.reshape(shape)[()],
        k=int(problem.k),
        length=problem.length,
        **under_shift,
    )


def standard_error(samples: Array) -> Array:
    """Of the mean over the first axis; nan with fewer than two samples."""
    if len(samples) < 2:
        return np.full(samples.shape[1:], np.nan)
    return np.asarray(stats.sem(samples.astype(np.float64)))


def _train(
    model: Model, pool: Array, rng: np.random.Generator, sizes: Sizes, limit_gb: float
) -> tuple[simulation.Contexts, Array]:
    """A training set, and the weights that each of its nested parts gives."""
    problem = model.problem
    draw = partial(simulation.sample_contexts, rng)
    rest = sizes.max(), problem.length, problem.sigma
    if model.is_isotropic:
        contexts = draw(pool, *rest)
        return contexts, simulation.train_nested(contexts, problem.ridge, sizes, limit_gb)
    # Along the axes of Σ, inputs are isotropic ones stretched, so w·x has the task stretched too.
    variances, axes = model.input_modes
    contexts = draw(pool @ axes * np.sqrt(variances), *rest)
    contexts.queries[:] *= np.sqrt(variances)
    contexts.averages[:, :-1] *= np.sqrt(variances)
    learned = simulation.train_nested(contexts, problem.ridge, sizes, limit_gb)
    return contexts, axes @ learned @ linalg.block_diag(axes.T, [1.0])


def _score(model: Model, pool: Array, learned: Array) -> tuple[list[Array], Array]:
    """The errors on old tasks, on new ones and under any shift, and what the fit needs."""
    problem, shifted = model.problem, model.shifted(pool)
    others = [shifted.error(learned)] if shifted else []
    if model.is_the_papers:
        errors = simulation.exact_errors(learned, pool, problem.length, problem.sigma)
        return [*errors, *others], fit.project(
            learned, pool, problem.gamma, problem.sigma
        )
    law = model.training(pool)
    projection = fit.project_on_modes(learned, Relaxation(law, model.input_modes))
    return [law.error(learned), model.new_tasks.error(learned), *others], projection


def _refuse_if_too_large(model: Model, runs: int, traced: int, limit_gb: float) -> None:
    validation.positive("memory_limit_gb", limit_gb, or_inf=True)
    problem = model.problem
    d, tau, kappa = problem.d, problem.n / float(problem.d) ** 2, problem.k / problem.d
    needed = cost(
        d, tau, kappa=kappa, runs=runs, trace_runs=traced, memory_limit_gb=limit_gb
    )
    # Outside the paper's model, the fit keeps a term for each weight of each run.
    kept = 0 if model.is_the_papers else 8e-9 * 9 * d * (d + 1) * tau.size * runs
    if (gigabytes := needed.gigabytes + kept) > limit_gb:
        raise ValueError(
            f"d = {d}, tau = {tau.max():g}, kappa = {kappa:g} and pools × realizations = "
            f"{runs} need about {gigabytes:.3g} GB, above memory_limit_gb = "
            f"{limit_gb:g}; ask for less, or raise memory_limit_gb"
        )
