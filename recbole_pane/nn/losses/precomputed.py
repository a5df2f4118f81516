"""Joins a loss whose gradient was worked out by hand to autograd."""

from typing import Any

import torch
from torch import Tensor


def with_gradients(value: Tensor, *inputs_and_gradients: tuple[Tensor, Tensor]) -> Tensor:
    """The scalar `value`, with the given gradient with respect to each given input."""
    inputs, gradients = zip(*inputs_and_gradients, strict=True)
    return _Precomputed.apply(value, gradients, *inputs)


class _Precomputed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: tuple[Tensor, ...], *_: Tensor) -> Tensor:
        ctx.gradients = gradients
        return value.clone()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(gradient * scale for gradient in ctx.gradients)
