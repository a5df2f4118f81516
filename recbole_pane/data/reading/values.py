"""Columns of cells as ids and numbers. A cell that is neither is named."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from recbole_pane.data.reading.looks import NO, YES, matches
from recbole_pane.data.reading.source import Source
from recbole_pane.errors import PaneError

LONGEST_ID = 1000
_FEW_CELLS = 100  # for which a short cut costs more than it saves
_MOST_DIGITS = 18  # that always fit int64
_LARGEST_NUMBER = float(np.finfo(np.float32).max)
_LARGEST_COUNT = 1e18
_PLAIN_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_OTHER_MARK = {".": ",", ",": "."}
_GAPS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N"]


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """`column` as text, which is empty for a gap."""
    text = column.cast(pa.string())
    return text.fill_null("") if text.null_count else text


def cast_or_none(column: pa.ChunkedArray, to: pa.DataType) -> pa.ChunkedArray | None:
    """`column` in the type `to`, if every cell fits it."""
    try:
        # Arrow is slow to fail, since it words a message for each cell.
        if len(column) > _FEW_CELLS:
            column[:_FEW_CELLS].cast(to)
        return column.cast(to)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def gaps(column: pa.ChunkedArray) -> np.ndarray:
    """Which cells of `column` are empty, or say so as exports do."""
    if pa.types.is_string(column.type):
        return compute.is_in(column, pa.array([None, *_GAPS])).to_numpy()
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


def ids(source: Source, column: pa.ChunkedArray, name: str) -> pa.DictionaryArray:
    """The text of each id in `column`, which is the one called `name` of `source`."""
    if id_kind(column) == "float":
        column = _whole_floats(source, column, name)
    if id_kind(column) == "text" or column.null_count:
        column = as_text(column)
    codes, names = _distinct_ids(column)
    if id_kind(column) == "text":
        is_bad = compute.match_substring_regex(names, r"^\s*$|[\r\n\x00]").to_numpy(False)
        is_bad |= compute.utf8_length(names).to_numpy() > LONGEST_ID
        if is_bad.any():
            why = f"is blank, or has a line break or over {LONGEST_ID} characters."
            source.reject(is_bad[codes], column, name, why)
    if source.rounded:
        why = "has lost digits, since a spreadsheet keeps 15. Store such ids as text."
        source.reject(np.isin(names, list(source.rounded))[codes], column, name, why)
    return pa.DictionaryArray.from_arrays(codes, names, safe=False)


def _distinct_ids(column: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    # With a million users, this halves the time that a file takes to read.
    if len(column) > _FEW_CELLS and _are_plain_integers(column):
        column = column.cast(pa.int64())
    if pa.types.is_string(column.type):
        return distinct(column)
    codes, integers = pd.factorize(column.to_numpy())
    return codes, pa.array(integers).cast(pa.string())


def _are_plain_integers(column: pa.ChunkedArray) -> bool:
    """Whether `column` is text that integers would give back exactly, as they would not 007."""
    is_text = pa.types.is_string(column.type)
    if not is_text or not compute.all(compute.ascii_is_decimal(column)).as_py():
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


def parse_numbers(
    column: pa.ChunkedArray, given: str | None = None, remembered: str | None = None
) -> tuple[np.ndarray, str | None]:
    """`column` as float64, with NaN where a cell is not a number; and its decimal mark.

    The mark is the `given` one, or the one that the cells show, or the `remembered` one. With
    none, a cell such as 1,234 is not a number.
    """
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.string())
    if not pa.types.is_string(column.type):
        return column.cast(pa.float64(), safe=False).to_numpy(), None
    floats = None if (given or remembered) == "," else cast_or_none(column, pa.float64())
    if floats is not None:
        return floats.to_numpy(), given or remembered
    codes, text = distinct(column)
    text = compute.replace_substring(bare_numbers(text), "\N{MINUS SIGN}", "-")
    shown = [mark for mark in ".," if _shows(text, mark)]
    mark = given or (shown[0] if len(shown) == 1 else None if shown else remembered)
    if mark:
        ungrouped = compute.replace_substring(text, _OTHER_MARK[mark], "")
        text = compute.if_else(matches(text, _grouped(mark)), ungrouped, text)
        text = compute.if_else(compute.match_substring(text, _OTHER_MARK[mark]), None, text)
    if mark or shown:
        text = compute.replace_substring(text, ",", ".")
    floats = compute.if_else(matches(text, _PLAIN_NUMBER), text, None).cast(pa.float64())
    return floats.to_numpy(False)[codes], mark


def bare_numbers(text: pa.Array) -> pa.Array:
    """`text` without padding, signs of currency, or the fixed spaces that group thousands."""
    bare = compute.replace_substring_regex(text, r"[\p{Sc}\x{a0}\x{202f}]", "")
    return compute.utf8_trim_whitespace(bare)


def _grouped(mark: str) -> str:
    """The pattern of a number with groups of thousands, where `mark` is the decimal one."""
    return rf"[-+]?[1-9]\d{{0,2}}(\{_OTHER_MARK[mark]}\d{{3}})+(\{mark}\d+)?"


def _shows(text: pa.Array, mark: str) -> bool:
    """Whether some cell is a number only if `mark` is the decimal one."""
    has_fraction = matches(text, rf"[-+]?[\d{_OTHER_MARK[mark]}]*\{mark}\d+([eE][-+]?\d+)?")
    is_clear = compute.and_not(has_fraction, matches(text, _grouped(_OTHER_MARK[mark])))
    return bool(compute.any(is_clear).as_py())


def reject_non_numbers(
    source: Source, column: pa.ChunkedArray, name: str, numbers: np.ndarray, mark: str | None
) -> None:
    """Reject the cells of `column`, called `name`, whose `numbers` with this `mark` are none."""
    is_bad = ~(np.abs(numbers) < _LARGEST_NUMBER)
    if is_bad.any() and mark is None:
        _ask_for_decimal(source, is_bad, column, name, ".")
    source.reject(is_bad, column, name, "is not a number.")


def _ask_for_decimal(
    source: Source, is_suspect: np.ndarray, column: pa.ChunkedArray, name: str, mark: str
) -> None:
    is_ambiguous = is_suspect & matches(as_text(column), _grouped(mark)).to_numpy()
    if is_ambiguous.any():
        why = "reads in two ways. Say which mark is the decimal one, as --decimal=, or --decimal=."
        raise PaneError(source.describe(is_ambiguous, column, name, why))


def counts(
    source: Source, column: pa.ChunkedArray, given: str | None, remembered: str | None
) -> tuple[np.ndarray, str | None]:
    """The amounts in `column` of `source`, with 1 for a gap. The rest is as for `parse_numbers`."""
    amounts, mark = parse_numbers(column, given, remembered)
    amounts = np.where(gaps(column), 1.0, amounts)
    reject_non_numbers(source, column, "count", amounts, mark)
    source.reject(np.abs(amounts) > _LARGEST_COUNT, column, "count", "is too large.")
    has_fraction = np.floor(amounts) < amounts
    # Unlike a rating, an amount written 1.234 may well be over a thousand.
    is_unclear = mark is None and pa.types.is_string(column.type) and has_fraction.any()
    if is_unclear and not _shows(column.unique(), "."):
        _ask_for_decimal(source, has_fraction, column, "count", ",")
    return amounts, mark


def flags(column: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Which cells of `column` say 1 or yes, and which are filled but say neither that nor no."""
    codes, cells = distinct(as_text(column))
    is_set = matches(cells, YES).to_numpy(False)[codes]
    return is_set, ~is_set & ~matches(cells, NO).to_numpy(False)[codes] & ~gaps(column)
