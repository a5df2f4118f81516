"""RecBole's `.inter` files."""

from dataclasses import dataclass
from logging import getLogger
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from recbole_pane.data.reading import values
from recbole_pane.data.reading.delimited import delimited_source
from recbole_pane.data.reading.header import SEPARATORS, Expectation
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.looks import might_be_rating
from recbole_pane.data.reading.opening import as_utf8, read_bytes
from recbole_pane.data.reading.saved_layout import SavedLayout
from recbole_pane.data.reading.source import SKIP_HINT, Source
from recbole_pane.data.reading.time_columns import read_times
from recbole_pane.data.times import has_time
from recbole_pane.errors import PaneError
from recbole_pane.output.files import PathLike, atomic_file
from recbole_pane.system.endings import refusal_without_memory

WEIGHT_FIELD = "weight"
_IMPORT_HINT = "`recbole-pane import` with --skip_bad_rows writes the file without such rows."


@dataclass(frozen=True)
class AtomicFields:
    """How to read an `.inter` file.

    Args:
        user: The name of the user field.
        item: The name of the item field.
        rating: The name of the rating field.
        time: The name of the time field.
        separator: The likeliest separator.
        encoding: The encoding, if it is not UTF-8.
        listed: The other token and float fields to load, or "*" for all.
    """

    user: str = "user_id"
    item: str = "item_id"
    rating: str | None = "rating"
    time: str | None = "timestamp"
    separator: str = "\t"
    encoding: str | None = None
    listed: list[str] | Literal["*"] = "*"


@refusal_without_memory()
def read_interactions(
    path: Path, fields: AtomicFields, required: list[str], *, asks_about_rating: bool = False
) -> pd.DataFrame:
    """The file's required and listed fields, and its rating, time and weight if it has them.

    Tokens are categoricals. Times are the file's own numbers, and dates are seconds: int64 if all
    are whole, and else float64 with NaN for a gap. Whole times that float64 would round stay
    int64, with NO_TIME for a gap.

    Args:
        path: An `.inter` file.
        fields: How to read it.
        required: The fields that it must have.
        asks_about_rating: Whether, with no rating field, a float field that might be one is an
            error.
    """
    content = as_utf8(str(path), read_bytes(path), fields.encoding or "utf-8")
    separators = tuple(dict.fromkeys([fields.separator or "\t", *SEPARATORS]))
    try:
        source = delimited_source(str(path), content, Expectation(_is_typed, separators))
        positions = _locate(source, fields, required)
        if asks_about_rating and fields.rating not in positions:
            _confirm_no_rating(source, fields)
        table = {name: _parse(source, place, name, fields) for name, place in positions.items()}
    except PaneError as error:
        raise PaneError(error.for_command_line.replace(SKIP_HINT, _IMPORT_HINT)) from None
    for note in source.notes:
        getLogger(__name__).info("%s: %s", path, note)
    return pd.DataFrame(table, copy=False)


def _name_and_type(cell: str) -> tuple[str, str]:
    name, _, kind = cell.lower().partition(":")
    return name.strip(), kind.strip()


def _is_typed(cell: str) -> bool:
    return _name_and_type(cell)[1] in ("token", "float")


def _locate(source: Source, fields: AtomicFields, required: list[str]) -> dict[str, int]:
    """The position of each field to load, under the name by which it was asked for."""
    header = {p: _name_and_type(cell) for p, cell in enumerate(source.names) if _is_typed(cell)}
    if not source.has_header or not header:
        raise PaneError(
            f"{source.label} has no header such as 'user_id:token item_id:token rating:float'. "
            "`recbole-pane import` turns a plain file into a data set."
        )
    names = [name for name, _ in header.values()]
    for field in required:
        if field.lower() not in names:
            raise PaneError(
                f"{source.label} has no {field!r} column; its columns are "
                f"{', '.join(source.names)}. USER_ID_FIELD, ITEM_ID_FIELD and RATING_FIELD name "
                "the ones to use."
            )
    wanted = [*required, fields.user, fields.item, fields.time, fields.rating]
    if (WEIGHT_FIELD, "float") in header.values():
        wanted.append(WEIGHT_FIELD)
    wanted += names if fields.listed == "*" else fields.listed
    spellings = {field.lower(): field for field in reversed(wanted) if field}
    for name in spellings:
        if names.count(name) > 1:
            raise PaneError(f"{source.label} has {names.count(name)} columns named {name!r}.")
    return {spellings[name]: p for p, (name, _) in header.items() if name in spellings}


def _confirm_no_rating(source: Source, fields: AtomicFields) -> None:
    known = {str(field).lower() for field in (fields.user, fields.item, fields.time, WEIGHT_FIELD)}
    for position, cell in enumerate(source.names):
        name, kind = _name_and_type(cell)
        is_candidate = kind in ("float", "") and name not in known
        if is_candidate and might_be_rating(name, source.column(position)):
            raise PaneError(
                f"{source.label} has no {fields.rating!r} column, but {cell!r} might hold ratings. "
                f"If so, give --RATING_FIELD={name}. If every row is a like, pass the file through "
                "`recbole-pane import` with --rating=none."
            )


def _parse(
    source: Source, position: int, field: str, fields: AtomicFields
) -> np.ndarray | pd.Categorical:
    column = source.column(position)
    if field == fields.time:
        return _times(source, column)
    is_token = _name_and_type(source.names[position])[1] == "token" and field != fields.rating
    if is_token or field in (fields.user, fields.item):
        return values.ids(source, column, field).to_pandas().array
    numbers, mark = values.parse_numbers(column)
    values.reject_non_numbers(source, column, field, numbers, mark)
    return numbers


def _times(source: Source, column: pa.ChunkedArray) -> np.ndarray:
    numbers = read_times(source, column, Layout(), SavedLayout()).plain_numbers()
    is_known = has_time(numbers)
    if is_known.all() or np.abs(numbers[is_known]).max(initial=0) > 2**53:
        return numbers
    return np.where(is_known, numbers, np.nan)


def write_interactions(path: PathLike, frame: pd.DataFrame) -> None:
    """Write `frame` to `path`: its categoricals as tokens, and its other columns as floats."""
    tokens = frame.select_dtypes("category")
    header = "\t".join(f"{name}:{'token' if name in tokens else 'float'}" for name in frame)
    columns = {name: frame[name] if name in tokens else _numbers(frame[name]) for name in frame}
    # Arrow quotes all tokens or none.
    needs_quotes = any(tokens[name].cat.categories.str.contains('["\t]').any() for name in tokens)
    quoting = "needed" if needs_quotes else "none"
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style=quoting)
    with atomic_file(path) as file:
        file.write(f"{header}\n".encode())
        csv.write_csv(pa.table(columns), file, options)


def _numbers(column: pd.Series) -> pa.Array:
    """Integers if they can be, since Arrow writes a large float with an exponent."""
    numbers = column.to_numpy()
    cells = pa.array(numbers, mask=~has_time(numbers))
    return values.cast_or_none(cells, pa.int64()) or cells
