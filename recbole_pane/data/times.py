"""Times as exact int64 nanoseconds."""

import numpy as np
import pandas as pd

from recbole_pane.errors import PaneError

NO_TIME = int(np.iinfo(np.int64).min)
_SECOND = 10**9
_LATEST = 9 * 10**18  # in the year 2255, and just within int64


def has_time(numbers: np.ndarray) -> np.ndarray:
    """Which of `numbers` are not gaps. A gap is NaN among floats, and NO_TIME among integers."""
    return ~np.isnan(numbers) if numbers.dtype.kind == "f" else numbers != NO_TIME


def as_nanoseconds(numbers: np.ndarray) -> np.ndarray:
    """A column of times as int64 nanoseconds in the same order, with NO_TIME for a gap.

    Args:
        numbers: int64 or float64. The largest decides whether all are seconds, milliseconds,
            microseconds or nanoseconds. A plain counter is taken for seconds, and a column
            of numbers such as 20240131 for dates.
    """
    is_known = has_time(numbers)
    if not is_known.any():
        return np.full(len(numbers), NO_TIME)
    if not is_known.all():
        nanoseconds = np.full(len(numbers), NO_TIME)
        nanoseconds[is_known] = as_nanoseconds(numbers[is_known])
        return nanoseconds
    dates = _compact_dates(numbers)
    return _scaled(numbers) if dates is None else dates


def _compact_dates(numbers: np.ndarray) -> np.ndarray | None:
    if numbers.min() < 1900_01_01 or numbers.max() > 2200_01_01 or (numbers % 1).any():
        return None
    codes, distinct = pd.factorize(numbers.astype(np.int64))
    dates = pd.to_datetime(distinct.astype(str), format="%Y%m%d", errors="coerce")
    return None if dates.hasnans else dates.as_unit("ns").asi8[codes]


def _scaled(numbers: np.ndarray) -> np.ndarray:
    largest = max(abs(numbers.min().item()), abs(numbers.max().item()))
    if largest >= 2**63:
        raise PaneError(f"The time {largest:g} is too large. Ignore the column with --time=none.")
    unit = next((unit for unit in (_SECOND, 10**6, 10**3) if largest * unit < _LATEST), 1)
    if numbers.dtype.kind != "f":
        return numbers.astype(np.int64, copy=False) * unit
    fractions, wholes = np.modf(numbers)
    return wholes.astype(np.int64) * unit + np.rint(fractions * unit).astype(np.int64)


def as_seconds(nanoseconds: np.ndarray) -> np.ndarray:
    """`nanoseconds` as int64 seconds where all are whole, and else as float64 seconds."""
    is_known = has_time(nanoseconds)
    wholes, rests = np.divmod(nanoseconds, _SECOND)
    if rests[is_known].any():
        return np.where(is_known, wholes + rests / _SECOND, np.nan)
    return np.where(is_known, wholes, NO_TIME)
