"""A column of times, read exactly: as numbers in the file's own unit, or as dates."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from recbole_pane.data.reading import values
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.looks import NUMBER, share
from recbole_pane.data.reading.saved_layout import SavedLayout
from recbole_pane.data.reading.source import Source
from recbole_pane.data.times import NO_TIME, as_nanoseconds, as_seconds, has_time
from recbole_pane.errors import PaneError

_IGNORE_TIME = "Give the layout as --date_format, or ignore the column with --time=none."
_EARLIEST_SECONDS = 3e8  # 1979
_LATEST_SECONDS = 4.2e9  # 2103
_SPREADSHEET_1970 = 25_569
_YEAR_LAST = ("%m%d%Y", "%d%m%Y")
_DAY_LAYOUTS = {
    "mdy": ("%m/%d/%Y", "%m/%d/%y"),
    "dmy": ("%d/%m/%Y", "%d/%m/%y"),
    "ymd": ("%y/%m/%d",),
}
_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d|60)(?:[.,](?P<fraction>\d{1,9})\d*)?)?\pZ?(?P<half>(?i:[ap]\.?m\.?))?"
)
_ZONE = (
    r" ?(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?"
    r"(?: \(?[\pL ]+\)?| [+-]\d+)?(?: m=\S+)?)?"
)
_MOMENT = rf"(?s)^(?P<day>.*?)(?:(?:^|,? at |[ T,:]+){_CLOCK}{_ZONE}(?P<year> \d{{4}})?)?$"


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

    def as_spreadsheet_dates(self) -> "Times":
        """The dates, if these are a spreadsheet's counts of days for the years 1954 to 2119."""
        is_known = has_time(self.numbers)
        days = np.where(is_known, self.numbers, _SPREADSHEET_1970)
        if self.are_dates or not ((days > 20_000) & (days < 80_000)).all():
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
        nanoseconds = _as_nanoseconds(column.to_pandas())
        is_bad = ~has_time(nanoseconds) & ~is_gap
        source.reject(is_bad, column, "time", "is not between the years 1678 and 2261.")
        return Times(nanoseconds, True)
    if is_gap.any():
        column = compute.if_else(is_gap, None, column)
    layout = given.date_format or saved.date_format
    if layout:
        nanoseconds = _in_layout(column, layout)
        is_bad = ~has_time(nanoseconds) & ~is_gap
        if given.date_format or not is_bad.any():
            source.reject(is_bad, column, "time", f"does not fit {layout!r}. {_IGNORE_TIME}")
            return Times(nanoseconds, True, _order_of(layout))
    numbers = _numbers(source, column, is_gap, given.decimal)
    if numbers is None:
        return _iso_dates(column) or _dates(source, column, is_gap, saved.date_order)
    _confirm_one_unit(source, column, numbers)
    return Times(numbers, False)


def with_clock(source: Source, dates: Times, column: pa.ChunkedArray) -> Times:
    """`dates`, with the times of day in `column` of `source` added. A gap there is midnight."""
    codes, days, clock = _days_and_clocks(column)
    is_bad = (days != "").to_numpy()[codes] & ~values.gaps(column)
    source.reject(is_bad, column, "time", "is not a time of day.")
    return Times(_added(dates.nanoseconds(), clock), True, dates.order)


def _numbers(
    source: Source, column: pa.ChunkedArray, is_gap: np.ndarray, decimal: str | None
) -> np.ndarray | None:
    """The times as numbers, unless most of them are none."""
    wholes = values.cast_or_none(column, pa.int64())
    if wholes is not None:
        return _with_no_time(wholes)
    if pa.types.is_string(column.type) and _are_dates(column):
        return None
    floats, _ = values.parse_numbers(column, decimal)
    is_number = np.abs(floats) < 2**63
    why = f"is not a number like the others. {_IGNORE_TIME}"
    source.reject(~is_number & ~is_gap, column, "time", why)
    if (floats[is_number] % 1).any():
        return np.where(is_number, floats, np.nan)
    # Nanoseconds have more digits than a float.
    wholes = values.cast_or_none(compute.if_else(is_number, column, None), pa.int64())
    if wholes is not None:
        return _with_no_time(wholes)
    return np.where(is_number, floats, NO_TIME).astype(np.int64)


def _with_no_time(wholes: pa.ChunkedArray) -> np.ndarray:
    return (wholes.fill_null(NO_TIME) if wholes.null_count else wholes).to_numpy()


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
        return any(has_time(_in_layout(column.drop_null(), each)).all() for each in _YEAR_LAST)
    if not pa.types.is_string(column.type):
        return False
    return share(column.filter(compute.starts_with(column, "0")), r"0[1-9]\d{4,}") == 1


def _iso_dates(column: pa.ChunkedArray) -> Times | None:
    """Arrow reads regular ISO dates many times faster than pandas."""
    for zone in (None, "UTC"):
        moments = values.cast_or_none(column, pa.timestamp("ns", zone))
        if moments is not None:
            return Times(_with_no_time(moments.cast(pa.int64())), True)
    return None


