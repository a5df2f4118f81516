"""What a column might hold, judged by all of its cells."""

import re

import pyarrow as pa
from pyarrow import compute, types

from recbole_pane.data.reading.events import is_usual_event
from recbole_pane.data.reading.names import is_id_name

NUMBER = r"[-+−]?(\d+|\d*[.,]\d+|\d+\.|\d{1,3}([.,]\d{3})+[.,]\d+)([eE][-+]?\d+)?"
CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?"
_STARS = r"-?(\d|10)([.,][05]0*)?"
YES = r"(?i)1([.,]0+)?|true|yes|t|y"
NO = r"(?i)0([.,]0+)?|false|no|f|n"
_WORD = "[A-Za-z]{3,9}"
_TIME = (
    rf"(\d{{1,4}}[-/.年] ?\d\d?[-/.月] ?\d{{1,4}}|({_WORD},? )?\d\d?[ /-]{_WORD},?[ /-]\d{{2,4}}"
    rf"|({_WORD},? )?{_WORD}\.? \d\d?,? (\d{{4}}|\d\d:\d\d))([^\d.].*|\.( .*)?)?"
    r"|\d{8,19}([.,]\d+)?|\d[.,]\d+[eE]\+?(0?[89]|1\d)"
)
_IS_NUMBER = re.compile(NUMBER)
_SCORE = rf"(?i){NUMBER}|[\d.,]+ ?(/ ?\d+|%|stars?|(out )?of \d+( stars)?)|[*★☆⭐½\x{{fe0f}}]+"
_YEAR_NAME = re.compile(r"(.*[\W_])?(?i:year)|.*[a-z]Year")
_FEW_LEVELS = 10
_MOST_KINDS = 100


def is_number(cell: str) -> bool:
    """Whether one `cell` looks like a number."""
    return bool(_IS_NUMBER.fullmatch(cell))


def is_time(cell: str) -> bool:
    """Whether one `cell` looks like a date, or like a number too large to be a rating."""
    return bool(re.fullmatch(_TIME, cell))


def filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells of `column` that are not blank."""
    if types.is_string(column.type) and compute.min(compute.binary_length(column)).as_py() == 0:
        return column.filter(compute.not_equal(column, ""))
    return column.drop_null()


def matches(column: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    """Which cells of `column`, as text, are wholly `pattern`."""
    return compute.match_substring_regex(column.cast(pa.string()), f"^(?:{pattern})$")


def share(column: pa.ChunkedArray, pattern: str) -> float:
    """The share of the filled cells of `column` that are wholly `pattern`."""
    return compute.mean(matches(filled(column), pattern)).as_py() or 0.0


def are_times(column: pa.ChunkedArray) -> bool:
    """Whether most cells of `column` are dates, or numbers too large to be ratings."""
    cells = filled(column)
    if types.is_integer(cells.type) or types.is_floating(cells.type):
        return 2 * (cells.to_numpy() >= 1e7).sum() > len(cells)
    if not types.is_string(cells.type):
        return types.is_timestamp(cells.type)
    # Lengths settle it for most columns, far sooner than the pattern.
    lengths = compute.binary_length(cells).to_numpy()
    if 2 * (lengths >= len("1/2/24")).sum() <= len(cells):
        return False
    if lengths.max() < len("20240102") and compute.all(compute.ascii_is_decimal(cells)).as_py():
        return False
    return share(cells, _TIME) > 0.5


def are_flags(column: pa.ChunkedArray) -> bool:
    """Whether `column` holds only 0 and 1, or yes and no."""
    return share(pa.chunked_array([column.unique()]), f"{YES}|{NO}") == 1


def counts_rows(column: pa.ChunkedArray) -> bool:
    """Whether `column` only numbers its rows, from 0 or from 1."""
    return len(column) > 1 and any(
        all(str(cell) == str(row) for row, cell in enumerate(column, first)) for first in (0, 1)
    )


def are_usual_ratings(column: pa.ChunkedArray) -> bool:
    """Whether `column` holds only stars, or words such as like."""
    levels = filled(column).unique().cast(pa.string()).to_pylist()
    return all(re.fullmatch(_STARS, level) or is_usual_event(level) for level in levels)


def might_be_rating(name: str, column: pa.ChunkedArray) -> bool:
    """Whether the `column` called `name` might tell likes from dislikes."""
    if is_id_name(name) or _YEAR_NAME.fullmatch(name) or are_times(column):
        return False
    cells = filled(column)
    levels = cells.unique().cast(pa.string())
    if 1 < len(levels) <= _FEW_LEVELS and len(levels) < len(cells):
        return True
    if len(levels) <= _MOST_KINDS and any(map(is_usual_event, levels.to_pylist())):
        return True
    return share(pa.chunked_array([levels]), _SCORE) >= 0.25
