"""Sources that name their own columns: JSON, Parquet, frames, Arrow and sparse matrices."""

import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from numbers import Integral
from typing import Any, TypeAlias
from uuid import UUID

import pandas as pd
import pyarrow as pa
from pyarrow import types
from scipy import sparse

from recbole_pane.data.ids import as_id
from recbole_pane.data.reading.source import SHAPE_HINT, Source, positions_as_names
from recbole_pane.errors import PaneError

# Numbers stay text, so that an id comes back as it was written.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_MOST_KEYS = 1000
_UUIDS = (pa.uuid(), pa.binary(16))
_KEPT = (types.is_integer, types.is_floating, types.is_boolean, types.is_timestamp, types.is_nested)

ColumnValues: TypeAlias = pd.Series | list[object]


def json_source(label: str, content: bytes, skips_bad_rows: bool) -> Source:
    """The objects in the UTF-8 `content`: one a line, or all in one array."""
    is_array = bool(re.match(rb"\s*\[", content))
    unit = "object" if is_array else "line"
    columns: dict[str, list[object]] = {}
    places: list[int] = []
    bad_places = []
    for place, record in enumerate(_array(label, content) if is_array else _lines(content), 1):
        if isinstance(record, dict):
            if not record.keys() <= columns.keys():
                columns |= {name: [None] * len(places) for name in record if name not in columns}
            if len(columns) > _MOST_KEYS:
                raise PaneError(f"{label} has over {_MOST_KEYS:,} keys. {SHAPE_HINT}")
            for name, column in columns.items():
                column.append(record.get(name))
            places.append(place)
        elif record != "":
            bad_places.append(place)
    names = list(columns)
    source = Source(
        label,
        names,
        lambda position: _from_python(columns[names[position]]),
        lambda row: f"{label}, {unit} {places[row]}",
    )
    source.skips_bad_rows = skips_bad_rows
    if bad_places:
        source.skip(len(bad_places), f"{label}, {unit} {bad_places[0]}: expected a JSON object.")
    return source


def _array(label: str, content: bytes) -> list[object]:
    try:
        return _DECODER.decode(content.decode())
    except (ValueError, RecursionError) as error:
        raise PaneError(f"{label} is not one JSON array, or an object a line: {error}") from error


def _lines(content: bytes) -> Iterator[object]:
    """The value on each line, or else its text."""
    for line in io.BytesIO(content):
        try:
            yield _DECODER.decode(line.decode())
        except (ValueError, RecursionError):
            yield line.decode().strip()


def arrow_source(label: str, table: pa.Table) -> Source:
    """The Arrow `table` that is called `label`."""
    return Source(label, table.column_names, lambda position: _plain(table.column(position)))


def parquet_source(label: str, content: bytes) -> Source:
    """The `content` of the Parquet file that is called `label`."""
    from pyarrow import parquet

    try:
        # As nanoseconds, a time such as the year 9999 would wrap round.
        file = parquet.ParquetFile(
            pa.py_buffer(content),
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
        )
        counted = _counted_indexes(file.schema_arrow)
        names = [*file.schema_arrow.names, *counted]
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise PaneError(f"{label} is a damaged Parquet file: {error}") from error

    def fetch(position: int) -> pa.ChunkedArray:
        name = names[position]
        n_rows = file.metadata.num_rows
        if name in counted and len(counted[name]) == n_rows:
            return pa.chunked_array([counted[name]], pa.int64())
        table = file.read([name], use_threads=False)
        if not table.num_columns or table.num_rows != n_rows:
            raise PaneError(f"{label} is a damaged Parquet file.")
        return _plain(table.column(0))

    return Source(label, names, fetch)


def _counted_indexes(schema: pa.Schema) -> dict[str, range]:
    """pandas stores an index of evenly spaced ids as its ends, and not as a column."""
    return {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", [])
        if isinstance(index, dict) and index["name"] not in (None, *schema.names)
    }


def frame_source(label: str, frame: pd.DataFrame) -> Source:
    """The pandas `frame` that is called `label`. A named index counts as columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    return _keyed_source(label, frame.columns.tolist(), lambda position: frame.iloc[:, position])


def list_source(rows: Sequence[Any]) -> Source:
    """`rows` that are all mappings, or all sequences of cells."""
    records = [row if isinstance(row, Mapping) else dict(enumerate(row)) for row in rows]
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    return _keyed_source("the list", keys, lambda place: [row.get(keys[place]) for row in records])


def _keyed_source(label: str, keys: list[object], cells: Callable[[int], ColumnValues]) -> Source:
    """Columns whose `keys` are all numbers have no names."""
    has_header = not all(isinstance(key, Integral) for key in keys)
    names = list(map(str, keys)) if has_header else positions_as_names(len(keys))
    source = Source(label, names, lambda position: _from_python(cells(position)))
    source.has_header = has_header
    return source


def sparse_source(matrix: sparse.sparray | sparse.spmatrix) -> Source:
    """The entries of `matrix` that are not 0, as the columns user, item and value."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise PaneError("A sparse matrix must hold real numbers, with a row for each user.")
    entries = sparse.coo_array(matrix, copy=True)
    entries.eliminate_zeros()
    table = pa.table({"user": entries.row, "item": entries.col, "value": entries.data})
    source = arrow_source("the sparse matrix", table)
    source.has_header = False  # so that the values are ratings unless the user says otherwise
    return source


def _from_python(cells: ColumnValues) -> pa.ChunkedArray:
    with suppress(pa.ArrowException, TypeError, OverflowError):
        array = pa.array(cells, from_pandas=True)
        return _plain(array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array]))
    if any(map(pd.api.types.is_list_like, cells)):
        raise pa.ArrowInvalid("it mixes lists with other values.")
    return pa.chunked_array([[_cell_text(cell) for cell in cells]], pa.string())


def _cell_text(cell: object) -> str | None:
    if pd.isna(cell) is True:
        return None
    try:
        return as_id(cell)
    except PaneError:
        return str(cell)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """`column` in one of the types that a `Source` gives, whatever its library made of it."""
    column.validate(full=True)
    if types.is_dictionary(column.type):
        pieces = [_plain(chunk.dictionary).take(chunk.indices) for chunk in column.chunks]
        return pa.chunked_array(pieces or [pa.array([], pa.string())])
    if column.type in _UUIDS:
        cells = column.cast(pa.binary(16)).to_pylist()
        return pa.chunked_array([[cell and str(UUID(bytes=cell)) for cell in cells]], pa.string())
    if types.is_decimal(column.type):
        # A database's NUMERIC writes the id 7 as 7.000000000.
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.decimal256(76, 0))
            column = column.cast(pa.int64())
    return column if any(is_kind(column.type) for is_kind in _KEPT) else column.cast(pa.string())
