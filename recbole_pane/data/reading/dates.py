"""A column of times, read exactly: as numbers in the file's own unit, or as dates."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format
from pyarrow import compute

from recbole_pane.data.reading import values
from recbole_pane.data.reading.names import is_number
from recbole_pane.data.reading.source import SAMPLE_ROWS, Source
from recbole_pane.data.times import NO_TIME, as_nanoseconds, as_seconds, has_time
from recbole_pane.errors import PaneError

_IGNORE_TIME = "Give the layout as --date_format, or ignore the column with --time=none."
_EARLIEST_SECONDS = 3e8  # 1979
_LATEST_SECONDS = 4.2e9  # 2103
_YEAR_LAST = ("%m%d%Y", "%d%m%Y")


@dataclass(frozen=True)
class Times:
    """A column of times.

    Attributes:
        numbers: int64 with NO_TIME for a gap, or float64 with NaN.
        are_dates: Whether they were dates, and so are nanoseconds since 1970.
    """

    numbers: np.ndarray
    are_dates: bool

    def nanoseconds(self) -> np.ndarray:
        """The times as int64 nanoseconds."""
        return self.numbers if self.are_dates else as_nanoseconds(self.numbers)

    def plain_numbers(self) -> np.ndarray:
        """The file's own numbers, or dates as seconds, or as nanoseconds if they are that fine."""
        if not self.are_dates or (self.numbers[has_time(self.numbers)] % 1000).any():
            return self.numbers
        return as_seconds(self.numbers)


def read_times(
    source: Source,
    column: pa.ChunkedArray,
    date_format: str | None = None,
    decimal: str | None = None,
    remembered_format: str | None = None,
) -> Times:
    """The times in `column` of `source`.

    Args:
        source: The table, which names a bad row.
        column: Numbers, text or moments.
        date_format: The layout of dates that the user gave.
        decimal: The decimal mark that the user gave.
        remembered_format: A layout that is used if every cell fits it.
    """
    if pa.types.is_timestamp(column.type):
        nanoseconds = _as_nanoseconds(column.to_pandas())
        is_bad = ~has_time(nanoseconds) & ~values.gaps(column)
        source.reject(is_bad, column, "time", "is not between the years 1678 and 2261.")
        return Times(nanoseconds, True)
    is_gap = values.gaps(column)
    if is_gap.any():
        column = compute.if_else(is_gap, None, column)
    if date_format is not None:
        return Times(_dates(source, column, date_format), True)
    if remembered_format is not None:
        codes, cells = _distinct_cells(column)
        nanoseconds = _parse(cells, remembered_format)[codes]
        if (has_time(nanoseconds) | is_gap).all():
            return Times(nanoseconds, True)
    first = values.as_text(column.drop_null()[:SAMPLE_ROWS]).to_pylist()
    n_numbers = sum(is_number(cell) and cell.count(".") < 2 for cell in first)
    if 2 * n_numbers < len(first):
        return Times(_dates(source, column, None), True)
    numbers = _numbers(source, column, is_gap, decimal)
    _confirm_one_unit(source, column, numbers)
    return Times(numbers, False)


def with_clock(source: Source, dates: Times, column: pa.ChunkedArray) -> Times:
    """`dates`, with the times of day in `column` of `source` added. A gap there is midnight."""
    codes, cells = _distinct_cells(column)
    is_filled = ~values.gaps(column)
    clock = _parse("1970-01-01 " + cells, "mixed")[codes]
    source.reject(is_filled & ~has_time(clock), column, "time", "is not a time of day.")
    days = dates.nanoseconds()
    return Times(days + np.where(is_filled & has_time(clock) & has_time(days), clock, 0), True)


def _numbers(
    source: Source, column: pa.ChunkedArray, is_gap: np.ndarray, decimal: str | None
) -> np.ndarray:
    with suppress(pa.ArrowInvalid):
        return column.cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    floats = values.parse_numbers(column, decimal)
    is_number = np.abs(floats) < 2**63
    why = f"is not a number like the others. {_IGNORE_TIME}"
    source.reject(~is_number & ~is_gap, column, "time", why)
    if (floats[is_number] % 1).any():
        return np.where(is_number, floats, np.nan)
    with suppress(pa.ArrowInvalid):
        # Nanoseconds have more digits than a float.
        return (
            compute.if_else(is_number, column, None).cast(pa.int64()).fill_null(NO_TIME).to_numpy()
        )
    return np.where(is_number, floats, NO_TIME).astype(np.int64)


def _confirm_one_unit(source: Source, column: pa.ChunkedArray, numbers: np.ndarray) -> None:
    """Stop at numbers whose order is not that of their times."""
    is_known = has_time(numbers)
    known = numbers[is_known]
    if not len(known):
        return
    for unit in (1, 10**3, 10**6):
        finer = 1000 * unit * _EARLIEST_SECONDS
        if known.min() < unit * _LATEST_SECONDS and known.max() > finer:
            is_coarse = (numbers > unit * _EARLIEST_SECONDS) & (numbers < unit * _LATEST_SECONDS)
            is_between = (numbers >= unit * _LATEST_SECONDS) & (numbers <= finer)
            if is_coarse.any() and not is_between.any():
                why = (
                    f"seems to be in another unit than {known.max():.0f}. Write all times in one "
                    "unit, or ignore the column with --time=none."
                )
                raise PaneError(source.describe(is_coarse, column, "time", why))
    has_eight_digits = known.min() > 1_01_1900 and known.max() < 31_12_2100
    if (has_eight_digits and _end_in_years(known)) or _start_with_days(column):
        why = (
            "may be a date that ends in its year. Say which, such as --date_format=%m%d%Y or "
            "--date_format=%d%m%Y, or ignore the column with --time=none."
        )
        raise PaneError(source.describe(is_known, column, "time", why))


