"""One description of the training and the tests, which serves simulation and theory alike."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from iclbook import validation
from iclbook.cost import MEMORY_LIMIT_GB, Cost
from iclbook.linear import arguments, laws, simulation
from iclbook.linear.laws import PromptLaw
from iclbook.linear.simulation import solvers
from iclbook.validation import Array

__all__ = ["cost"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Shift:
    """How test prompts differ from training prompts. What you omit stays as in training.

    So with no `tasks` and no `covariance`, the test is on the training pool.

    Parameters
    ----------
    tasks
        Test tasks of any norm, one a row.
    covariance
        In place of `tasks`, test on Gaussian tasks with this d × d covariance. They are not
        rescaled, so the identity gives them the mean squared length d.
    alpha, sigma, input_covariance
        As in `simulate`, for the test prompts. The noise is on the query's label too.

    Examples
    --------
    >>> from iclbook import linear
    >>> s = linear.simulate(d=8, tau=3, kappa=2, alpha=2, shift=linear.Shift(alpha=20))
    >>> bool(s.error_shifted < s.error_idg)  # a longer context helps
    True
    """

    tasks: ArrayLike | None = None
    covariance: ArrayLike | None = None
    alpha: float | None = None
    sigma: float | None = None
    input_covariance: ArrayLike | None = None


class Problem:
    """The arguments of `simulate`, checked, with the ratios of Eq. 21 rounded to counts."""

    def __init__(
        self,
        d: int,
        tau: ArrayLike = 1,
        kappa: float | None = None,
        alpha: float | None = None,
        gamma: float | None = None,
        sigma: float = 0.0,
        ridge: float = 0.0,
        tasks: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
        input_covariance: ArrayLike | None = None,
    ) -> None:
        self.d = d = validation.whole("d", d, minimum=1)
        self.sigma = sigma = validation.non_negative_number("sigma", sigma)
        self.ridge = validation.non_negative_number("ridge", ridge)
        #: Whole numbers, kept as floats until they are known to be affordable.
        self.n = rounded_count("tau", validation.positive("tau", tau), d)
        name, given = arguments.alpha_or_gamma(alpha, gamma)
        self.length = float(rounded_count(name, validation.single(name, given), d, sigma))
        self.gamma = (1 + sigma**2) * d / self.length
        self.tasks, self.covariance = None, covariance
        if tasks is None and kappa is not None:
            kappa = validation.positive_number("kappa", kappa)
            self.k = int(rounded_count("kappa", kappa, d))
        elif tasks is not None and kappa is None and covariance is None:
            self.tasks = arguments.tasks(tasks, d)
            self.k = len(self.tasks)
        else:
            raise ValueError(
                "give exactly one of kappa and tasks, and covariance only with kappa, "
                f"got kappa={kappa} and {'no ' if tasks is None else ''}tasks"
            )
        # None stands for the identity, which a huge d must not build before it is refused.
        self.input_covariance = None
        if input_covariance is not None:
            inputs = arguments.input_covariance(input_covariance, d)
            self.input_covariance = None if np.array_equal(inputs, np.eye(d)) else inputs

    @cached_property
    def inputs(self) -> Array:
        return np.eye(self.d) if self.input_covariance is None else self.input_covariance

    @cached_property
    def input_modes(self) -> tuple[Array, Array]:
        """The eigenvalues of Σ, and its eigenvectors as columns."""
        return np.linalg.eigh(self.inputs)

    @cached_property
    def new_tasks(self) -> PromptLaw:
        return laws.of_sphere(self.inputs, self.length, self.sigma)

    def pool(self, seed: int, index: int) -> Array:
        if self.tasks is not None:
            return self.tasks
        rng = stream(seed, index, 0)
        return simulation.draw_tasks(rng, self.k, self.d, self.covariance)

    def counts(self) -> dict[str, Any]:
        """The model as a stored piece's key has it, with None for an endless context."""
        length = None if math.isinf(self.length) else int(self.length)
        return {"d": self.d, "k": self.k, "length": length, "sigma": self.sigma}

    def law(self, pool: Array) -> PromptLaw:
        return laws.of_pool(pool, self.inputs, self.length, self.sigma)

    def tests(self, pool: Array, shift: Shift | None) -> list[PromptLaw]:
        """The prompts of the IDG error, of the ICL error, and of any shifted test."""
        usual = [self.law(pool), self.new_tasks]
        if shift is None:
            return usual
        if not isinstance(shift, Shift):
            raise ValueError(f"shift must be a linear.Shift, got {shift!r}")
        if shift.tasks is not None and shift.covariance is not None:
            raise ValueError("in shift, tasks and covariance are both given; give one")
        given: dict[str, Any] = {"tasks": pool, "alpha": self.length / self.d}
        given |= {"sigma": self.sigma, "input_covariance": self.input_covariance}
        given |= {name: value for name, value in vars(shift).items() if value is not None}
        covariance = given.pop("covariance", None)
        try:
            test = Problem(self.d, **given)
            if covariance is None:
                return [*usual, test.law(test.pool(0, 0))]
            root = arguments.covariance_root(covariance, self.d)
        except ValueError as error:
            raise ValueError(f"in shift, {error}") from None
        return [*usual, laws.of_gaussian(root, test.inputs, test.length, test.sigma)]


