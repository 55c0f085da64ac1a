"""Where an eigenvalue or a singular value can no longer be told from zero."""

import numpy as np

from iclbook.validation import Array


def rounding_level(values: Array, size: int | None = None) -> float:
    """The rule of numpy's matrix_rank. `size` is the longer side, if the matrix is not square."""
    return float((size or len(values)) * np.finfo(float).eps * values.max())
