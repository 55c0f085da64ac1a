"""The dimension, degree and window of each region, chosen by cross-validation."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.adaptive.design import DesignPoints
from iclbook.manifold.estimators.adaptive.fits import (
    MAX_CHOSEN_COEFFICIENTS,
    SPECTRUM_SIZE,
    Fits,
    Neighbourhoods,
    Plane,
    normal_offsets,
)
from iclbook.manifold.estimators.base import progress
from iclbook.validation import Array, Sizes

MAX_WINDOW = 4096
_LANDMARKS = 8192  # the sample of the points on which the patches are found
_CENTRES = 1024  # the points of a patch that are hidden in turn
_FIRST_WINDOWS = 512  # the widest that hiding one row at a time is asked to judge
_SAMPLE = 256  # points at which a spectrum, a thickness or a wider window is judged
_PER_HIDDEN = 16  # points in such a window for each one that is hidden
_FEW_AXES, _MOST_AXES = 32, 256  # of the planes that are tried beside the tangent
MAX_DEGREE = 3
PATIENCE = 3  # wider windows that do no better, after which the rest are not tried
_SPLIT_COST = 14.0  # in units of χ²: what two choices must gain over one
_TIE = 1e-3  # in the same units
_EXACT = 1e-16  # of the labels' typical square: an error that is only rounding
_LINKS = 24  # so many that a patch on a curve does not fall apart by chance
_TANGENT_SHARE = 0.1  # of the largest pooled variance, above which a direction counts
_BLOCK = 12  # the fewest points whose mean squared error says anything


@dataclass(frozen=True)
class Fixed:
    """What the user has fixed."""

    dim: int | None = None
    degree: int | None = None
    radius: float | None = None

    def highest_degree(self, dim: int, count: int) -> int:
        """That is worth trying in a window of `count` points."""
        if self.degree is not None:
            return monomials.affordable_degree(dim, self.degree, count)
        limit = min(count, (2 * count + 4) // 3, max(MAX_CHOSEN_COEFFICIENTS, dim + 1))
        return monomials.affordable_degree(dim, MAX_DEGREE, limit)


@dataclass(frozen=True)
class Choice:
    count: int  #: of the points in a window
    degree: int
    radius: float  #: of a typical window
    noise: float  #: the typical squared miss of a hidden label
    gain: float  #: the typical variance of a fit, for labels of variance 1


@dataclass(frozen=True)
class Region:
    """Where one choice holds. Lengths and labels are in the units of `DesignPoints`."""

    plane: Plane
    choice: Choice
    share: float  #: of the points
    patch: int
    thickness: float  #: how far the points lie off the plane, from noise and curvature


@dataclass(frozen=True, eq=False)
class Regions:
    each: list[Region]
    landmarks: KDTree
    numbers: Sizes  #: the region of each landmark

    def containing(self, points: Array) -> Sizes:
        return self.numbers[self.landmarks.query(points)[1]]


def choose_regions(design: DesignPoints, fixed: Fixed) -> Regions:
    landmarks = KDTree(design.points[:_LANDMARKS])
    each: list[Region] = []
    numbers = np.empty(landmarks.n, dtype=np.int64)
    found = progress(patches(landmarks), "Choosing", "patch")
    for patch_number, patch in enumerate(found):
        plane, centres, parts = _first_choice(design, patch, fixed)
        owners = np.empty(len(centres), dtype=np.int64)
        for number, (rows, _) in enumerate(parts, len(each)):
            owners[rows] = number
        nearest = KDTree(design.points[centres]).query(design.points[patch])[1]
        numbers[patch] = owners[nearest]
        offsets = normal_offsets(design, design.points[patch[:_SAMPLE]], plane, skip=1)
        thickness = float(np.quantile(np.linalg.norm(offsets, axis=1), 0.95))
        for _, choice in parts:
            members = patch[numbers[patch] == len(each)]
            region = Region(
                plane, choice, len(members) / landmarks.n, patch_number, thickness
            )
            each.append(_widened(design, members, region, fixed))
    return Regions(each, landmarks, numbers)


def _first_choice(
    design: DesignPoints, patch: Sizes, fixed: Fixed
) -> tuple[Plane, Sizes, list[tuple[Sizes, Choice]]]:
    """The patch's plane, the points that were hidden, and each region's part of those."""
    ambient, size = design.points.shape[1], spectrum_size(len(patch))
    dim = min(fixed.dim or dimension(design.points[patch]), ambient)
    plane = Plane(dim, max(min(size, 12 * dim + 4), 2 * dim))
    if len(design) == 1:
        return plane, patch, [(patch, Choice(1, 0, 0.0, design.scatters[0], 1.0))]

    def hidden(dim: int) -> tuple[Sizes, list[int]]:
        """The points to hide, which are fewer if a fit is costly, and the windows to try."""
        coefficients = monomials.count(dim, fixed.highest_degree(dim, len(design)))
        centres = patch[: int(np.clip(5e6 / coefficients**2, 64, _CENTRES))]
        if fixed.radius:
            return centres, [
                min(design.most_within(design.points[centres], fixed.radius), MAX_WINDOW)
            ]
        return centres, ladder(1, max(_FIRST_WINDOWS, 4 * coefficients), len(design))

    def tried(plane: Plane, centres: Sizes, counts: list[int]) -> CrossValidation:
        around = Neighbourhoods(design, design.points[centres], counts[-1], plane, 1)
        return CrossValidation(around, blocks(design.points[centres]), counts, fixed)

    centres, counts = hidden(dim)
    best = tried(plane, centres, counts)
    # The labels may depend on directions in which the inputs hardly vary.
    wider = [min(ambient, _FEW_AXES)] if not fixed.dim else []
    if wider and _FEW_AXES < ambient <= _MOST_AXES:
        wider.append(ambient)
    for axes in wider:
        goal = min(0.9 * best.error, best.error - 0.01 * np.var(design.means[centres]))
        # All the axes are costly, and are tried only if many have proved to be needed.
        if axes <= plane.dim or goal <= 0 or (axes > _FEW_AXES and plane.is_narrow):
            continue
        other = Plane(axes, 2 * _FEW_AXES)
        rows, sizes = hidden(axes) if axes > _FEW_AXES else (centres, counts)
        if tried(other, rows, sizes[::-3][::-1]).error < goal:
            plane, centres, best = other, rows, tried(other, rows, sizes)
    return plane, centres, best.regions()


def _widened(
    design: DesignPoints, members: Sizes, region: Region, fixed: Fixed
) -> Region:
    """Judge wide windows again, by hiding groups of points.

    They differ by far less than the noise of one label, and a group's mean has less.
    """
    centres = design.points[members[:_SAMPLE]]
    most_hidden = math.ceil(region.share * len(design) / len(centres))
    while not fixed.radius and len(design) > _FIRST_WINDOWS:
        count = region.choice.count
        hidden = min(count // _PER_HIDDEN, most_hidden)
        if count < _FIRST_WINDOWS / 2 and hidden * len(centres) <= _CENTRES:
            break
        counts = ladder(count // 2, min(4 * count, MAX_WINDOW), len(design))
        plane = replace(region.plane, size=max(region.plane.size, count // 4))
        around = Neighbourhoods(design, centres, counts[-1], plane, hidden)
        cv = CrossValidation(around, blocks(centres), counts, fixed)
        found = replace(cv.overall(), noise=region.choice.noise)
        region = replace(region, plane=plane, choice=found)
        if found.count < 2 * count or counts[-1] >= min(MAX_WINDOW, len(design)):
            break
    return region


def ladder(least: int, most: int, points: int) -> list[int]:
    """Sizes of windows, in steps of √2. One that would hold every point is the last."""
    steps = {round(2 ** (step / 2)) for step in range(2 * most.bit_length())}
    return sorted({min(count, points) for count in steps if least <= count <= most})


class CrossValidation:
    """Each candidate's squared misses, compared block by block.

    A candidate's loss is Σ log(mean squared miss) over the blocks. So a block with loud
    noise or an outlier has no more say than any other.
    """

    def __init__(
        self, around: Neighbourhoods, blocks: list[Sizes], counts: list[int], fixed: Fixed
    ) -> None:
        self._around, self._blocks = around, blocks
        self._candidates: list[tuple[int, int, Fits]] = []
        self._errors = np.empty((len(blocks), 0))
        self._sizes = np.array([len(block) for block in blocks])
        labels = around.means[:, 0]
        self._exact = max(_EXACT * np.median((labels - np.median(labels)) ** 2), 1e-30)

        dim, stale = len(around.t), 0
        top = fixed.highest_degree(dim, counts[-1])
        for count in counts:
            degree = fixed.highest_degree(dim, count)
            if fixed.degree is not None and degree < top:
                continue
            fits = around.fit(count, degree, fixed.radius)
            degrees = range(degree + 1) if fixed.degree is None else [degree]
            self._candidates += [(count, each, fits) for each in degrees]
            self._errors = np.c_[self._errors, self._block_errors(fits)[:, degrees]]
            # A higher degree starts late, and may yet win after the lower ones have peaked.
            is_stale = degree == top and self._widest_winner() < count
            stale = stale + 1 if is_stale and not self._still_falling(len(degrees)) else 0
            if stale == PATIENCE:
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
            # Averaged over the point's rows. Hiding one pushes the others' mean away from it.
            others = around.counts[:, :1]
            squares += around.scatters[:, :1] * (1 + fits.own / others.clip(1)) ** 2
            rows += others[:, 0]
        for degree in range(1, squares.shape[1]):  # an unstable fit would not be used
            wild = ~fits.stable[:, degree]
            squares[wild, degree] = squares[wild, degree - 1]
        squares *= around.weights[:, : around.hidden].mean(axis=1, keepdims=True)
        means = [rows[part] @ squares[part] / rows[part].sum() for part in self._blocks]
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


def patches(tree: KDTree) -> list[Sizes]:
    """The sets of the tree's points that are linked by steps between near neighbours."""
    links = min(_LINKS + 1, tree.n)
    ends = np.ravel(tree.query(tree.data, links)[1])
    starts = np.arange(tree.n).repeat(links)
    graph = sparse.coo_array((np.ones(len(ends)), (starts, ends)), shape=(tree.n,) * 2)
    count, numbers = sparse.csgraph.connected_components(graph, directed=False)
    return [np.flatnonzero(numbers == number) for number in range(count)]


