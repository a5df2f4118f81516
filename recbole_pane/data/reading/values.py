"""Columns of cells as ids and numbers. A cell that is neither is named."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from recbole_pane.data.reading.events import word_value
from recbole_pane.data.reading.source import Source
from recbole_pane.errors import PaneError

LONGEST_ID = 1000
_MOST_DIGITS = 18  # that always fit int64
_LARGEST_NUMBER = float(np.finfo(np.float32).max)
_LARGEST_COUNT = 1e18
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_GROUPED = r"^-?[1-9]\d{0,2}([.,]\d{3})+$"
_GAPS = ["", "NA", "N/A", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N"]


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """`column` as text, which is empty for a gap."""
    text = column.cast(pa.string())
    return text.fill_null("") if text.null_count else text


def gaps(column: pa.ChunkedArray) -> np.ndarray:
    """Which cells of `column` are empty, or say so as exports do."""
    if pa.types.is_string(column.type):
        is_short = compute.less_equal(compute.binary_length(column), max(map(len, _GAPS)))
        if column.null_count or compute.any(is_short).as_py():
            return compute.is_in(column.fill_null(""), pa.array(_GAPS)).to_numpy()
    return column.is_null(nan_is_null=True).to_numpy()


def distinct(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each cell's index among the distinct values of `column`, and those values."""
    encoded = column.dictionary_encode(null_encoding="encode").combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def id_kind(column: pa.ChunkedArray) -> str:
    """The type in which the ids of `column` come back: "text", "int" or "float"."""
    if pa.types.is_integer(column.type):
        return "int"
    return "float" if pa.types.is_floating(column.type) else "text"


def ids(source: Source, column: pa.ChunkedArray, name: str) -> pd.Categorical:
    """The text of each id in `column`, which is the one called `name` of `source`."""
    if id_kind(column) == "float":
        column = _whole_floats(source, column, name)
    if id_kind(column) == "text" or column.null_count:
        column = as_text(column)
    codes, names = _distinct_ids(column)
    is_bad = compute.match_substring_regex(names, r"^\s*$|[\r\n\x00]").to_numpy(False)
    is_bad |= compute.utf8_length(names).to_numpy() > LONGEST_ID
    if is_bad.any():
        why = f"is blank, or has a line break or over {LONGEST_ID} characters."
        source.reject(is_bad[codes], column, name, why)
    categories = pd.Index(names.to_pandas(), dtype="str")
    return pd.Categorical.from_codes(codes, categories, validate=False)