def _dates(
    source: Source, column: pa.ChunkedArray, is_gap: np.ndarray, remembered_order: str | None
) -> Times:
    """The dates, in the order of day, month and year that fits the most of them."""
    codes, days, clock = _days_and_clocks(column)
    readings = _readings(days)
    most = max(has_time(reading).sum() for reading in readings.values())
    orders = [order for order, reading in readings.items() if has_time(reading).sum() == most]
    if remembered_order in orders:
        orders = [remembered_order]
    best = readings[orders[0]]
    why = f"is not a date that can be read. {_IGNORE_TIME}"
    source.reject(~has_time(best)[codes] & ~is_gap, column, "time", why)
    for rival in orders[1:]:
        is_unclear = (readings[rival] != best)[codes]
        if is_unclear.any():
            why = (
                "may have the day or the month first. Say which, such as "
                "--date_format=%d/%m/%Y or --date_format=%m/%d/%Y."
            )
            raise PaneError(source.describe(is_unclear, column, "time", why))
    return Times(_added(best[codes], clock), True, orders[0] if len(orders) == 1 else None)


def _readings(days: pd.Series) -> dict[str, np.ndarray]:
    """`days` as nanoseconds, in each order. A year first or a month in letters reads one way."""
    has_letters = days.str.contains("[A-Za-z]{3}")
    numeric = days.str.replace(r"[^\dA-Za-z]+", "/", regex=True).str.rstrip("/")
    # pandas would fill in a missing part, and take the wrong side of Greenwich for GMT+9.
    is_whole = days.str.fullmatch(r"[^:]*\d[^:]*\D\d{2,4}|\d{4}\D[^:]*\d")
    plain = _first_of(
        _parse(numeric, "%Y/%m/%d"),
        _parse(days.where(has_letters & is_whole), "mixed"),
        _parse(days.where(days.str.match(r"\d{4}")), "ISO8601"),
    )
    return {
        order: _first_of(plain, *(_parse(numeric, layout) for layout in layouts))
        for order, layouts in _DAY_LAYOUTS.items()
    }


def _first_of(*readings: np.ndarray) -> np.ndarray:
    return np.select(list(map(has_time, readings)), readings, NO_TIME)


def _in_layout(column: pa.ChunkedArray, layout: str) -> np.ndarray:
    """The nanoseconds of cells that `layout` describes, or whose days it does if it has no hour."""
    if re.search("%[HIXTRc]", layout) or "%" not in layout:
        codes, cells = values.distinct(values.as_text(column))
        return _parse(cells.to_pandas().str.strip(), layout)[codes]
    codes, days, clock = _days_and_clocks(column)
    # A spreadsheet drops the first zero.
    days = days.str.zfill(8) if layout in _YEAR_LAST else days
    return _added(_parse(days, layout)[codes], clock)


def _order_of(layout: str) -> str | None:
    order = "".join(re.findall("%([dmyY])", layout)).lower()
    return order if order in _DAY_LAYOUTS else None


def _days_and_clocks(column: pa.ChunkedArray) -> tuple[np.ndarray, pd.Series, np.ndarray]:
    """Each cell's index among the distinct days; their text; and its nanoseconds into that day."""
    codes, cells = values.distinct(values.as_text(column))
    parts = compute.extract_regex(compute.utf8_trim_whitespace(cells), _MOMENT)

    def number(name: str) -> np.ndarray:
        return compute.ascii_lpad(parts.field(name), 1, "0").cast(pa.int64()).to_numpy()

    def starts_with(name: str, text: str) -> np.ndarray:
        return compute.starts_with(parts.field(name), text, ignore_case=True).to_numpy(False)

    hours = number("hour")
    is_afternoon = starts_with("half", "p")
    hours = np.where(is_afternoon | starts_with("half", "a"), hours % 12 + 12 * is_afternoon, hours)
    offset = 60 * number("zone_hour") + number("zone_minute")
    minutes = 60 * hours + number("minute") + np.where(starts_with("sign", "-"), offset, -offset)
    fractions = compute.ascii_rpad(parts.field("fraction"), 9, "0").cast(pa.int64()).to_numpy()
    clock = (60 * minutes + number("second")) * 10**9 + fractions
    days = compute.binary_join_element_wise(parts.field("day"), parts.field("year"), "")
    day_codes, days = values.distinct(pa.chunked_array([days]))
    return day_codes[codes], days.to_pandas(), clock[codes]


def _added(days: np.ndarray, clock: np.ndarray) -> np.ndarray:
    return np.where(has_time(days), days + clock, NO_TIME)


def _parse(cells: pd.Series, layout: str) -> np.ndarray:
    """Nanoseconds, with NO_TIME where a cell does not fit `layout`."""
    # pandas would take "now" and "today" for the present.
    cells = cells.where(cells.str.contains(r"\d"))
    try:
        return _as_nanoseconds(pd.to_datetime(cells, format=layout, errors="coerce", utc=True))
    except (ValueError, re.error) as error:
        raise PaneError(f"--date_format {layout!r} cannot be used: {error}") from error


def _as_nanoseconds(moments: pd.Series) -> np.ndarray:
    moments = pd.to_datetime(moments, utc=True).dt.tz_localize(None)
    fits = moments.between(pd.Timestamp("1678-01-01"), pd.Timestamp("2262-01-01"))
    return moments.where(fits).dt.as_unit("ns").to_numpy().view(np.int64)
