"""A trained model on an environment's numbered prompts: what it says, and where it looks."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from iclbook.manifold.environment import Environment, Split
from iclbook.manifold.prompts import Prompt
from iclbook.manifold.transformers.workspace.batches import Inputs
from iclbook.manifold.transformers.workspace.model import Block, WorkspaceTransformer

_EXAMPLES_AT_ONCE = 50_000


def examine(
    model: WorkspaceTransformer,
    environment: Environment,
    split: Split,
    prompts: int,
    neighbours: int,
    *,
    probe: bool = False,
) -> dict[str, NDArray[Any]]:
    """Each prompt's prediction, target and component; with `probe`, also `_where_it_looks`."""
    device = model.workspace.device.type
    step = max(_EXAMPLES_AT_ONCE // (neighbours or environment.n), 1)

    def draw(number: int) -> Prompt:
        if neighbours:
            return environment.nearest(split, number, neighbours)
        return environment.prompt(split, number)

    def chunk(first: int) -> dict[str, NDArray[Any]]:
        drawn = [draw(number) for number in range(first, min(first + step, prompts))]
        inputs = Inputs.stack(drawn, bool(neighbours), device)
        with torch.no_grad():
            found = {"predictions": model(*inputs)}
        found |= _where_it_looks(model, inputs) if probe else {}
        return {name: value.cpu().numpy() for name, value in found.items()} | {
            "targets": np.array([p.target for p in drawn], np.float32),
            "components": np.array([p.component for p in drawn]),
        }

    model.eval()
    # A GPU would otherwise wait for one core to draw the prompts.
    with ThreadPoolExecutor(12 if device == "cuda" else 1) as pool:
        chunks = list(pool.map(chunk, range(0, prompts, step)))
    return {name: np.concatenate([c[name] for c in chunks]) for name in chunks[0]}


def _where_it_looks(model: WorkspaceTransformer, inputs: Inputs) -> dict[str, Tensor]:
    """Mean distances from the query, in units of SIZE, under two kinds of weights.

    `attention_radius` is for each block and head, averaged over the tokens. `influence_radius`
    weighs each example by the square of the prediction's derivative in its response.
    """
    distances = (inputs.x - inputs.query[:, None]).norm(dim=-1)
    y = inputs.y.clone().requires_grad_()
    (slopes,) = torch.autograd.grad(model(*inputs._replace(y=y)).sum(), y)
    shares = torch.nn.functional.normalize(slopes**2, p=1, eps=1e-30)
    radii = []
    with torch.no_grad():
        context, workspace = model.context(*inputs), model.start(inputs.query)
        for block in model.blocks:
            assert isinstance(block, Block)
            weights = block.read.weights(workspace, context).mean(dim=1)
            radii.append((weights @ distances[..., None])[..., 0])
            workspace = block(workspace, context, None)
    return {
        "attention_radius": torch.stack(radii, dim=1),
        "influence_radius": torch.sum(shares * distances, dim=1),
    }
