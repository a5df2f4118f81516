"""Columns of cells as ids, ratings and times. A cell that is none of these is named."""

import re
import warnings
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format
from pyarrow import compute

from recbole_pane.data.reading.source import Source
from recbole_pane.errors import PaneError

LONGEST_ID = 1000
_WORDS_OF = {
    1.0: "like liked love up thumbsup upvote positive good yes true 👍",
    0.0: "neutral meh",
    -1.0: "dislike disliked hate down thumbsdown downvote negative bad no false 👎",
}
WORDS = {word: value for value, words in _WORDS_OF.items() for word in words.split()}
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_IGNORE_TIME = "Give the layout as --date_format, or ignore the column with --time=none."


def word_value(cell: str) -> float | None:
    return WORDS.get(re.sub(r"[\s_-]", "", cell.lower()))


def _refuse(
    source: Source, is_bad: np.ndarray, column: pa.ChunkedArray, name: str, reason: str
) -> NoReturn:
    row = int(is_bad.argmax())
    cell = column[row].as_py()
    fault = "is missing" if cell in (None, "") else f"{str(cell)[:60]!r} {reason}"
    others = f" ({is_bad.sum() - 1:,} more rows have such a fault.)" if is_bad.sum() > 1 else ""
    raise PaneError(f"{source.where(row)}: the {name} {fault.rstrip('.')}.{others}")


