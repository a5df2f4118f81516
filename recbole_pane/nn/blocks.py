"""Blocks of scores: how large they are, and the top of each row."""

import math

import torch
from torch import Tensor

# Scores held at once: what stays in cache on a CPU, what fills the chip on a GPU.
_BLOCK_SCORES = {"cpu": 2**21, "cuda": 2**24}
_FEWEST_ROWS = 64


def users_at_once(n_items: int, device: torch.device) -> int:
    return max(
        _FEWEST_ROWS, _BLOCK_SCORES["cpu" if device.type == "cpu" else "cuda"] // max(1, n_items)
    )


def slices(n_rows: int, step: int) -> list[slice]:
    """At least one, even of no rows."""
    return [slice(start, start + step) for start in range(0, max(1, n_rows), step)]


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`, several times faster on long rows.

    The best k items lie in the k groups with the highest maxima, and maxima are cheap.
    """
    n_rows, n_columns = scores.shape
    size = math.isqrt(n_columns // k)
    if size < 4 or n_rows < 8:
        return tuple(scores.topk(k))  # type: ignore[return-value]
    n_groups = n_columns // size
    grouped = n_groups * size
    maxima = scores[:, :grouped].unflatten(1, (size, n_groups)).amax(1)
    groups = maxima.topk(k, sorted=False).indices
    members = groups[:, :, None] + torch.arange(0, grouped, n_groups, device=scores.device)
    rest = torch.arange(grouped, n_columns, device=scores.device).expand(n_rows, -1)
    candidates = torch.cat([members.flatten(1), rest], dim=1)
    values, places = scores.gather(1, candidates).topk(k)
    return values, candidates.gather(1, places)
