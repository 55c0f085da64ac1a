"""Attention layers without the simplification of Eq. 95, trained by gradient descent.

Arrays start with an axis of independent models, which train side by side.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import special

from iclbook.validation import Array

#: "reduced" is Eq. 95, "full" is Eq. 91, and "softmax" is Eq. 91 with a softmax for its 1/ℓ.
Kind = Literal["reduced", "full", "softmax"]
_MOMENTUM, _MEMORY, _RATE = 0.98, 0.999, 0.03


@dataclass(frozen=True)
class Prompts:
    tokens: Array  #: model, context, coordinate, example; a token is (√d x, y)
    queries: Array
    labels: Array

    @classmethod
    def draw(
        cls,
        streams: Sequence[np.random.Generator],
        tasks: Sequence[Array],
        length: int,
        sigma: float,
    ) -> "Prompts":
        """For each model, from its own stream, a prompt for each row of its tasks."""
        n, d = tasks[0].shape
        draws = np.array([rng.standard_normal((n, d + 1, length + 1)) for rng in streams])
        x = draws[..., :d, :] / math.sqrt(d)
        draws[..., d:, :] = np.array(tasks)[..., None, :] @ x + sigma * draws[..., d:, :]
        return cls(draws[..., :-1].copy(), x[..., -1].copy(), draws[..., d, -1].copy())

    @cached_property
    def moments(self) -> Array:
        return self.tokens @ self.tokens.mT / self.tokens.shape[-1]


@dataclass
class Layer:
    """The weights that matter (Eq. 91). With value = (0, …, 0, 1), `matrix` is P."""

    kind: Kind
    matrix: Array
    value: Array

    def predict(self, prompts: Prompts) -> Array:
        return self.differentiate(prompts)[0]

    def differentiate(self, prompts: Prompts) -> tuple[Array, Array, Array]:
        """Predictions, with their derivatives in queries @ matrix and in the value."""
        d = prompts.queries.shape[-1]
        scale = np.r_[np.full(d, math.sqrt(d)), 1]  # a key is (d x, y), as in Eq. 12
        probes, value = prompts.queries @ self.matrix * scale, self.value[:, None, None]
        if self.kind == "softmax":
            shares = special.softmax(probes[..., None, :] @ prompts.tokens, axis=-1)
            values = value @ prompts.tokens
            centred = values - np.vecdot(shares, values)[..., None]
            by_probe = np.vecdot(prompts.tokens, shares * centred)
            by_value = np.vecdot(prompts.tokens, shares)
        else:
            by_probe = (value @ prompts.moments)[..., 0, :]
            by_value = (probes[..., None, :] @ prompts.moments)[..., 0, :]
        return np.vecdot(by_value, self.value[:, None]), by_probe * scale, by_value


def train(kind: Kind, prompts: Prompts, steps: int) -> Layer:
    """Full-batch descent on the squared error, from matrix = 0 and value = (0, …, 0, 1).

    It has momentum and a cosine decay. As in Adam, a step is divided by the recent size of the
    gradient, but by one number for a whole matrix, so that a linear model keeps the least norm.
    """
    models, _, d = prompts.queries.shape
    layer = Layer(
        kind, np.zeros((models, d, d + 1)), np.tile(np.eye(d + 1)[-1], (models, 1))
    )
    trained = (
        [layer.matrix] if kind == "reduced" else [layer.matrix, layer.value[:, None]]
    )
    velocities = [np.zeros_like(weights) for weights in trained]
    powers = [np.zeros((models, 1, 1)) for _ in trained]
    for step in range(steps):
        predictions, by_probe, by_value = layer.differentiate(prompts)
        misses = (predictions - prompts.labels)[..., None]
        gradients = [prompts.queries.mT @ (misses * by_probe), misses.mT @ by_value]
        rate = _RATE * (1 + math.cos(math.pi * step / steps)) / 2
        for weights, gradient, velocity, power in zip(
            trained, gradients, velocities, powers, strict=False
        ):
            velocity += (1 - _MOMENTUM) * (gradient - velocity)
            power += (1 - _MEMORY) * (np.mean(gradient**2, (1, 2), keepdims=True) - power)
            weights -= (
                rate * velocity / np.sqrt(power / (1 - _MEMORY ** (step + 1)) + 1e-24)
            )
    return layer
