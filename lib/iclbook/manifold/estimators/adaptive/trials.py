"""Cross-validation: how well each window and degree predicts the labels that are hidden."""

from dataclasses import dataclass

import numpy as np

from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.adaptive.neighbourhoods import Fits, Neighbourhoods
from iclbook.validation import Array, Sizes

MAX_DEGREE = 3
MAX_CHOSEN_COEFFICIENTS = 70  # quadratics up to ten dimensions
_PATIENCE = 3  # wider windows that do no better, after which the rest are not tried
_SPLIT_COST = 14.0  # in units of χ²: what two choices must gain over one
_TIE = 1e-3  # in the same units
_EXACT = 1e-16  # of the labels' typical square: an error that is only rounding


@dataclass(frozen=True)
class Given:
    """What the user has fixed."""

    dim: int | None = None
    degree: int | None = None
    radius: float | None = None

    def highest_degree(self, dim: int, count: int) -> int:
        """That is worth trying in a window of `count` places."""
        if self.degree is not None:
            return monomials.affordable_degree(dim, self.degree, count)
        limit = min(count, (2 * count + 4) // 3, MAX_CHOSEN_COEFFICIENTS)
        return monomials.affordable_degree(dim, MAX_DEGREE, limit)


@dataclass(frozen=True)
class Choice:
    count: int  #: of the places in a window
    degree: int
    radius: float  #: of a typical window
    noise: float  #: the typical squared miss of a hidden label
    gain: float  #: the typical variance of a fit, for labels of variance 1


def ladder(least: int, most: int, places: int) -> list[int]:
    """Sizes of windows, in steps of √2. One that would hold every place is the last."""
    steps = {round(2 ** (step / 2)) for step in range(2 * most.bit_length())}
    return sorted({min(count, places) for count in steps if least <= count <= most})


class Trial:
    """Each candidate's squared misses, compared block by block.

    A candidate's loss is Σ log(mean squared miss) over the blocks. So a block with loud
    noise or an outlier has no more say than any other.
    """

    def __init__(
        self, around: Neighbourhoods, blocks: list[Sizes], counts: list[int], given: Given
    ) -> None:
        self._around, self._blocks = around, blocks
        self._candidates: list[tuple[int, int, Fits]] = []
        self._errors = np.empty((len(blocks), 0))
        self._sizes = np.array([len(block) for block in blocks])
        labels = around.means[:, 0]
        self._exact = max(_EXACT * np.median((labels - np.median(labels)) ** 2), 1e-30)

        dim, stale = len(around.t), 0
        top = given.highest_degree(dim, counts[-1])
        for count in counts:
            degree = given.highest_degree(dim, count)
            if given.degree is not None and degree < top:
                continue
            fits = around.fit(count, degree, given.radius)
            degrees = range(degree + 1) if given.degree is None else [degree]
            self._candidates += [(count, each, fits) for each in degrees]
            self._errors = np.c_[self._errors, self._block_errors(fits)[:, degrees]]
            # A higher degree starts late, and may yet win after the lower ones have peaked.
            is_stale = degree == top and self._widest_winner() < count
            stale = stale + 1 if is_stale and not self._still_falling(len(degrees)) else 0
            if stale == _PATIENCE:
                break

    @property
    def error(self) -> float:
        """The mean squared miss of the best choices."""
        parts = self._split(0, len(self._blocks))[1]
        total = sum(self._sizes[part] @ self._errors[part, won] for part, won in parts)
        return float(total / self._sizes.sum())

    def overall(self) -> Choice:
        return self._choice(slice(None), _simplest_best(self._losses().sum(axis=0)))[1]

    def regions(self) -> list[tuple[Sizes, Choice]]:
        """The centres of each region that gains enough from a choice of its own."""
        return [self._choice(*part) for part in self._split(0, len(self._blocks))[1]]

    def _block_errors(self, fits: Fits) -> Array:
        around, rows = self._around, np.ones(len(fits.values))
        truth = around.means[:, : around.hidden].mean(axis=1, keepdims=True)
        squares = (fits.values - truth) ** 2
        if around.hidden == 1:
            # Averaged over the place's rows. Hiding one pushes the others' mean away from it.
            others = around.counts[:, :1]
            squares += around.scatters[:, :1] * (1 + fits.own / others.clip(1)) ** 2
            rows += others[:, 0]
        for degree in range(1, squares.shape[1]):  # an unstable fit would not be used
            wild = ~fits.stable[:, degree]
            squares[wild, degree] = squares[wild, degree - 1]
        means = [
            rows[block] @ squares[block] / rows[block].sum() for block in self._blocks
        ]
        return np.maximum(means, self._exact)

    def _losses(self) -> Array:
        """By block and candidate, as twice a negative log-likelihood."""
        least = self._errors.min(axis=1)
        # Adding a typical error keeps a block that happens to be quiet from ruling.
        inexact = least[least > self._exact]
        typical = _lower_quartile(inexact) if len(inexact) else 0
        return 2 * self._sizes[:, None] * np.log(self._errors + typical)

    def _widest_winner(self) -> int:
        """The widest window that is the best so far for a region, or for a quarter of all."""
        quarters = np.array_split(self._losses(), min(4, len(self._blocks)))
        winners = [_simplest_best(quarter.sum(axis=0)) for quarter in quarters]
        winners += [winner for _, winner in self._split(0, len(self._blocks))[1]]
        return self._candidates[max(winners)][0]

    def _still_falling(self, degrees: int) -> bool:
        """Whether the highest degree did better in the last window than in the one before."""
        totals = self._losses().sum(axis=0)
        return len(totals) <= degrees or bool(totals[-1] < totals[-1 - degrees])

    def _split(
        self, low: int, high: int, losses: Array | None = None
    ) -> tuple[float, list[tuple[slice, int]]]:
        """The least loss of a run of blocks, and the runs and candidates that give it."""
        losses = self._losses() if losses is None else losses
        totals = losses[low:high].sum(axis=0)
        whole = float(totals.min()), [(slice(low, high), _simplest_best(totals))]
        if high - low < 4:
            return whole
        middle = (low + high) // 2
        left, right = self._split(low, middle, losses), self._split(middle, high, losses)
        apart = left[0] + right[0] + _SPLIT_COST
        return (apart, left[1] + right[1]) if apart < whole[0] else whole

    def _choice(self, part: slice, winner: int) -> tuple[Sizes, Choice]:
        count, degree, fits = self._candidates[winner]
        rows, errors = np.concatenate(self._blocks[part]), self._errors[part, winner]
        return rows, Choice(
            count,
            degree,
            radius=float(np.median(fits.radii[rows])),
            noise=min(float(errors.mean()), 4 * _lower_quartile(errors)),
            gain=float(np.median(fits.gains[rows, degree])),
        )


def _simplest_best(losses: Array) -> int:
    """Of those that tie, the narrowest window and then the lowest degree."""
    return int(np.argmax(losses <= losses.min() + _TIE))


def _lower_quartile(errors: Array) -> float:
    """It stays small even if outliers spoil most of the blocks."""
    return float(np.quantile(errors, 0.25, method="lower"))
