"""Sparse-dense products for CUDA.

A rating graph has a few very long rows, so each program takes one bounded segment of a row.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

SEGMENT = 128
TILE = 32


def segments(offsets: Tensor, n_entries: int) -> Tensor:
    """Row, start and end of each segment, shape (n, 3).

    n is an upper bound that needs no look at the data, so a CUDA graph can record this.
    The spare segments are empty.
    """
    offsets = offsets.long()
    n_rows = len(offsets) - 1
    counts = (offsets.diff() + SEGMENT - 1) // SEGMENT
    ends = counts.cumsum(0)
    index = torch.arange(min(n_entries, n_rows + n_entries // SEGMENT), device=offsets.device)
    rows = torch.searchsorted(ends, index, right=True).clamp_(max=n_rows - 1)
    starts = offsets[rows] + (index - (ends - counts)[rows]) * SEGMENT
    return torch.stack([rows, starts, torch.minimum(starts + SEGMENT, offsets[rows + 1])], dim=1)


@triton.jit
def _add_product(  # type: ignore[no-untyped-def]
    spans, columns, values, dense, out, width: tl.constexpr, lanes: tl.constexpr, tile: tl.constexpr
):
    span = spans + 3 * tl.program_id(0).to(tl.int64)
    row = tl.load(span)
    start = tl.load(span + 1)
    end = tl.load(span + 2)
    lane = tl.program_id(1) * lanes + tl.arange(0, lanes)
    total = tl.zeros((tile, lanes), dtype=tl.float32)
    for first in range(start, end, tile):
        entry = first + tl.arange(0, tile)
        column = tl.load(columns + entry, mask=entry < end, other=0).to(tl.int64)
        value = tl.load(values + entry, mask=entry < end, other=0.0)
        wanted = (value != 0)[:, None] & (lane < width)[None, :]
        picked = tl.load(dense + column[:, None] * width + lane[None, :], mask=wanted, other=0.0)
        total += value[:, None] * picked
    if start < end:
        tl.atomic_add(out + row * width + lane, tl.sum(total, 0), mask=lane < width, sem="relaxed")


@triton.jit
def _dots(  # type: ignore[no-untyped-def]
    spans, columns, left, right, out, width: tl.constexpr, lanes: tl.constexpr, tile: tl.constexpr
):
    span = spans + 3 * tl.program_id(0).to(tl.int64)
    row = tl.load(span)
    start = tl.load(span + 1)
    end = tl.load(span + 2)
    lane = tl.arange(0, lanes)
    own = tl.load(left + row * width + lane, mask=lane < width, other=0.0)
    for first in range(start, end, tile):
        entry = first + tl.arange(0, tile)
        column = tl.load(columns + entry, mask=entry < end, other=0).to(tl.int64)
        wanted = (entry < end)[:, None] & (lane < width)[None, :]
        picked = tl.load(right + column[:, None] * width + lane[None, :], mask=wanted, other=0.0)
        tl.store(out + entry, tl.sum(picked * own[None, :], 1), mask=entry < end)


def add_product(out: Tensor, spans: Tensor, columns: Tensor, values: Tensor, dense: Tensor) -> None:
    """out += matrix @ dense, for the matrix with these `segments`, `columns` and `values`."""
    width = dense.shape[1]
    lanes = min(64, triton.next_power_of_2(width))
    grid = (len(spans), triton.cdiv(width, lanes))
    with torch.cuda.device(out.device):
        _add_product[grid](spans, columns, values, dense, out, width, lanes, TILE, num_warps=1)


def dots(spans: Tensor, columns: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """left[row] · right[column] for each entry of the pattern with these `segments`."""
    width = left.shape[1]
    lanes = triton.next_power_of_2(width)
    out = left.new_empty(len(columns))
    tile = max(2, min(TILE, 2048 // lanes))
    with torch.cuda.device(out.device):
        _dots[(len(spans),)](spans, columns, left, right, out, width, lanes, tile, num_warps=1)
    return out
