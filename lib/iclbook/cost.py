"""What a computation is expected to take, so that it can be refused before it starts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    """Rough needs on one core of a recent processor."""

    seconds: float
    gigabytes: float
