"""A column of times, read exactly: as numbers in the file's own unit, or as dates."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import compute

from recbole_pane.data.reading import dates, values
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.looks import NUMBER, share
from recbole_pane.data.reading.saved_layout import SavedLayout
from recbole_pane.data.reading.source import Source
from recbole_pane.data.times import NO_TIME, as_nanoseconds, as_seconds, has_time
from recbole_pane.errors import PaneError

_EARLIEST_SECONDS = 3e8  # 1979
_LATEST_SECONDS = 4.2e9  # 2103
_SPREADSHEET_1970 = 25_569


@dataclass(frozen=True)
class Times:
    """A column of times.

    Attributes:
        numbers: int64 with NO_TIME for a gap, or float64 with NaN.
        are_dates: Whether they were dates, and so are nanoseconds since 1970.
        order: "dmy", "mdy" or "ymd", if only that order of day, month and year fits the dates.
    """

    numbers: np.ndarray
    are_dates: bool
    order: str | None = None

    def nanoseconds(self) -> np.ndarray:
        """The times as int64 nanoseconds."""
        return self.numbers if self.are_dates else as_nanoseconds(self.numbers)

    def as_spreadsheet_dates(self, is_named_date: bool) -> "Times":
        """The dates, if these are a spreadsheet's counts of days for the years 1954 to 2119.

        Whole numbers may be a plain counter, and are taken only if the column `is_named_date`.
        """
        if self.are_dates or not (is_named_date or self.numbers.dtype.kind == "f"):
            return self
        is_known = has_time(self.numbers)
        days = np.where(is_known, self.numbers, _SPREADSHEET_1970)
        if not ((days > 20_000) & (days < 80_000)).all():
            return self
        seconds = np.rint((days - _SPREADSHEET_1970) * 86_400).astype(np.int64)
        return Times(np.where(is_known, seconds * 10**9, NO_TIME), True)

    def plain_numbers(self) -> np.ndarray:
        """The file's own numbers, or dates as seconds, or as nanoseconds if they are that fine."""
        if not self.are_dates or (self.numbers[has_time(self.numbers)] % 1000).any():
            return self.numbers
        return as_seconds(self.numbers)


def read_times(source: Source, column: pa.ChunkedArray, given: Layout, saved: SavedLayout) -> Times:
    """The times in `column` of `source`: numbers, text or moments.

    A `given` date format must fit them, though it may leave out the time of day. A `saved` one is
    used if it fits, and the saved order of day, month and year where several fit.
    """
    is_gap = values.gaps(column)
    if pa.types.is_timestamp(column.type):
        nanoseconds = dates.nanoseconds_of(column.to_pandas())
        is_bad = ~has_time(nanoseconds) & ~is_gap
        source.reject(is_bad, column, "time", "is not between the years 1678 and 2261.")
        return Times(nanoseconds, True)
    if is_gap.any():
        column = compute.if_else(is_gap, None, column)
    layout = given.date_format or saved.date_format
    if layout:
        nanoseconds = dates.in_layout(column, layout)
        is_bad = ~has_time(nanoseconds) & ~is_gap
        if given.date_format or not is_bad.any():
            source.reject(is_bad, column, "time", f"does not fit {layout!r}. {dates.IGNORE_TIME}")
            return Times(nanoseconds, True, dates.order_of(layout))
    numbers = _numbers(source, column, is_gap, given.decimal)
    if numbers is None:
        nanoseconds, order = dates.read_dates(source, column, saved.date_order)
        return Times(nanoseconds, True, order)
    _confirm_one_unit(source, column, numbers)
    return Times(numbers, False)


def _numbers(
    source: Source, column: pa.ChunkedArray, is_gap: np.ndarray, decimal: str | None
) -> np.ndarray | None:
    """The times as numbers, unless most of them are none."""
    wholes = values.cast_or_none(column, pa.int64())
    if wholes is not None:
        return wholes.fill_null(NO_TIME).to_numpy()
    if pa.types.is_string(column.type) and _are_dates(column):
        return None
    floats, _ = values.parse_numbers(column, decimal)
    is_number = np.abs(floats) < 2**63
    why = f"is not a number like the others. {dates.IGNORE_TIME}"
    source.reject(~is_number & ~is_gap, column, "time", why)
    if (floats[is_number] % 1).any():
        return np.where(is_number, floats, np.nan)
    # Nanoseconds have more digits than a float.
    wholes = values.cast_or_none(compute.if_else(is_number, column, None), pa.int64())
    if wholes is not None:
        return wholes.fill_null(NO_TIME).to_numpy()
    return np.where(is_number, floats, NO_TIME).astype(np.int64)


def _are_dates(column: pa.ChunkedArray) -> bool:
    return values.cast_or_none(column, pa.float64()) is None and share(column, NUMBER) < 0.5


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
    if known.max() < 31_12_2100 and _end_in_years(column, known):
        why = (
            "may be a date that ends in its year. Say which, such as --date_format=%m%d%Y or "
            "--date_format=%d%m%Y, or ignore the column with --time=none."
        )
        raise PaneError(source.describe(is_known, column, "time", why))


def _end_in_years(column: pa.ChunkedArray, known: np.ndarray) -> bool:
    """Whether all are like 1022024, or some like 010224, which no padded counter is alone."""
    years = known % 10_000
    if known.min() > 1_01_1900 and ((years >= 1900) & (years <= 2100)).all():
        readings = (dates.in_layout(column.drop_null(), layout) for layout in dates.YEAR_LAST)
        return any(has_time(reading).all() for reading in readings)
    if not pa.types.is_string(column.type):
        return False
    return share(column.filter(compute.starts_with(column, "0")), r"0[1-9]\d{4,}") == 1
