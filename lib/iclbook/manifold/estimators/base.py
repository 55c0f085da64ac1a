"""What our regressors share: their checks of the data, their warning and their progress bar."""

import warnings
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from iclbook import validation
from iclbook.manifold.estimators.inputs import measurements
from iclbook.validation import Array

DELAY = 2.0  # seconds, before a progress bar appears
_FARTHEST = 1e6  # in sizes of the data. Farther out, all distances would round to one.

Step = TypeVar("Step")


class ExtrapolationWarning(UserWarning):
    """A query lies so far from the examples that they do not support its prediction.

    Examples
    --------
    >>> import warnings
    >>> from iclbook import manifold
    >>> with warnings.catch_warnings(action="ignore", category=manifold.ExtrapolationWarning):
    ...     round(manifold.regress([0, 1, 2], [0, 1, 2], 1000), 6)
    2.0
    """


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A subclass's `fit` ends by setting `_model`."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _examples(
        self, X: ArrayLike, y: ArrayLike, least: int = 1
    ) -> tuple[Array, Array]:
        validation.unmasked("X", X)
        validation.unmasked("y", y)
        several = get_tags(self).target_tags.multi_output
        x, y = validate_data(
            self, X, y, y_numeric=True, multi_output=several, ensure_min_samples=least
        )
        self._columns = list(getattr(X, "columns", []))
        return measurements("X", x), measurements("y", y)

    def _queries(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        validation.unmasked("X", X)
        queries = measurements("X", validate_data(self, X, reset=False))
        names = list(getattr(X, "columns", []))
        # scikit-learn compares the columns' names only if they are strings.
        if names != self._columns and set(names) == set(self._columns):
            raise ValueError(
                f"X must have its columns in the same order, {self._columns}"
            )
        return queries

    def _warn_of(self, is_doubtful: NDArray[np.bool_]) -> None:
        if (rows := np.flatnonzero(is_doubtful)).size:
            warnings.warn(
                f"{len(rows)} of {len(is_doubtful)} queries lie far from the examples, past "
                "their edge or in a gap, so the data do not support those predictions. "
                f"The first is in row {rows[0]}",
                ExtrapolationWarning,
                stacklevel=3,
            )


def in_units(offsets: Array, length: float) -> Array:
    """The rows over that length. One that is absurdly long is drawn in."""
    sizes = np.abs(offsets).max(axis=1, keepdims=True)
    return offsets / np.maximum(length, sizes / _FARTHEST)


def progress(steps: Sequence[Step], doing: str, unit: str) -> Iterable[Step]:
    """It is shown only in a terminal."""
    return tqdm(steps, doing, unit=unit, delay=DELAY, leave=False, disable=None)
