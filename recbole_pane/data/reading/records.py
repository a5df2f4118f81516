"""Sources that name their own columns: JSON lines, Parquet, frames, Arrow and sparse matrices."""

import io
import json
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pandas as pd
import pyarrow as pa
from scipy import sparse

from recbole_pane.data.ids import as_id
from recbole_pane.data.reading.source import SAMPLE_ROWS, SKIP_HINT, Source, positions_as_names
from recbole_pane.errors import PaneError

# Numbers stay text, so that an id comes back as it was written.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


class JsonLines(Source):
    """One JSON object a line, in the UTF-8 `content`. The other arguments are a `Source`'s."""

    def __init__(self, label: str, content: bytes, skips_bad_rows: bool) -> None:
        super().__init__(label, skips_bad_rows)
        self._content = content
        self._bad_lines: set[int] = set()
        # Any line may be the first with a rating.
        self.names = list({name: None for _, record in self._records() for name in record})
        if self._bad_lines:
            first = f"The first is line {min(self._bad_lines)}."
            self.notes.append(f"Skipped {len(self._bad_lines):,} bad rows. {first}")

    def _records(self) -> Iterator[tuple[int, dict[str, object]]]:
        for number, line in enumerate(io.BytesIO(self._content), 1):
            record = None
            with suppress(ValueError, RecursionError):
                record = _DECODER.decode(line.decode())
            if isinstance(record, dict):
                yield number, record
            elif line.strip() and self.skips_bad_rows:
                self._bad_lines.add(number)
            elif line.strip():
                raise PaneError(
                    f"{self.label}, line {number}: expected one JSON object a line. {SKIP_HINT}"
                )

    def sample(self, position: int) -> list[str]:
        cells = (record.get(self.names[position]) for _, record in self._records())
        filled = (str(cell) for cell in cells if cell not in (None, ""))
        return list(islice(filled, SAMPLE_ROWS))

    def read(self, positions: list[int]) -> list[pa.ChunkedArray]:
        columns: dict[str, list[str | None]] = {self.names[position]: [] for position in positions}
        for number, record in self._records():
            for name, column in columns.items():
                cell = record.get(name)
                if isinstance(cell, list | dict):
                    raise PaneError(f"{self.label}, line {number}: {name} must be a plain value.")
                column.append(None if cell is None else str(cell))
        return [_text_column(self.label, column) for column in columns.values()]

    def where(self, row: int) -> str:
        number, _ = next(islice(self._records(), row, None))
        return f"{self.label}, line {number}"


class TypedTable(Source):
    """A table whose columns have types. A subclass supplies them one at a time."""

    @abstractmethod
    def _column(self, position: int) -> pa.ChunkedArray: ...

    def read(self, positions: list[int]) -> list[pa.ChunkedArray]:
        return [self._plain_column(position) for position in positions]

    def sample(self, position: int) -> list[str]:
        # A column that we cannot read is no fault until it is needed.
        with suppress(PaneError):
            cells = self._plain_column(position).drop_null()[:SAMPLE_ROWS].cast(pa.string())
            return [cell for cell in cells.to_pylist() if cell]
        return []

    def _plain_column(self, position: int) -> pa.ChunkedArray:
        """The column as numbers, truth values, moments or text, whatever its library made of it."""
        try:
            column = self._column(position)
            column.validate(full=True)
            if pa.types.is_nested(column.type):
                raise PaneError(f"{self.label}: {self.names[position]} must hold plain values.")
            if pa.types.is_dictionary(column.type):
                pieces = [_plain(chunk.dictionary).take(chunk.indices) for chunk in column.chunks]
                return pa.chunked_array(pieces or [pa.array([], pa.string())])
            return _plain(column)
        except (pa.ArrowException, OSError) as error:
            if isinstance(error, MemoryError):
                raise
            raise PaneError(
                f"{self.label}: cannot read the column {self.names[position]!r}: {error}"
            ) from error


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kept = (
        pa.types.is_integer,
        pa.types.is_floating,
        pa.types.is_boolean,
        pa.types.is_timestamp,
    )
    return column if any(is_kind(column.type) for is_kind in kept) else column.cast(pa.string())


class ArrowTable(TypedTable):
    """An Arrow `table`. The other arguments are a `Source`'s."""

    def __init__(self, label: str, table: pa.Table, skips_bad_rows: bool) -> None:
        super().__init__(label, skips_bad_rows)
        self._table = table
        self.names = table.column_names

    def _column(self, position: int) -> pa.ChunkedArray:
        return self._table.column(position)


class Parquet(TypedTable):
    """The `content` of a Parquet file. The other arguments are a `Source`'s."""

    def __init__(self, label: str, content: bytes, skips_bad_rows: bool) -> None:
        from pyarrow import parquet

        super().__init__(label, skips_bad_rows)
        try:
            self._file = parquet.ParquetFile(
                pa.py_buffer(content), pre_buffer=False, page_checksum_verification=True
            )
            self.names = self._file.schema_arrow.names
        except (pa.ArrowException, OSError, ValueError) as error:
            raise PaneError(f"{label} is a damaged Parquet file: {error}") from error

    def _column(self, position: int) -> pa.ChunkedArray:
        table = self._file.read([self.names[position]], use_threads=False)
        if not table.num_columns or table.num_rows != self._file.metadata.num_rows:
            raise PaneError(f"{self.label} is a damaged Parquet file.")
        return table.column(0)


class Frame(TypedTable):
    """A pandas `frame`, whose named index counts as columns. The rest is a `Source`'s."""

    def __init__(self, label: str, frame: pd.DataFrame, skips_bad_rows: bool) -> None:
        super().__init__(label, skips_bad_rows)
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        self._frame = frame.reset_index(levels) if levels else frame
        self.has_header = not pd.api.types.is_integer_dtype(self._frame.columns)
        self.names = [str(name) for name in self._frame.columns]
        if not self.has_header:
            self.names = positions_as_names(len(self.names))

    def _column(self, position: int) -> pa.ChunkedArray:
        column = self._frame.iloc[:, position]
        with suppress(pa.ArrowException, TypeError, OverflowError, UnicodeError):
            converted = pa.table({"column": pa.array(column, from_pandas=True)})["column"]
            if not isinstance(converted.type, pa.BaseExtensionType):
                return converted
        # Python objects of several types, or of one such as UUID.
        if any(map(pd.api.types.is_list_like, column)):
            raise PaneError(f"{self.label}: {self.names[position]} must hold plain values.")
        return _text_column(self.label, [_cell_text(cell) for cell in column])


def _cell_text(cell: object) -> str | None:
    if pd.isna(cell) is True:
        return None
    try:
        return as_id(cell)
    except PaneError:
        return str(cell)


def _text_column(label: str, cells: list[str | None]) -> pa.ChunkedArray:
    try:
        return pa.chunked_array([cells], pa.string())
    except UnicodeError as error:
        raise PaneError(f"{label} holds text that is not valid Unicode.") from error


def sparse_source(matrix: sparse.sparray | sparse.spmatrix, skips_bad_rows: bool) -> Source:
    """The entries of `matrix` that are not 0, as the columns user, item and value."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise PaneError("A sparse matrix must hold real numbers, with a row for each user.")
    entries = sparse.coo_array(matrix, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    table = pa.table({"user": entries.row, "item": entries.col, "value": entries.data})
    source = ArrowTable("the sparse matrix", table, skips_bad_rows)
    source.has_header = False  # so that the values are ratings unless the user says otherwise
    return source
