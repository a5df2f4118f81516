"""Upper bounds on users @ items.T from 16-bit integers, which x86 multiplies twice as fast.

PyTorch has no such product, and Numba does not find the instruction by itself, so the innermost
tile is written as LLVM's vector operations.
"""

from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from torch import Tensor
from torch.nn import functional

from recbole_pane.ranking.kernels.jit import Arrays, as_arrays, compiled

# From the CPU that Numba compiles for, since its cache of compiled code goes by that.
_LANES = 16 if "+avx512bw" in cpu_target.target_context.codegen().magic_tuple()[2] else 8
# A tile's sums fill half of the vector registers.
_TILE_USERS = _LANES // 2
_TILE_VECTORS = 2
_TILE_ITEMS = _TILE_VECTORS * _LANES
_TILES_IN_CACHE = 8
# The width of the bounds is a multiple of this, so that the search can group them evenly.
LARGEST_GROUP = 64
_LARGEST_ITEM = 2**13 - 1
_LARGEST_USER = 2**15 - 1
_LARGEST_SUM = 2**30


class IntegerItems:
    """`items`, with each column scaled to the integers and laid out tile by tile."""

    def __init__(self, items: Tensor) -> None:
        self._steps = items.abs().amax(0).clamp(min=1e-30) / _LARGEST_ITEM
        padded = functional.pad(items / self._steps, (0, 0, 0, -len(items) % LARGEST_GROUP))
        self._tiles = _tiled(padded, _TILE_ITEMS)

    def factors(self, users: Tensor) -> Arrays:
        """What `upper_bounds` needs for these users."""
        scaled = users * self._steps
        sizes = scaled.abs()
        totals = sizes.sum(1)
        steps = torch.maximum(
            sizes.amax(1) / _LARGEST_USER, totals * (_LARGEST_ITEM / _LARGEST_SUM)
        )
        steps.clamp_(min=1e-30)
        # Each factor is rounded by at most a half. The rest covers float32's own rounding.
        slack = 0.51 * (totals + steps * (users.shape[1] * _LARGEST_ITEM))
        tiles = _tiled(scaled / steps[:, None], _TILE_USERS)
        padding = len(tiles) * _TILE_USERS - len(users)
        scales = functional.pad(torch.stack([steps, slack], dim=1), (0, 0, 0, padding))
        return as_arrays(tiles, self._tiles, scales)


def _tiled(rows: Tensor, tile_rows: int) -> Tensor:
    """As tiles × pairs of columns × rows × 2."""
    padded = functional.pad(rows.round().short(), (0, rows.shape[1] % 2, 0, -len(rows) % tile_rows))
    return padded.view(-1, tile_rows, padded.shape[1] // 2, 2).transpose(1, 2).contiguous()


def _emit_tile(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    users, items, scales, bounds, n_pairs, row_bytes = arguments
    int32 = ir.IntType(32)
    int64 = ir.IntType(64)
    sums_type = ir.VectorType(int32, _LANES)
    pairs_type = ir.VectorType(ir.IntType(16), 2 * _LANES)
    products_type = ir.VectorType(int32, 2 * _LANES)
    floats_type = ir.VectorType(ir.FloatType(), _LANES)
    zeros = ir.Constant(sums_type, None)

    def pointer(base: Any, offset: int, kind: Any) -> Any:
        return builder.inttoptr(builder.add(base, int64(offset)), kind.as_pointer())

    def in_every_lane(base: Any, offset: int, kind: Any) -> Any:
        value = builder.load(pointer(base, offset, kind.element), align=2)
        vector = builder.insert_element(ir.Constant(kind, None), value, int32(0))
        return builder.shuffle_vector(vector, vector, zeros)

    def alternate(vector: Any, first: int) -> Any:
        lanes = ir.Constant(sums_type, list(range(first, 2 * _LANES, 2)))
        return builder.shuffle_vector(vector, vector, lanes)

    cells = [(row, column) for row in range(_TILE_USERS) for column in range(_TILE_VECTORS)]
    sums = {cell: cgutils.alloca_once_value(builder, zeros) for cell in cells}
    with cgutils.for_range(builder, n_pairs) as loop:
        user_pairs = builder.add(users, builder.mul(loop.index, int64(4 * _TILE_USERS)))
        item_pairs = builder.add(items, builder.mul(loop.index, int64(4 * _TILE_ITEMS)))
        for row, column in cells:
            left = builder.bitcast(in_every_lane(user_pairs, 4 * row, sums_type), pairs_type)
            right = builder.load(pointer(item_pairs, 4 * _LANES * column, pairs_type), align=2)
            products = builder.mul(*(builder.sext(side, products_type) for side in (left, right)))
            added = builder.add(alternate(products, 0), alternate(products, 1))
            builder.store(builder.add(builder.load(sums[row, column]), added), sums[row, column])
    for row, column in cells:
        step, slack = (in_every_lane(scales, 8 * row + 4 * n, floats_type) for n in (0, 1))
        floats = builder.sitofp(builder.load(sums[row, column]), floats_type)
        start = builder.add(bounds, builder.mul(row_bytes, int64(row)))
        target = pointer(start, 4 * _LANES * column, floats_type)
        builder.store(builder.fadd(builder.fmul(floats, step), slack), target, align=4)


@intrinsic
def _tile(
    context: Any, users: Any, items: Any, scales: Any, bounds: Any, n_pairs: Any, row_bytes: Any
) -> Any:
    """One tile's bounds. The first four are addresses."""
    return numba.void(*[numba.int64] * 6), _emit_tile


@compiled
def _address(array: np.ndarray, row: int) -> np.int64:
    return np.int64(array.ctypes.data) + row * array.strides[0]


@compiled
def empty_bounds(factors: Arrays, most_users: int) -> np.ndarray:
    """Room for the bounds of some users. A few columns of padding follow the last item's."""
    users, items, _ = factors
    n_tiles = min(len(users), -(-most_users // _TILE_USERS))
    return np.empty((n_tiles * _TILE_USERS, len(items) * _TILE_ITEMS), np.float32)


@compiled
def upper_bounds(factors: Arrays, first: int, bounds: np.ndarray) -> None:
    """Fill `bounds`, for the users from `first`, which is a multiple of its length.

    Each is at least the product, and within a few parts in ten thousand of its largest terms.
    """
    users, items, scales = factors
    assert users.shape[2] == _TILE_USERS and items.shape[2] == _TILE_ITEMS
    for start in range(0, len(items), _TILES_IN_CACHE):
        for row in range(first, min(first + len(bounds), len(scales)), _TILE_USERS):
            for tile in range(start, min(start + _TILES_IN_CACHE, len(items))):
                _tile(  # type: ignore[call-arg]
                    _address(users, row // _TILE_USERS),
                    _address(items, tile),
                    _address(scales, row),
                    _address(bounds, row - first) + 4 * _TILE_ITEMS * tile,
                    users.shape[1],
                    bounds.strides[0],
                )
