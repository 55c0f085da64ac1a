"""Plain leave-one-out: one dimension, degree and bandwidth for a whole patch.

A patch is the examples nearest the query that hang together with it. This is the method
that `adaptation_run` measures, and that `manifold.LocalRegressor` improves on.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csgraph
from sklearn.neighbors import kneighbors_graph

from iclbook.experiments.leave_one_out import Neighbourhoods, rescaled
from iclbook.manifold.estimators import monomials
from iclbook.manifold.estimators.regression import Structure
from iclbook.manifold.estimators.window import distances
from iclbook.validation import Array, Sizes

PATCH_SIZE = 2048  # places that are left out in turn, and the most in a chosen window
POOL_SIZE = 8 * PATCH_SIZE  # places that may serve as their neighbours
MAX_DEGREE = 3
MAX_CHOSEN_COEFFICIENTS = 70  # quadratics up to ten dimensions
_LINKS = 24  # so many that a patch on a curve does not fall apart by chance
_MARGIN = 1.01  # a window just holds its last example, even when others tie with it


@dataclass
class Selector:
    """Queries that share a patch share its cross-validation."""

    x: Array
    y: Array

    def __post_init__(self) -> None:
        self._patches: list[Sizes] = []
        self._choices: dict[bytes, tuple[int, int, int]] = {}

    def choose(self, query: Array) -> Structure:
        lengths = distances(self._places[0], query)
        order = np.argsort(lengths)
        pool, patch = np.sort(order[:POOL_SIZE]), self._patch(order)
        if (key := pool.tobytes() + patch.tobytes()) not in self._choices:
            self._choices[key] = self._cross_validate(pool, patch)
        dim, degree, count = self._choices[key]
        return Structure(dim, degree + 1.0, float(_MARGIN * lengths[order[count - 1]]))

    @cached_property
    def _places(self) -> tuple[Array, Array]:
        """The distinct rows of x, each with its mean response.

        If a row were left out while its duplicate stayed in, predicting it would be too easy.
        """
        places, which = np.unique(self.x, axis=0, return_inverse=True)
        return places, np.bincount(which, self.y) / np.bincount(which)

    def _patch(self, order: Sizes) -> Sizes:
        """Where one ends up by stepping from each place to its nearest neighbours."""
        nearest = np.sort(order[:PATCH_SIZE])
        for patch in self._patches:
            if order[0] in patch and np.isin(patch, nearest).all():
                return patch
        places = rescaled(self._places[0][nearest], np.arange(len(nearest)))
        graph = kneighbors_graph(places, min(_LINKS, len(nearest) - 1))
        first = int(np.searchsorted(nearest, order[0]))
        reached = csgraph.breadth_first_order(graph, first, return_predecessors=False)
        self._patches.append(nearest[np.sort(reached)])
        return self._patches[-1]

    def _cross_validate(self, pool: Sizes, patch: Sizes) -> tuple[int, int, int]:
        """The dimension, the degree and the number of places in the window."""
        places, values = self._places
        around = Neighbourhoods(
            places[pool], values[pool], np.searchsorted(pool, patch), len(patch) - 1
        )
        dim, counts = around.dimension(), _ladder(len(patch) - 1)
        best, rises = (math.inf, 0, counts[-1]), 0
        for count in counts:
            degrees = _degrees(dim, count)
            errors = around.errors(dim, degrees, count)
            found = (errors.min(), degrees[errors.argmin()], count)
            # A higher degree starts late, and may yet win after the lower ones have peaked.
            all_tried = degrees == _degrees(dim, counts[-1])
            rises = rises + 1 if found >= best and all_tried else 0
            best = min(best, found)
            if rises == 3:
                break
        return dim, *best[1:]


def _degrees(dim: int, count: int) -> list[int]:
    """Those with at least two places for each coefficient."""
    limit = max(min(count // 2, MAX_CHOSEN_COEFFICIENTS), 1)
    return list(range(monomials.affordable_degree(dim, MAX_DEGREE, limit) + 1))


def _ladder(largest: int) -> list[int]:
    """Window sizes from about 3 up, in steps of √2."""
    steps = np.arange(max(2 * math.log2(largest / 3), 0) + 0.5)
    return sorted({max(round(largest / 2 ** (step / 2)), 2) for step in steps.tolist()})
