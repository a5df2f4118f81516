"""Small layers that are quicker on a CPU than PyTorch's general ones."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    """Ordinary dropout."""
    if not training or rate == 0 or x.is_cuda:
        return functional.dropout(x, rate, training)
    return x * _dropout_factors(_draws(x.shape, rate, x.device), rate, x.dtype)


def dropout_of_rows(x: Tensor, rate: float, rows: Tensor, n_rows: int) -> Tensor:
    """These `rows` of the dropout of a table of `n_rows`, where `x` is those rows alone."""
    if rate == 0:
        return x
    draws = _draws(torch.Size([n_rows, x.shape[1]]), rate, x.device).index_select(0, rows)
    return x * _dropout_factors(draws, rate, x.dtype)


def _draws(shape: torch.Size, rate: float, device: torch.device) -> Tensor:
    """A CPU draws random numbers one by one, so a draw serves several cells."""
    piece = torch.int8 if (rate * 2**8).is_integer() else torch.int16
    words = torch.empty(-(-shape.numel() * piece.itemsize // 8), dtype=torch.int64, device=device)
    return words.random_(-(2**63), None).view(piece)[: shape.numel()].view(shape)


def _dropout_factors(draws: Tensor, rate: float, dtype: torch.dtype) -> Tensor:
    n_values = 2 ** (8 * draws.itemsize)
    kept = draws.ge_(min(round(rate * n_values), n_values - 1) - n_values // 2)
    return kept.to(dtype).mul_(1 / (1 - rate))


def unit(x: Tensor) -> Tensor:
    """Each row scaled to length 1."""
    return _Unit.apply(x) if x.requires_grad else x / _lengths(x)


def _lengths(x: Tensor) -> Tensor:
    return torch.linalg.vector_norm(x, dim=1, keepdim=True).clamp_(min=1e-12)


class _Unit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        length = _lengths(x)
        direction = x / length
        ctx.save_for_backward(direction, length)
        return direction

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        direction, length = ctx.saved_tensors
        along = (gradient * direction).sum(1, keepdim=True)
        return torch.addcmul(gradient, direction, along, value=-1).div_(length)
