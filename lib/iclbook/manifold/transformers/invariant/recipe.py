"""What to train and for how long. The defaults made the model that comes with the book."""

from dataclasses import dataclass

from iclbook import validation

TRAININGS = "invariant-1"  # their folder among the book's results


@dataclass(frozen=True, kw_only=True)
class InvariantRecipe:
    """How to train the transformer of `InContextRegressor`.

    Parameters
    ----------
    updates, batch
        The number of updates, and of new prompts in each.
    further_updates
        The length of a second stage, with smaller steps, in which three prompts in five are
        mixtures, whose parts differ in dimension and smoothness. At −1 it is 44% of `updates`.
    learning_rate, seed
        The largest step size, and the random seed.
    depth
        The number of layers.
    pooled
        If False, the model reads only the 168 nearest inputs, one by one.
    mutual
        If False, each example attends to itself alone.

    Examples
    --------
    >>> from iclbook.manifold.transformers import InvariantRecipe
    >>> InvariantRecipe(updates=100).further_updates
    44
    """

    updates: int = 25_000
    further_updates: int = -1
    batch: int = 12
    learning_rate: float = 2e-3
    seed: int = 0
    depth: int = 6
    pooled: bool = True
    mutual: bool = True

    def __post_init__(self) -> None:
        for name in ("updates", "batch", "depth"):
            validation.whole(name, getattr(self, name), minimum=1)
        if self.further_updates == -1:
            object.__setattr__(self, "further_updates", self.updates * 44 // 100)
        for name in ("further_updates", "seed"):
            validation.whole(name, getattr(self, name), minimum=0)
        validation.positive_number("learning_rate", self.learning_rate)