def as_text(source: Source, column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    try:
        if pa.types.is_floating(column.type):
            # pandas turns whole numbers into floats at the first gap.
            is_whole = compute.all(compute.equal(compute.floor(column), column)).as_py()
            column = column.cast(pa.int64()) if is_whole else column
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException as error:
        raise PaneError(
            f"{source.label}: the {name} column cannot be read as text ({error})."
        ) from error


def _distinct(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    encoded = column.dictionary_encode().combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def ids(source: Source, column: pa.ChunkedArray, name: str) -> pd.Categorical:
    column = as_text(source, column, name)
    codes, names = _distinct(column)
    is_bad = compute.match_substring_regex(names, r"^$|[\r\n\x00]").to_numpy(zero_copy_only=False)
    is_bad |= compute.utf8_length(names).to_numpy() > LONGEST_ID
    if is_bad.any():
        _refuse(
            source,
            is_bad[codes],
            column,
            name,
            f"has a line break, or over {LONGEST_ID} characters",
        )
    return pd.Categorical.from_codes(
        codes, pd.Index(names.to_pandas(), dtype="str"), validate=False
    )


def _numbers(column: pa.ChunkedArray, decimal: str | None) -> np.ndarray:
    """NaN where a cell is not a number. A comma is a decimal one unless it may mark thousands."""
    if decimal is None or pa.types.is_floating(column.type):
        try:
            return column.cast(pa.float64(), safe=False).to_numpy()
        except pa.ArrowException:
            column = column.cast(pa.string())
    text = compute.utf8_trim_whitespace(column.cast(pa.string()))
    text = compute.replace_substring(text, "\N{MINUS SIGN}", "-")
    if decimal is None:
        with_comma = text.filter(compute.match_substring(text, ","))
        may_be_thousands = compute.match_substring_regex(
            with_comma, r"^-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
        )
        if not compute.all(may_be_thousands, min_count=0).as_py():
            text = compute.replace_substring(text, ",", ".")
    else:
        mark = "." if decimal == "," else ","
        is_grouped = compute.match_substring_regex(
            text, rf"^-?\d{{1,3}}(\{mark}\d{{3}})+(\{decimal}\d+)?$"
        )
        text = compute.if_else(is_grouped, compute.replace_substring(text, mark, ""), text)
        text = compute.if_else(compute.match_substring(text, mark), None, text)
        text = compute.replace_substring(text, decimal, ".")
    is_number = compute.match_substring_regex(text, _NUMBER)
    return compute.if_else(is_number, text, None).cast(pa.float64()).to_numpy()


def numbers(
    source: Source, column: pa.ChunkedArray, name: str, decimal: str | None = None
) -> np.ndarray:
    values = _numbers(column, decimal)
    if (is_bad := ~(np.abs(values) < np.finfo(np.float32).max)).any():
        has_comma = "," in str(column[int(is_bad.argmax())])
        hint = (
            ". Say which mark is the decimal one, as --decimal=, or --decimal=."
            if has_comma
            else ""
        )
        _refuse(source, is_bad, column, name, "is not a number" + hint)
    return values


def ratings(
    source: Source, column: pa.ChunkedArray, decimal: str | None
) -> tuple[np.ndarray, bool]:
    """The ratings, and whether they were words: then a like is 1 and a dislike is −1."""
    if not len(column) or word_value(str(column[0].as_py())) is None:
        return numbers(source, column, "rating", decimal), False
    codes, words = _distinct(as_text(source, column, "rating"))
    values = np.array([word_value(word) for word in words.to_pylist()], dtype=float)[codes]
    if np.isnan(values).any():
        _refuse(
            source,
            np.isnan(values),
            column,
            "rating",
            "is not a word such as like, neutral or dislike",
        )
    return values, True


def times(
    source: Source, column: pa.ChunkedArray, date_format: str | None, decimal: str | None
) -> np.ndarray:
    """Numbers as they are, dates as seconds since 1970, and NaN for an empty cell."""
    if pa.types.is_temporal(column.type):
        return _seconds(column.to_pandas(), None)
    if date_format is None:
        values = _numbers(column, decimal)
        unread = as_text(source, column.filter(np.isnan(values)), "time")
        if compute.all(compute.equal(unread, ""), min_count=0).as_py():
            return values
        if 2 * len(unread) < len(values):
            is_filled = compute.not_equal(as_text(source, column, "time"), "").to_numpy()
            _refuse(
                source,
                np.isnan(values) & is_filled,
                column,
                "time",
                "is not a number like the others",
            )
    codes, distinct = _distinct(as_text(source, column, "time"))
    cells = distinct.to_pandas()
    is_filled = (cells != "").to_numpy()
    readings = [
        _seconds(cells, layout)
        for layout in ([date_format] if date_format else _layouts(cells[is_filled]))
    ]
    faults = [np.isnan(reading) & is_filled for reading in readings]
    whole = [reading for reading, is_bad in zip(readings, faults, strict=True) if not is_bad.any()]
    if not whole:
        _refuse(
            source,
            min(faults, key=np.sum)[codes],
            column,
            "time",
            f"is not a date that can be read. {_IGNORE_TIME}",
        )
    if (differs := (whole[0] != whole[-1]) & is_filled).any():
        hint = "Say which, such as --date_format=%d/%m/%Y or --date_format=%m/%d/%Y"
        _refuse(
            source, differs[codes], column, "time", f"may have the day or the month first. {hint}"
        )
    return whole[0][codes]


def _layouts(cells: pd.Series) -> list[str]:
    first = next(iter(cells), "")
    if re.match(r"\d{4}\D\d\d?\D", first):
        return ["ISO8601"] if "-" in first[:5] else [guess_datetime_format(first) or "ISO8601"]
    if short := re.fullmatch(r"\d\d?([/.-])\d\d?\1\d\d( \d\d?:\d\d)?(:\d\d)?", first):
        mark, clock = short[1], " %H:%M" * bool(short[2]) + ":%S" * bool(short[3])
        return [
            f"{order}{clock}".replace("/", mark) for order in ("%m/%d/%y", "%d/%m/%y", "%y/%m/%d")
        ]
    with warnings.catch_warnings(action="ignore"):
        guesses = (
            guess_datetime_format(cell, dayfirst=day_first)
            for cell in cells[:20]
            for day_first in (False, True)
        )
        layouts = list(dict.fromkeys(filter(None, guesses)))
    # With its month in letters, a date reads one way only.
    return (
        ["mixed"]
        if re.search("[A-Za-z]{3}.*\\d", first) and len(layouts) != 1
        else layouts or ["ISO8601"]
    )


def _seconds(cells: pd.Series, layout: str | None) -> np.ndarray:
    try:
        moments = pd.to_datetime(cells, format=layout, errors="coerce", utc=True)
    except ValueError as error:
        raise PaneError(f"The date format {layout!r} cannot be used: {error}") from error
    return (moments - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy()