def _start_with_days(column: pa.ChunkedArray) -> bool:
    """Whether some cells are like 010224. A counter that is padded has cells with more zeros."""
    if not pa.types.is_string(column.type):
        return False
    padded = column.filter(compute.starts_with(column, "0"))
    return bool(compute.all(compute.match_substring_regex(padded, r"^0[1-9]\d{4,}$")).as_py())


def _end_in_years(numbers: np.ndarray) -> bool:
    years = numbers % 10_000
    if not ((years >= 1900) & (years <= 2100)).all():
        return False
    cells = pd.Series(np.unique(numbers).astype(np.int64)).astype("str")
    return any(has_time(_parse(cells, layout)).all() for layout in _YEAR_LAST)


def _distinct_cells(column: pa.ChunkedArray) -> tuple[np.ndarray, pd.Series]:
    codes, cells = values.distinct(values.as_text(column))
    return codes, cells.to_pandas().str.strip()


def _dates(source: Source, column: pa.ChunkedArray, date_format: str | None) -> np.ndarray:
    if date_format is None:
        for zone in (None, "UTC"):
            # Arrow reads regular ISO dates many times faster than pandas.
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                moments = column.cast(pa.timestamp("ns", zone))
                return moments.cast(pa.int64()).fill_null(NO_TIME).to_numpy()
    codes, cells = _distinct_cells(column)
    is_filled = (cells != "").to_numpy()
    layouts = [date_format] if date_format else _possible_layouts(cells[is_filled])
    readings = [_parse(cells, layout) for layout in layouts]
    most = max(has_time(reading).sum() for reading in readings)
    best, *rivals = (reading for reading in readings if has_time(reading).sum() == most)
    is_unread = ~has_time(best) & is_filled
    why = f"is not a date that can be read. {_IGNORE_TIME}"
    source.reject(is_unread[codes], column, "time", why)
    for rival in rivals:
        if (rival != best).any():
            why = (
                "may have the day or the month first. Say which, such as "
                "--date_format=%d/%m/%Y or --date_format=%m/%d/%Y."
            )
            raise PaneError(source.describe((rival != best)[codes], column, "time", why))
    return best[codes]


def _possible_layouts(cells: pd.Series) -> list[str]:
    first = next(iter(cells), "")
    if re.match(r"\d{4}\D\d\d?\D", first):
        has_hyphens = "-" in first[:5] and not first.upper().endswith("M")
        return ["ISO8601" if has_hyphens and not first.endswith("UTC") else "mixed"]
    short = re.fullmatch(r"\d\d?([/.-])\d\d?\1\d\d( \d\d?:\d\d)?(:\d\d)?( [AP]M)?", first)
    if short:
        mark, minutes, seconds, half_day = short.groups()
        clock = " %H:%M" * bool(minutes) + ":%S" * bool(seconds)
        if half_day:
            clock = clock.replace("%H", "%I") + " %p"
        orders = ("%m/%d/%y", "%d/%m/%y", "%y/%m/%d")
        return [order.replace("/", mark) + clock for order in orders]
    layouts = []
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, OverflowError):
        for cell in cells[:20]:
            layouts += [
                guess_datetime_format(cell, dayfirst=is_first) for is_first in (False, True)
            ]
    layouts = list(dict.fromkeys(filter(None, layouts)))
    # With its month in letters, a date reads one way only.
    if re.search(r"[A-Za-z]{3}.*\d", first) and len(layouts) != 1:
        return ["mixed"]
    return layouts or ["ISO8601"]


def _parse(cells: pd.Series, layout: str) -> np.ndarray:
    """Nanoseconds, with NO_TIME where a cell does not fit `layout`."""
    if layout in _YEAR_LAST:
        # A spreadsheet drops the first zero.
        cells = cells.str.zfill(8)
    # pandas would take "now" and "today" for the present, and fill in a date that is missing.
    cells = cells.where(
        cells.str.contains(r"\d\d\d\d|\d[-/. ]\w+[-/., ]" if layout == "mixed" else r"\d")
    )
    try:
        return _as_nanoseconds(pd.to_datetime(cells, format=layout, errors="coerce", utc=True))
    except (ValueError, re.error) as error:
        raise PaneError(f"--date_format {layout!r} cannot be used: {error}") from error


def _as_nanoseconds(moments: pd.Series) -> np.ndarray:
    moments = pd.to_datetime(moments, utc=True).dt.tz_localize(None)
    fits = moments.between(pd.Timestamp("1678-01-01"), pd.Timestamp("2262-01-01"))
    return moments.where(fits).dt.as_unit("ns").to_numpy().view(np.int64)
