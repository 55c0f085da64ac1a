"""The paper's recipe: AdamW, a cosine decay to zero, and gradients clipped at norm 1."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from iclbook.manifold.environment import Environment
from iclbook.manifold.transformers.workspace.batches import Sampler
from iclbook.manifold.transformers.workspace.model import WorkspaceTransformer
from iclbook.manifold.transformers.workspace.recipe import Recipe, Shape

State = dict[str, NDArray[Any]]


class Training:
    """A run in progress. An update depends only on the state and its own number."""

    def __init__(
        self, environment: Environment, shape: Shape, recipe: Recipe, device: str = "cpu"
    ) -> None:
        self.recipe, self.done = recipe, 0
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(recipe.seed)
            self.model = WorkspaceTransformer(environment.ambient, shape).to(device)
        self.sampler = Sampler(environment, recipe.neighbours, device)
        self.optimiser = torch.optim.AdamW(
            self.model.parameters(), weight_decay=recipe.weight_decay, fused=True
        )
        self.losses = torch.zeros(recipe.updates, device=device)
        # A processor's generator keeps 32 bits of its seed, so hashing the batch numbers
        # would now and then repeat a batch. Counting from a hashed start does not.
        self._first_seed = int(np.random.SeedSequence(recipe.seed).generate_state(1)[0])

    def update(self) -> None:
        recipe = self.recipe
        number = self.done % (recipe.tasks // recipe.batch)
        inputs, responses = self.sampler.draw(recipe.batch, self._first_seed + number)
        decay = (1 + math.cos(math.pi * self.done / recipe.updates)) / 2
        self.optimiser.param_groups[0]["lr"] = recipe.learning_rate * decay
        self.optimiser.zero_grad()
        loss = torch.mean((self.model(*inputs) - responses) ** 2)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0, foreach=True)
        self.optimiser.step()
        self.losses[self.done] = loss.detach()
        self.done += 1

    def state(self) -> State:
        """Plain arrays, from which `restore` continues as if nothing had happened."""
        tensors = {"losses": self.losses[: self.done]}
        for name, parameter in self.model.named_parameters():
            tensors[f"weights.{name}"] = parameter
            for key, value in self.optimiser.state[parameter].items():
                tensors[f"{key}.{name}"] = value
        return {
            name: value.detach().cpu().numpy().copy() for name, value in tensors.items()
        }

    def restore(self, state: State) -> None:
        self.done = len(state["losses"])
        self.losses[: self.done] = torch.tensor(state["losses"])
        load_weights(self.model, state)
        for name, parameter in self.model.named_parameters():
            self.optimiser.state[parameter] = {
                key: torch.tensor(state[f"{key}.{name}"], device=parameter.device)
                for key in ("step", "exp_avg", "exp_avg_sq")
                if f"{key}.{name}" in state
            }


def load_weights(model: WorkspaceTransformer, state: State) -> None:
    model.load_state_dict(
        {name: torch.tensor(state[f"weights.{name}"]) for name in model.state_dict()}
    )
