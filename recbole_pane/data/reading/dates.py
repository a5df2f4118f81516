"""Dates in text, as exact nanoseconds since 1970."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from recbole_pane.data.reading import values
from recbole_pane.data.reading.source import Source
from recbole_pane.data.times import NO_TIME, has_time
from recbole_pane.errors import PaneError

IGNORE_TIME = "Give the layout as --date_format, or ignore the column with --time=none."
YEAR_LAST = ("%m%d%Y", "%d%m%Y")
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


def read_dates(
    source: Source, column: pa.ChunkedArray, saved_order: str | None
) -> tuple[np.ndarray, str | None]:
    """The dates in `column` of `source`, and their order of day, month and year if only one fits.

    Where several orders fit, the `saved_order` is taken, or else the user is asked.
    """
    # Arrow reads regular ISO dates many times faster than pandas.
    for zone in (None, "UTC"):
        moments = values.cast_or_none(column, pa.timestamp("ns", zone))
        if moments is not None:
            return moments.cast(pa.int64()).fill_null(NO_TIME).to_numpy(), None
    codes, days, clock = _days_and_clocks(column)
    readings = _readings(days)
    most = max(has_time(reading).sum() for reading in readings.values())
    orders = [order for order, reading in readings.items() if has_time(reading).sum() == most]
    if saved_order in orders:
        orders = [saved_order]
    best = readings[orders[0]]
    why = f"is not a date that can be read. {IGNORE_TIME}"
    source.reject(~has_time(best)[codes] & ~values.gaps(column), column, "time", why)
    for rival in orders[1:]:
        is_unclear = (readings[rival] != best)[codes]
        if is_unclear.any():
            why = (
                "may have the day or the month first. Say which, such as "
                "--date_format=%d/%m/%Y or --date_format=%m/%d/%Y."
            )
            raise PaneError(source.describe(is_unclear, column, "time", why))
    return _added(best[codes], clock), orders[0] if len(orders) == 1 else None


def with_clock(source: Source, dates: np.ndarray, column: pa.ChunkedArray) -> np.ndarray:
    """`dates`, with the times of day in `column` of `source` added. A gap there is midnight."""
    codes, days, clock = _days_and_clocks(column)
    is_bad = (days != "").to_numpy()[codes] & ~values.gaps(column)
    source.reject(is_bad, column, "time", "is not a time of day.")
    return _added(dates, clock)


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


def in_layout(column: pa.ChunkedArray, layout: str) -> np.ndarray:
    """The nanoseconds of cells that `layout` describes, or whose days it does if it has no hour."""
    if re.search("%[HIXTRc]", layout) or "%" not in layout:
        codes, cells = values.distinct(values.as_text(column))
        return _parse(cells.to_pandas().str.strip(), layout)[codes]
    codes, days, clock = _days_and_clocks(column)
    # A spreadsheet drops the first zero.
    days = days.str.zfill(8) if layout in YEAR_LAST else days
    return _added(_parse(days, layout)[codes], clock)


def order_of(layout: str) -> str | None:
    """The order of day, month and year in `layout`, such as "dmy"."""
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
        return nanoseconds_of(pd.to_datetime(cells, format=layout, errors="coerce", utc=True))
    except (ValueError, re.error) as error:
        raise PaneError(f"--date_format {layout!r} cannot be used: {error}") from error


def nanoseconds_of(moments: pd.Series) -> np.ndarray:
    """`moments` as nanoseconds, with NO_TIME for those that int64 cannot hold."""
    moments = pd.to_datetime(moments, utc=True).dt.tz_localize(None)
    fits = moments.between(pd.Timestamp("1678-01-01"), pd.Timestamp("2262-01-01"))
    return moments.where(fits).dt.as_unit("ns").to_numpy().view(np.int64)
