"""Muon: a step along the momentum with its singular values pushed towards 1.

torch.optim.Muon takes one matrix at a time, in bfloat16. With it a whole update of our models
takes 1.1 to 1.5 times as long on a processor that has bfloat16, and up to 2.9 times without.
"""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
#: An odd quintic, with the coefficients that torch.optim.Muon documents. Five rounds of it
#: carry every singular value that is not tiny to about 1.
_QUINTIC, _ROUNDS = (3.4445, -4.775, 2.0315), 5


class Muon(torch.optim.Optimizer):
    """Steps are scaled to the size of AdamW's, so that one learning rate serves both."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        by_shape = sorted(matrices, key=lambda matrix: matrix.shape)
        super().__init__(by_shape, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for shape, alike in groupby(group["params"], key=lambda matrix: matrix.shape):
            matrices = list(alike)
            steps = _nearly_orthogonal(
                torch.stack([self._lookahead(m) for m in matrices])
            )
            for matrix, step in zip(matrices, steps, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(step, alpha=0.2 * max(shape) ** 0.5 * group["lr"])

    def _lookahead(self, matrix: Tensor) -> Tensor:
        assert matrix.grad is not None
        average = self.state[matrix].setdefault("exp_avg", torch.zeros_like(matrix))
        return matrix.grad.lerp(average.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)


def _nearly_orthogonal(stack: Tensor) -> Tensor:
    if stack.shape[1] > stack.shape[2]:
        return _nearly_orthogonal(stack.mT).mT
    a, b, c = _QUINTIC
    stack = stack / torch.linalg.matrix_norm(stack, keepdim=True).clamp_min(1e-12)
    for _ in range(_ROUNDS):
        gram = stack @ stack.mT
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        stack = torch.baddbmm(stack, factor, stack, beta=a)
    return stack