def spectrum_size(points: int) -> int:
    """How many of a patch's points make a neighbourhood that is small enough to be flat."""
    return min(SPECTRUM_SIZE, max(points // 4, 8), points)


def dimension(points: Array) -> int:
    """One neighbourhood's spectrum is too noisy to read, so average them first."""
    centres = points[:_SAMPLE]
    rows = KDTree(points).query(centres, spectrum_size(len(points)))[1]
    near = points[np.reshape(rows, (len(centres), -1))]
    variances = np.linalg.svdvals(near - near.mean(axis=1, keepdims=True)) ** 2
    pooled = (variances / variances[:, :1].clip(1e-300)).mean(axis=0)
    return max(int(np.sum(pooled > _TANGENT_SHARE)), 1)


def blocks(points: Array) -> list[Sizes]:
    """Halve the points across their longest axis, again and again.

    Each half of the list, and each half of those, is then one piece of space.
    """
    found = [np.arange(len(points))]
    while min(map(len, found)) >= 2 * _BLOCK:
        found = [half for rows in found for half in _halves(points, rows)]
    return found


def _halves(points: Array, rows: Sizes) -> list[Sizes]:
    offsets = points[rows] - points[rows].mean(axis=0)
    along = np.linalg.svd(offsets, full_matrices=False).U[:, 0]
    # The sign of an axis is arbitrary, and must not decide where an odd point goes.
    return np.array_split(rows[np.argsort(along * np.copysign(1, along[0]))], 2)
