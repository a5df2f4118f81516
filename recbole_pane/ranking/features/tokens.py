"""A column's cells as lists of words or values."""

import re

import numpy as np
import pyarrow as pa
from pyarrow import compute

from recbole_pane.data.catalogue import Kind

# Thai, Lao, Tibetan, Burmese, Khmer, kana, Han and Hangul: spaces do not mark their words' ends.
_UNSPACED = (
    "[\u0e00-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+"
)
_NUMBER_BANDS = 10


def tokens_of(cells: pa.Array, kind: Kind) -> pa.Array:
    """A list of strings for each of `cells`, or null."""
    if kind == "text":
        return _words(cells)
    if kind == "category":
        return cells
    labels = _bands(cells) if kind == "number" else cells.cast(pa.string())
    return compute.split_pattern(labels, "|")


def _words(cells: pa.Array) -> pa.Array:
    text = compute.utf8_lower(compute.utf8_normalize(cells.cast(pa.large_string()), "NFKC"))
    text = compute.replace_substring_regex(text, r"[^\pL\pM\pN]+", " ")
    is_unspaced = compute.match_substring_regex(text, _UNSPACED).fill_null(False)
    paired = [re.sub(_UNSPACED, _in_pairs, cell) for cell in text.filter(is_unspaced).to_pylist()]
    text = compute.replace_with_mask(text, is_unspaced, pa.array(paired, text.type))
    return compute.ascii_split_whitespace(text)


def _in_pairs(match: re.Match[str]) -> str:
    """Each two neighbouring characters stand for a word."""
    run = match[0]
    pairs = (run[start : start + 2] for start in range(max(1, len(run) - 1)))
    return f" {' '.join(pairs)} "


def _bands(cells: pa.Array) -> pa.Array:
    """Each number's range, among some that hold equally many."""
    numbers = cells.to_numpy(False)
    is_blank = np.isnan(numbers)
    ordered = np.sort(numbers[~is_blank])
    lows = np.unique(ordered[:: max(1, len(ordered) // _NUMBER_BANDS)][:_NUMBER_BANDS])
    highs = np.append(ordered[np.searchsorted(ordered, lows[1:]) - 1], ordered[-1:])
    ranges = zip(lows, highs, strict=True)
    labels = [f"{low:g}" if low == high else f"{low:g} to {high:g}" for low, high in ranges]
    places = np.searchsorted(lows, numbers, side="right") - 1
    return pa.array(labels, pa.string()).take(pa.array(places, mask=is_blank))
