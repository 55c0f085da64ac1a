"""A training as a piece of a heavy run, with PyTorch's settings and checkpoints."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from iclbook.manifold.transformers.workspace.pretrained import NEEDS_TORCH
from iclbook.runs.pieces import Arrays

if TYPE_CHECKING:
    from iclbook.manifold.transformers.descent import Descent

TORCH = {"torch": NEEDS_TORCH}  #: the `extras` of an experiment that trains
CHECKPOINT_SECONDS = 30.0
#: Waves of frequency up to 2²⁴ are rounded differently by another processor.
ROUNDING = 5e-3


@contextmanager
def torch_settings(device: str = "cpu") -> Iterator[None]:
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise ValueError("device is 'cuda', but PyTorch sees no GPU")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # sharp attention breeds them, and they are very slow
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def finish(
    training: "Descent", resume: Arrays | None, keep: Callable[[Arrays], None]
) -> Arrays:
    """Trains to the end. The result is the losses, and the weights in half precision."""
    if resume:
        training.restore(resume)
    tqdm.set_lock(threading.RLock())  # its own would outlive a worker that is killed
    kept_at, steps = time.monotonic(), range(training.done, len(training.losses))
    for _ in tqdm(
        steps, initial=steps.start, total=steps.stop, unit="update", disable=None
    ):
        training.update()
        if time.monotonic() - kept_at > CHECKPOINT_SECONDS or training.done == steps.stop:
            keep(training.state())
            kept_at = time.monotonic()
    state = training.state()
    return {"losses": state["losses"]} | {
        k: v.astype(np.float16) for k, v in state.items() if k.startswith("weights.")
    }


def first_losses(training: "Descent", kept: Arrays) -> tuple[Arrays, Arrays]:
    """A spot check: the first four updates, as made now and as stored."""
    for _ in range(4):
        training.update()
    return {"losses": training.state()["losses"]}, {"losses": kept["losses"][:4]}