def _distinct_ids(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    # Integers are told apart several times faster than text.
    if _are_plain_integers(column):
        column = column.cast(pa.int64())
    if pa.types.is_string(column.type):
        return distinct(column)
    codes, integers = pd.factorize(column.to_numpy())
    return codes, pa.array(integers).cast(pa.string())


def _are_plain_integers(column: pa.ChunkedArray) -> bool:
    """Whether `column` is text that integers would give back exactly, as they would not 007."""
    if not pa.types.is_string(column.type):
        return False
    for cells in (column[:1], column):
        if not compute.all(compute.ascii_is_decimal(cells)).as_py():
            return False
    lengths = compute.binary_length(column)
    is_padded = compute.and_(compute.starts_with(column, "0"), compute.greater(lengths, 1))
    return compute.max(lengths).as_py() <= _MOST_DIGITS and not compute.any(is_padded).as_py()


def _whole_floats(source: Source, column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """Floats as integers, since pandas turns whole numbers into floats at the first gap."""
    floats = column.to_numpy()
    largest_exact = 2.0 ** (np.finfo(floats.dtype).nmant + 1)
    is_whole = (np.floor(floats) == floats) & (np.abs(floats) <= largest_exact)
    source.reject(~is_whole, column, name, "is not an exact whole number. Give such ids as text.")
    return pa.chunked_array([np.where(is_whole, floats, 0).astype(np.int64)])


def decimal_mark(column: pa.ChunkedArray, given: str | None, remembered: str | None) -> str | None:
    """The `given` mark, or the `remembered` one if the numbers of `column` read both ways."""
    if given or not remembered or not pa.types.is_string(column.type):
        return given
    marked = column.filter(compute.match_substring_regex(column, "[.,]"))
    is_ambiguous = compute.all(compute.match_substring_regex(marked, _GROUPED)).as_py()
    return remembered if is_ambiguous else None


def parse_numbers(column: pa.ChunkedArray, decimal: str | None) -> np.ndarray:
    """`column` as float64, with NaN where a cell is not a number.

    Without a `decimal` mark, a comma is a decimal one unless it may separate thousands.
    """
    if decimal is None or not pa.types.is_string(column.type):
        try:
            return column.cast(pa.float64(), safe=False).to_numpy()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            column = column.cast(pa.string())
    codes, text = distinct(column)
    text = compute.utf8_trim_whitespace(text)
    text = compute.replace_substring(text, "\N{MINUS SIGN}", "-")
    text = _with_guessed_point(text) if decimal is None else _with_point(text, decimal)
    is_number = compute.match_substring_regex(text, _NUMBER)
    return compute.if_else(is_number, text, None).cast(pa.float64()).to_numpy(False)[codes]


def _with_guessed_point(text: pa.Array) -> pa.Array:
    with_comma = text.filter(compute.match_substring(text, ","))
    may_be_thousands = compute.match_substring_regex(
        with_comma, r"^-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
    )
    if compute.all(may_be_thousands, min_count=0).as_py():
        return text
    return compute.replace_substring(text, ",", ".")


def _with_point(text: pa.Array, decimal: str) -> pa.Array:
    mark = "." if decimal == "," else ","
    is_grouped = compute.match_substring_regex(
        text, rf"^-?\d{{1,3}}(\{mark}\d{{3}})+(\{decimal}\d+)?$"
    )
    text = compute.if_else(is_grouped, compute.replace_substring(text, mark, ""), text)
    text = compute.if_else(compute.match_substring(text, mark), None, text)
    return compute.replace_substring(text, decimal, ".")


def numbers(
    source: Source, column: pa.ChunkedArray, name: str, decimal: str | None = None
) -> np.ndarray:
    """The numbers in `column`, the one called `name` of `source`, with the `decimal` mark."""
    values = parse_numbers(column, decimal)
    _reject_non_numbers(source, ~(np.abs(values) < _LARGEST_NUMBER), column, name, decimal)
    return values


def _reject_non_numbers(
    source: Source, is_bad: np.ndarray, column: pa.ChunkedArray, name: str, decimal: str | None
) -> None:
    if is_bad.any() and decimal is None:
        is_grouped = compute.match_substring_regex(as_text(column), r"^-?[\d.]+,\d[\d.,]*$")
        _ask_for_decimal(source, is_bad & is_grouped.to_numpy(), column, name)
    source.reject(is_bad, column, name, "is not a number.")


def _ask_for_decimal(
    source: Source, is_ambiguous: np.ndarray, column: pa.ChunkedArray, name: str
) -> None:
    if is_ambiguous.any():
        why = "reads in two ways. Say which mark is the decimal one, as --decimal=, or --decimal=."
        raise PaneError(source.describe(is_ambiguous, column, name, why))


def counts(source: Source, column: pa.ChunkedArray, decimal: str | None) -> np.ndarray:
    """The amounts in `column` of `source`, with the `decimal` mark. A gap counts as 1."""
    amounts = np.where(gaps(column), 1.0, parse_numbers(column, decimal))
    _reject_non_numbers(source, ~(np.abs(amounts) < _LARGEST_COUNT), column, "count", decimal)
    has_fraction = np.floor(amounts) < amounts
    if decimal is None and pa.types.is_string(column.type) and has_fraction.any():
        # Unlike a rating, an amount written 1.234 may well be over a thousand.
        is_grouped = compute.match_substring_regex(as_text(column), _GROUPED).to_numpy()
        if is_grouped[has_fraction].all():
            _ask_for_decimal(source, is_grouped, column, "count")
    return amounts


def ratings(
    source: Source, column: pa.ChunkedArray, decimal: str | None
) -> tuple[np.ndarray, bool]:
    """The ratings in `column` of `source`, and whether they were words: 1 for like, −1 for dislike.

    Numbers are read with the `decimal` mark.
    """
    first = [word_value(cell) for cell in as_text(column[:100]).to_pylist() if cell]
    if 2 * first.count(None) > len(first) or not first:
        return numbers(source, column, "rating", decimal), False
    codes, words = distinct(as_text(column))
    values = np.array([word_value(word) for word in words.to_pylist()], dtype=float)[codes]
    why = "is not a word such as like, neutral or dislike. Other words need --events."
    source.reject(np.isnan(values), column, "rating", why)
    return values, True
