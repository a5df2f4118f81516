"""Sources that name their own columns: JSON lines, Parquet and DataFrames."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from recbole_pane.data.reading.source import Source, opened, opened_as_text
from recbole_pane.errors import PaneError

# Numbers stay text, so that an id comes back as it was written.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


class JsonLines(Source):
    def __init__(self, path: Path, encoding: str) -> None:
        super().__init__(str(path))
        self._path, self._encoding = path, encoding
        self.names = list(
            dict.fromkeys(name for _, record in islice(self._records(), 100) for name in record)
        )
        if not self.names:
            raise PaneError(f"{path} is empty.")

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        with opened_as_text(self._path, self._encoding) as file:
            for number, line in enumerate(file, 1):
                if line.isspace():
                    continue
                try:
                    record = _DECODER.decode(line.removeprefix("\ufeff"))
                except (ValueError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    raise PaneError(
                        f"{self.label}, line {number}: expected one JSON object a line."
                    )
                yield number, record

    def read(self, positions: list[int]) -> list[pa.ChunkedArray]:
        columns: dict[str, list[str | None]] = {self.names[position]: [] for position in positions}
        for number, record in self._records():
            for name, column in columns.items():
                if isinstance(value := record.get(name), list | dict):
                    raise PaneError(f"{self.label}, line {number}: {name} must be a plain value.")
                column.append(str(value) if isinstance(value, bool) else value)
        return [pa.chunked_array([column], pa.string()) for column in columns.values()]

    def where(self, row: int) -> str:
        return f"{self.label}, line {next(islice(self._records(), row, None))[0]}"


class Parquet(Source):
    def __init__(self, path: Path) -> None:
        from pyarrow import parquet

        super().__init__(str(path))
        try:
            with opened(path) as file:
                self._file = parquet.ParquetFile(pa.py_buffer(file.read()))
        except pa.ArrowException as error:
            raise PaneError(f"{path} is a damaged Parquet file: {error}") from error
        self.names = self._file.schema_arrow.names

    def read(self, positions: list[int]) -> list[pa.ChunkedArray]:
        return self._file.read([self.names[position] for position in positions]).columns


class Frame(Source):
    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__("the DataFrame")
        self._frame, self.has_header = frame, not pd.api.types.is_integer_dtype(frame.columns)
        self.names = [str(name) for name in frame.columns]

    def read(self, positions: list[int]) -> list[pa.ChunkedArray]:
        columns = (self._frame.iloc[:, position] for position in positions)
        plain = (
            column.astype("string") if column.dtype == object else column for column in columns
        )
        return [pa.table({"column": column})["column"] for column in plain]
