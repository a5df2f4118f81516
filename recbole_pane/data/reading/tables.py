"""The one way in: whatever a user gives as a table is opened here, once."""

import io
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
from scipy import sparse

from recbole_pane.data.reading.delimited import Delimited
from recbole_pane.data.reading.header import SEPARATORS, Expectation
from recbole_pane.data.reading.layout import ROLES, Layout
from recbole_pane.data.reading.names import plain, roles_of
from recbole_pane.data.reading.opening import as_utf8, is_workbook, read_bytes
from recbole_pane.data.reading.parts import Parts, files_in, partition_cells
from recbole_pane.data.reading.records import ArrowTable, Frame, JsonLines, Parquet, sparse_source
from recbole_pane.data.reading.source import Source
from recbole_pane.errors import PaneError

_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


def is_path(given: object) -> bool:
    """Whether `given` names a file or a folder."""
    return isinstance(given, str | os.PathLike)


def is_held_table(given: object) -> bool:
    """Whether `given` is a table in memory, and not a single column."""
    if sparse.issparse(given):
        return True
    is_column = isinstance(given, pa.ChunkedArray) or len(getattr(given, "shape", (0, 0))) == 1
    return hasattr(given, "__arrow_c_stream__") and not is_column


def input_paths(table: object) -> list[Path]:
    """The files that reading `table` would open, so that none of them is written over."""
    parts = table if isinstance(table, list | tuple) else [table]
    paths = [Path(part) for part in parts if isinstance(part, str | os.PathLike)]
    return [file for path in paths for file in (files_in(path) if path.is_dir() else [path])]


@dataclass(frozen=True)
class Opener:
    """Opens tables.

    Attributes:
        layout: What the user said.
        other_names: Names that a column may have, beside the usual ones and those in `layout`.
        other_encoding: The encoding of text that is not UTF-8, if `layout` names none.
        is_list: Whether a single column is usual.
    """

    layout: Layout
    other_names: tuple[str, ...] = ()
    other_encoding: str | None = None
    is_list: bool = False

    def open(self, table: object) -> Source:
        """`table` as a source, which has no columns if it is an empty file."""
        if not isinstance(table, list | tuple):
            return self._open_one(table)
        if all(isinstance(row, Mapping) for row in table):
            return self._open_rows([dict(row) for row in table])
        if all(isinstance(row, list | tuple) for row in table):
            return self._open_rows(list(table))
        return Parts("the list of parts", [(self._open_one(part), {}) for part in table])

    def _open_rows(self, rows: list) -> Source:
        return Frame("the list", pd.DataFrame(rows, dtype=object), self.layout.skip_bad_rows)

    def _open_one(self, table: object) -> Source:
        skips = self.layout.skip_bad_rows
        if isinstance(table, str | os.PathLike):
            path = Path(table)
            return self._open_folder(path) if path.is_dir() else self._open_file(path)
        if isinstance(table, pd.DataFrame):
            return Frame("the DataFrame", table, skips)
        if sparse.issparse(table):
            return sparse_source(table, skips)
        if is_held_table(table):
            try:
                return ArrowTable(
                    "the table", pa.RecordBatchReader.from_stream(table).read_all(), skips
                )
            except pa.ArrowInvalid as error:
                raise PaneError(f"Cannot read the table: {error}") from error
        raise PaneError(
            f"Cannot read a table from a value of type {type(table).__name__}. Give a path, a "
            "pandas, Polars or Arrow table, a SciPy sparse matrix, or a list of parts or of rows."
        )

    def _open_folder(self, folder: Path) -> Source:
        parts = [
            (self._open_file(path), partition_cells(path.relative_to(folder)))
            for path in files_in(folder)
        ]
        return Parts(str(folder), parts)

    def _open_file(self, path: Path) -> Source:
        label = str(path)
        skips = self.layout.skip_bad_rows
        content = read_bytes(path)
        if is_workbook(content):
            text = _sheet_as_text(label, content, self.layout.sheet)
            return Delimited(label, text, replace(self._expectation(), separators=("\t",)), skips)
        if self.layout.sheet is not None:
            raise PaneError(f"--sheet is given, but {label} is not a workbook.")
        if content.startswith(b"PAR1") and b"\0" in content:
            return Parquet(label, content, skips)
        if content.startswith(_OLD_WORKBOOK):
            raise PaneError(f"{label} is an old or locked workbook. Save it as xlsx or CSV.")
        text = self._as_utf8(label, content)
        if _JSON_SUFFIXES & set(map(str.lower, path.suffixes)) or re.match(rb'\s*\{\s*"', text):
            return JsonLines(label, text, skips)
        return Delimited(label, text, self._expectation(), skips)

    def _as_utf8(self, label: str, content: bytes) -> bytes:
        if self.other_encoding and not self.layout.encoding:
            with suppress(PaneError):
                return as_utf8(label, content, "utf-8")
        return as_utf8(label, content, self.layout.encoding or self.other_encoding or "utf-8")

    def _expectation(self) -> Expectation:
        given = [getattr(self.layout, role) for role in ROLES if not self.layout.leaves_out(role)]
        names = {
            plain(name)
            for name in (*given, *self.other_names)
            if isinstance(name, str) and not name.isdecimal()
        }
        separators = tuple(mark for mark in SEPARATORS if mark != " " or not self.is_list)
        if self.layout.separator:
            separators = (_NAMED_SEPARATORS.get(self.layout.separator, self.layout.separator),)
        return Expectation(
            lambda cell: plain(cell) in names or bool(roles_of(cell)),
            separators,
            self.layout.header,
            self.is_list,
        )


def _sheet_as_text(label: str, content: bytes, sheet: str | int | None) -> bytes:
    """A sheet with tabs between its cells, since people lay it out as freely as a text file."""
    try:
        sheets = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except MemoryError:
        raise
    except Exception as error:  # openpyxl lets the errors of its zip and XML parsers through
        raise PaneError(f"Cannot read the workbook {label}: {error}") from error
    by_position = dict(zip(map(str, range(1, len(sheets) + 1)), sheets.values(), strict=True))
    filled = [cells for cells in sheets.values() if not cells.empty]
    if sheet is None and len(filled) == 1:
        cells = filled[0]
    else:
        cells = (by_position | sheets).get(str(sheet))
    if cells is None:
        listed = ", ".join(map(repr, sheets))
        raise PaneError(f"{label} has the sheets {listed}. Name one that is filled, as --sheet.")
    cells = cells.loc[:, (cells != "").any()]
    return cells.to_csv(sep="\t", header=False, index=False, lineterminator="\n").encode()
