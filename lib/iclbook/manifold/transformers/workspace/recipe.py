"""What to train and for how long. The defaults are the paper's."""

from dataclasses import dataclass

from iclbook import validation


@dataclass(frozen=True, kw_only=True)
class Shape:
    width: int = 64
    blocks: int = 4
    heads: int = 4
    tokens: int = 32
    hidden: int = 256
    distance_feature: bool = True
    self_attention: bool = True

    def __post_init__(self) -> None:
        for name in ("width", "blocks", "heads", "tokens", "hidden"):
            validation.whole(name, getattr(self, name), minimum=1)
        if self.width % self.heads:
            raise ValueError(
                f"width must be a multiple of heads = {self.heads}, got {self.width}"
            )


@dataclass(frozen=True, kw_only=True)
class Recipe:
    tasks: int
    updates: int = 0  #: 0 for one pass over the tasks; more than that repeats them
    neighbours: int = 0  #: how many of the nearest examples the model sees; 0 for all
    batch: int = 25
    learning_rate: float = 3e-4
    weight_decay: float = 1e-4
    seed: int = 0

    def __post_init__(self) -> None:
        batch = validation.whole("batch", self.batch, minimum=1)
        if validation.whole("tasks", self.tasks, minimum=batch) % batch:
            raise ValueError(
                f"tasks must be a multiple of batch = {batch}, got {self.tasks}"
            )
        for name in ("updates", "neighbours", "seed"):
            validation.whole(name, getattr(self, name), minimum=0)
        validation.positive_number("learning_rate", self.learning_rate)
        validation.non_negative_number("weight_decay", self.weight_decay)
        object.__setattr__(self, "updates", self.updates or self.tasks // batch)
