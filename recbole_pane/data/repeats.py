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
        rows, sorted_pairs = _sort(pairs, times)
        is_start = np.ones(len(rows), dtype=bool)
        np.not_equal(sorted_pairs[1:], sorted_pairs[:-1], out=is_start[1:])
        return cls(rows, np.flatnonzero(is_start))

    def latest(self) -> np.ndarray:
        """Each pair's latest row."""
        return self.rows[np.roll(self.starts, -1) - 1]

    def disagree(self, ratings: np.ndarray) -> bool:
        """Whether the rows of some pair have different `ratings`."""
        grouped = ratings[self.rows]
        lowest = np.minimum.reduceat(grouped, self.starts)
        return bool((lowest != np.maximum.reduceat(grouped, self.starts)).any())

    def add_up(
        self, ratings: np.ndarray, amounts: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's standing row in a log, and the total amount of the rows that agree with it.

        Args:
            ratings: 1 for a like, −1 for a dislike and 0 for a view. The latest like or dislike
                stands, and only where there is none, the latest view.
            amounts: What each row weighs. By default, 1.
        """
        signs = ratings.astype(np.int8)[self.rows]
        ends = np.append(self.starts[1:], len(signs))
        verdicts = np.arange(len(signs), dtype=np.min_scalar_type(len(signs)))
        verdicts *= signs != 0
        latest_verdict = np.maximum.accumulate(verdicts, out=verdicts)[ends - 1]
        has_verdict = (latest_verdict >= self.starts) & (signs[latest_verdict] != 0)
        standing = np.where(has_verdict, latest_verdict, ends - 1)
        agrees = signs == np.repeat(signs[standing], ends - self.starts)
        counted = agrees if amounts is None else amounts[self.rows] * agrees
        return self.rows[standing], np.add.reduceat(counted, self.starts, dtype=np.float64)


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
    rows, _ = _sort(keys, times)
    return rows


def _sort(keys: np.ndarray, times: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The rows as `order_by` gives them, and their keys."""
    if times is None or (times[1:] >= times[:-1]).all():
        return _stable_sort(keys)
    by_time, _ = _stable_sort(_ticks(times))
    order, sorted_keys = _stable_sort(keys[by_time])
    return by_time[order], sorted_keys


def _ticks(times: np.ndarray) -> np.ndarray:
    """Small numbers from 0, in the order of `times`."""
    is_known = has_time(times)
    known = times[is_known]
    tick = next(tick for tick in (10**9, 10**6, 10**3, 1) if not (known % tick).any())
    # The span of two int64 values always fits uint64.
    ticks = (times // tick - known.min() // tick).view(np.uint64) + 1
    return np.where(is_known, ticks, 0)


def _stable_sort(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