def stream(seed: int, *position: int) -> np.random.Generator:
    """A run's numbers depend on its position alone, so adding runs keeps the earlier ones."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=position))


def rounded_count(name: str, value: ArrayLike, d: int, sigma: float = 0.0) -> Array:
    """The count that `name` (tau, kappa, alpha or gamma) stands for. It must not be zero."""
    ratio = np.asarray(value, dtype=float)
    if not ratio.size:
        raise ValueError(f"{name} must hold at least one value, got none")
    counted = {"tau": "contexts", "kappa": "tasks"}.get(name, "examples in a context")
    unit = float(d) ** 2 if name == "tau" else float(d)
    with np.errstate(divide="ignore"):
        count = np.rint(unit * ((1 + sigma**2) / ratio if name == "gamma" else ratio))
    if count.min() < 1:
        largest = 2 * d * (1 + sigma**2)
        allowed = f"be below {largest:g}" if name == "gamma" else f"exceed {0.5 / unit:g}"
        raise ValueError(
            f"{name} = {ratio.flat[count.argmin()]:g} with d = {d} rounds to zero {counted}; "
            f"{name} must {allowed}"
        )
    return np.asarray(count)


def cost(
    d: int,
    tau: ArrayLike,
    *,
    kappa: float = 1.0,
    runs: int = 1,
    trace_runs: int = 0,
    memory_limit_gb: float = MEMORY_LIMIT_GB,
    solver: str = "auto",
) -> Cost:
    """The time and memory that `simulate` is expected to need.

    Parameters
    ----------
    d, tau, kappa, memory_limit_gb, solver
        As in `simulate`.
    runs, trace_runs
        Pools times realizations, and how many of them also get the trace estimate.

    Examples
    --------
    >>> from iclbook.linear.problem import cost
    >>> cost(30, [0.5, 2]).gigabytes < 1 < cost(300, [0.5, 2]).gigabytes
    True
    """
    n = np.maximum(np.rint(np.ravel(tau) * float(d) ** 2), 1)
    _, plan = solvers.plan(n, d, d + 1, solver, memory_limit_gb)
    scoring = n.size * (d + 1.0) * d * (1 + kappa)  # entries of the weights and responses
    kept = n.size * (d + 1.0) * 6 * runs
    tracing_gb = 8e-9 * 2 * n.max() ** 2 if trace_runs else 0
    return Cost(
        seconds=runs * (plan.seconds + scoring * d / 1e10)
        + trace_runs * math.fsum(n**3) / 4e10,
        gigabytes=max(plan.gigabytes, tracing_gb) + 8e-9 * (4 * scoring + kept),
    )
