"""The one way in: whatever a user gives as a table is opened here, once."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
from scipy import sparse

from recbole_pane.data.reading import records
from recbole_pane.data.reading.delimited import delimited_source
from recbole_pane.data.reading.header import SEPARATORS, Expectation
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.names import plain, roles_of
from recbole_pane.data.reading.opening import as_utf8, is_workbook, read_bytes
from recbole_pane.data.reading.parts import files_in, joined_source, partition_cells
from recbole_pane.data.reading.saved_layout import SavedLayout, column_options
from recbole_pane.data.reading.source import Source
from recbole_pane.data.reading.workbooks import sheet_as_text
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


def open_table(table: object, layout: Layout, saved: SavedLayout, is_list: bool = False) -> Source:
    """`table` as a source, with no columns if it is an empty file. The rest is as for `Columns`."""
    expected = _expectation(layout, saved, is_list)

    def open_part(part: object) -> Source:
        if not isinstance(part, str | os.PathLike):
            return _open_held(part)
        if not Path(part).is_dir():
            return _open_file(Path(part), layout, saved, expected)
        files = files_in(Path(part))
        parts = [(open_part(file), partition_cells(file.relative_to(part))) for file in files]
        return joined_source(str(part), parts)

    if not isinstance(table, list | tuple):
        source = open_part(table)
    elif any(all(isinstance(row, kind) for row in table) for kind in (Mapping, list | tuple)):
        source = records.list_source(table)
    else:
        source = joined_source("the list of parts", [(open_part(part), {}) for part in table])
    source.skips_bad_rows = bool(layout.skip_bad_rows)
    return source


def _open_held(table: object) -> Source:
    if isinstance(table, pd.DataFrame):
        return records.frame_source("the DataFrame", table)
    if sparse.issparse(table):
        return records.sparse_source(table)
    if not is_held_table(table):
        raise PaneError(
            f"Cannot read a table from a value of type {type(table).__name__}. Give a path, a "
            "pandas, Polars or Arrow table, a SciPy sparse matrix, or a list of parts or of rows."
        )
    try:
        return records.arrow_source("the table", pa.RecordBatchReader.from_stream(table).read_all())
    except pa.ArrowInvalid as error:
        raise PaneError(f"Cannot read the table: {error}") from error


def _open_file(path: Path, layout: Layout, saved: SavedLayout, expected: Expectation) -> Source:
    label = str(path)
    skips = bool(layout.skip_bad_rows)
    content = read_bytes(path)
    if is_workbook(content):
        text, rounded = sheet_as_text(label, content, layout.sheet)
        source = delimited_source(label, text, replace(expected, separators=("\t",)), skips)
        source.rounded = rounded
        return source
    if layout.sheet is not None:
        raise PaneError(f"--sheet is given, but {label} is not a workbook.")
    if content.startswith(b"PAR1") and b"\0" in content:
        return records.parquet_source(label, content)
    if content.startswith(_OLD_WORKBOOK):
        raise PaneError(f"{label} is an old or locked workbook. Save it as xlsx or CSV.")
    text = _as_utf8(label, content, layout.encoding, saved.encoding)
    if _JSON_SUFFIXES & set(map(str.lower, path.suffixes)) or re.match(rb'[\s[]*\{\s*"', text):
        return records.json_source(label, text, skips)
    return delimited_source(label, text, expected, skips)


def _as_utf8(label: str, content: bytes, given: str | None, remembered: str | None) -> bytes:
    if remembered and not given:
        with suppress(PaneError):
            return as_utf8(label, content, "utf-8")
    return as_utf8(label, content, given or remembered or "utf-8")


def _expectation(layout: Layout, saved: SavedLayout, is_list: bool) -> Expectation:
    given = [name for name in column_options(layout).values() if name.lower() != "none"]
    others = [*given, *saved.columns.values(), *["id"] * is_list]
    names = {plain(name) for name in others if not name.isdecimal()}
    separators = tuple(mark for mark in SEPARATORS if mark != " " or not is_list)
    if layout.separator:
        separators = (_NAMED_SEPARATORS.get(layout.separator) or layout.separator,)
    return Expectation(
        lambda cell: plain(cell) in names or bool(roles_of(cell)),
        separators,
        layout.header,
        is_list,
    )
