"""Stable sorts of many rows."""

import numpy as np

from recbole_pane.data.times import has_time


def order_by(keys: np.ndarray, times: np.ndarray | None) -> np.ndarray:
    """Row numbers, sorted by `keys` (from 0), then by `times` (int64), then by themselves."""
    if times is None or (times[1:] >= times[:-1]).all():
        return stable_sort(keys)[0]
    by_time, _ = stable_sort(_ticks(times))
    return by_time[stable_sort(keys[by_time])[0]]


def _ticks(times: np.ndarray) -> np.ndarray:
    """Small numbers from 0, in the order of `times`."""
    is_known = has_time(times)
    known = times[is_known]
    tick = next(tick for tick in (10**9, 10**6, 10**3, 1) if not (known % tick).any())
    # The span of two int64 values always fits uint64.
    ticks = (times // tick - known.min() // tick).view(np.uint64) + 1
    return np.where(is_known, ticks, 0)


def stable_sort(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row numbers in the order of `keys` (from 0), and those rows' keys."""
    row_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + row_bits > 63:
        rows = np.argsort(keys, stable=True)
        return rows, keys[rows]
    # Sorting values is several times faster than argsort, so each key carries its row along.
    packed = keys.astype(np.int64)
    packed <<= row_bits
    packed |= np.arange(len(keys))
    packed.sort()
    rows = packed & ((1 << row_bits) - 1)
    packed >>= row_bits
    return rows, packed
