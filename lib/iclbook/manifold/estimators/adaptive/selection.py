"""The dimension, degree and window of each region, chosen by hiding labels."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.adaptive import patches
from iclbook.manifold.estimators.adaptive.neighbourhoods import Neighbourhoods, Plane
from iclbook.manifold.estimators.adaptive.places import Places
from iclbook.manifold.estimators.adaptive.progress import progress
from iclbook.manifold.estimators.adaptive.sheets import thickness
from iclbook.manifold.estimators.adaptive.trials import Choice, Given, Trial, ladder
from iclbook.validation import Array, Sizes

MAX_WINDOW = 4096
_LANDMARKS = 8192  # the sample of the places on which the patches are found
_CENTRES = 1024  # the places of a patch that are hidden in turn
_FIRST_WINDOWS = 512  # the widest that hiding one row at a time is asked to judge
_GROUPS = 256  # the groups of places that are hidden in turn, to judge wider ones
_PER_HIDDEN = 16  # places in a window for each one in such a group
_MOST_AXES = 32


@dataclass(frozen=True)
class Region:
    """Where one choice holds. Lengths and labels are in the units of `Places`."""

    plane: Plane
    choice: Choice
    share: float  #: of the places
    patch: int
    thickness: float


@dataclass(frozen=True, eq=False)
class Regions:
    each: list[Region]
    landmarks: KDTree
    numbers: Sizes  #: the region of each landmark

    def containing(self, points: Array) -> Sizes:
        return self.numbers[self.landmarks.query(points)[1]]


def choose_regions(places: Places, given: Given) -> Regions:
    landmarks = KDTree(places.points[:_LANDMARKS])
    each: list[Region] = []
    numbers = np.empty(landmarks.n, dtype=np.int64)
    found = progress(patches.patches(landmarks), "Choosing", "patch")
    for patch_number, patch in enumerate(found):
        plane, centres, parts = _first_choice(places, patch, given)
        owners = np.empty(len(centres), dtype=np.int64)
        for number, (rows, _) in enumerate(parts, len(each)):
            owners[rows] = number
        nearest = KDTree(places.points[centres]).query(places.points[patch])[1]
        numbers[patch] = owners[nearest]
        thick = thickness(places, places.points[patch], plane)
        for _, choice in parts:
            members = patch[numbers[patch] == len(each)]
            region = Region(
                plane, choice, len(members) / landmarks.n, patch_number, thick
            )
            each.append(_widened(places, members, region, given))
    return Regions(each, landmarks, numbers)


def _first_choice(
    places: Places, patch: Sizes, given: Given
) -> tuple[Plane, Sizes, list[tuple[Sizes, Choice]]]:
    """The patch's plane, the places that were hidden, and each region's part of those."""
    ambient, size = places.points.shape[1], patches.spectrum_size(len(patch))
    dim = min(given.dim or patches.dimension(places.points[patch]), ambient)
    plane = Plane(dim, max(min(size, 12 * dim + 4), 2 * dim))
    coefficients = monomials.count(dim, given.highest_degree(dim, len(places)))
    centres = patch[: int(np.clip(5e6 / coefficients**2, 64, _CENTRES))]
    if len(places) == 1:
        alone = Choice(1, 0, 0.0, places.scatters[0], 1.0)
        return plane, centres, [(np.arange(1), alone)]

    blocks = patches.blocks(places.points[centres])
    counts = ladder(1, max(_FIRST_WINDOWS, 4 * coefficients), len(places))
    if given.radius:
        inside = places.tree.query_ball_point(
            places.points[centres], given.radius, return_length=True
        )
        counts = [int(np.clip(inside.max(), 1, MAX_WINDOW))]

    def tried(plane: Plane, counts: list[int]) -> Trial:
        around = Neighbourhoods(places, places.points[centres], counts[-1], plane, 1)
        return Trial(around, blocks, counts, given)

    trial = tried(plane, counts)
    # The labels may depend on a direction in which the inputs hardly vary.
    wider = Plane(min(ambient, _MOST_AXES), 2 * _MOST_AXES)
    least_gain = max(0.1 * trial.error, 0.01 * float(np.var(places.means[centres])))
    may_gain = not given.dim and wider.dim > dim and trial.error > least_gain
    if may_gain and tried(wider, counts[::-3][::-1]).error < trial.error - least_gain:
        plane, trial = wider, tried(wider, counts)
    return plane, centres, trial.regions()


def _widened(places: Places, members: Sizes, region: Region, given: Given) -> Region:
    """Judge wide windows again, by hiding groups of places.

    They differ by far less than the noise of one label, and a group's mean has less.
    """
    centres = places.points[members[:_GROUPS]]
    most_hidden = math.ceil(region.share * len(places) / len(centres))
    while not given.radius and len(places) > _FIRST_WINDOWS:
        count = region.choice.count
        hidden = min(count // _PER_HIDDEN, most_hidden)
        if count < _FIRST_WINDOWS / 2 and hidden * len(centres) <= _CENTRES:
            break
        counts = ladder(count // 2, min(4 * count, MAX_WINDOW), len(places))
        plane = replace(region.plane, size=max(region.plane.size, count // 4))
        around = Neighbourhoods(places, centres, counts[-1], plane, hidden)
        trial = Trial(around, patches.blocks(centres), counts, given)
        found = replace(trial.overall(), noise=region.choice.noise)
        region = replace(region, plane=plane, choice=found)
        if found.count < 2 * count or counts[-1] >= min(MAX_WINDOW, len(places)):
            break
    return region
