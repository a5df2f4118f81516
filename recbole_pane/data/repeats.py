"""What stands when a (user, item) pair has several rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbole_pane.data.times import as_nanoseconds, has_time


@dataclass(frozen=True)
class PairGroups:
    """A table's rows, grouped by pair. Pairs are in the order of their codes.

    Attributes:
        rows: Row numbers. A pair's rows are together, and the latest is last.
        starts: Where each pair's rows start in `rows`.
    """

    rows: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, users: pd.Series, items: pd.Series, times: np.ndarray | None) -> "PairGroups":
        """Group by the categoricals `users` and `items`. The later row wins a tie in `times`."""
        pairs = users.cat.codes.to_numpy().astype(np.int64) * len(items.cat.categories)
        pairs += items.cat.codes.to_numpy()
        rows = order_by(pairs, times)
        return cls(rows, np.flatnonzero(np.diff(pairs[rows], prepend=-1)))

    def latest(self, preferred: np.ndarray | None = None) -> np.ndarray:
        """Each pair's latest row among those that `preferred` marks, or else its latest of all."""
        n_rows = len(self.rows)
        ranks = np.arange(n_rows)
        if preferred is not None:
            ranks += n_rows * preferred[self.rows]
        return self.rows[np.maximum.reduceat(ranks, self.starts) % max(n_rows, 1)]

    def agrees_with(self, values: np.ndarray, standing: np.ndarray) -> np.ndarray:
        """For each of `rows`, whether `values` has there what it has at the `standing` row."""
        sizes = np.diff(self.starts, append=len(self.rows))
        return values[self.rows] == np.repeat(values[standing], sizes)

    def totals(self, amounts: np.ndarray, signs: np.ndarray, standing: np.ndarray) -> np.ndarray:
        """Each pair's sum of `amounts`, over the rows that share its `standing` row's `signs`."""
        return np.add.reduceat(amounts[self.rows] * self.agrees_with(signs, standing), self.starts)


def superseded(users: pd.Series, items: pd.Series, times: pd.Series | None) -> np.ndarray:
    """Which rows have a later one for the same pair: later in time, or else later in the file.

    Args:
        users: A categorical.
        items: A categorical.
        times: Numbers in any one unit. A gap counts as the oldest.
    """
    nanoseconds = None if times is None else as_nanoseconds(times.to_numpy())
    is_old = np.ones(len(users), dtype=bool)
    is_old[PairGroups.of(users, items, nanoseconds).latest()] = False
    return is_old


def order_by(keys: np.ndarray, times: np.ndarray | None) -> np.ndarray:
    """Row numbers, sorted by `keys` (from 0), then by `times` (int64), then by themselves."""
    if times is None or (times[1:] >= times[:-1]).all():
        return _stable_order(keys)
    by_time = _stable_order(_ticks(times))
    return by_time[_stable_order(keys[by_time])]


def _ticks(times: np.ndarray) -> np.ndarray:
    """Small numbers from 0, in the order of `times`."""
    is_known = has_time(times)
    known = times[is_known]
    tick = next(tick for tick in (10**9, 10**6, 10**3, 1) if not (known % tick).any())
    # The span of two int64 values always fits uint64.
    ticks = (times // tick - known.min() // tick).view(np.uint64) + 1
    return np.where(is_known, ticks, 0)


def _stable_order(keys: np.ndarray) -> np.ndarray:
    row_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + row_bits > 63:
        return np.argsort(keys, stable=True)
    # Sorting values is several times faster than argsort, so each key carries its row along.
    packed = keys.astype(np.int64) << row_bits
    packed |= np.arange(len(keys))
    packed.sort()
    return packed & ((1 << row_bits) - 1)
