"""A progress bar for work that turns out to be long."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from tqdm import tqdm

Step = TypeVar("Step")
DELAY = 2.0  # seconds


def progress(steps: Sequence[Step], doing: str, unit: str) -> Iterable[Step]:
    """It is shown only in a terminal."""
    return tqdm(steps, doing, unit=unit, delay=DELAY, leave=False, disable=None)
