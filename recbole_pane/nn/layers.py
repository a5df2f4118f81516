"""Small layers that are quicker on a CPU than PyTorch's general ones."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """Ordinary dropout. A CPU draws random numbers one by one, so a draw serves several cells."""
    if not training or rate == 0 or x.is_cuda:
        return functional.dropout(x, rate, training)
    bits, piece = (8, torch.int8) if (rate * 2**8).is_integer() else (16, torch.int16)
    words = torch.empty(-(-x.numel() * bits // 64), dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(piece)[: x.numel()].view(x.shape)
    kept = (draws >= min(round(rate * 2**bits), 2**bits - 1) - 2 ** (bits - 1)).view(torch.uint8)
    return x * kept.to(x.dtype).mul_(1 / (1 - rate))


def unit(x: Tensor) -> Tensor:
    """Each row scaled to length 1."""
    return _Unit.apply(x)


class _Unit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        length = torch.linalg.vector_norm(x, dim=1, keepdim=True).clamp_(min=1e-12)
        direction = x / length
        ctx.save_for_backward(direction, length)
        return direction

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        direction, length = ctx.saved_tensors
        along = (gradient * direction).sum(1, keepdim=True)
        return torch.addcmul(gradient, direction, along, value=-1).div_(length)
