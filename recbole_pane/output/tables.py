"""Writes tables as they come, so that memory stays bounded."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from logging import getLogger
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa

from recbole_pane.errors import PaneError
from recbole_pane.output.files import (
    PathLike,
    atomic_file,
    existing_head,
    is_stream,
    refuse_to_replace,
)
from recbole_pane.output.text import for_spreadsheet, for_terminal

FORMATS = ("table", "csv", "tsv", "jsonl", "parquet")
_SEPARATORS = {"csv": ",", "tsv": "\t"}
_TELLING_COLUMNS = 4  # later ones come and go with the options


def format_of(path: PathLike) -> str:
    kind = Path(path).suffix[1:].lower()
    if not kind and is_stream(path):
        return "csv"
    kind = {"json": "jsonl", "ndjson": "jsonl", "txt": "table"}.get(kind, kind)
    if kind not in FORMATS:
        raise PaneError(
            f"Cannot tell the format of {path}. End it in .csv, .jsonl or .parquet, or give "
            "--format."
        )
    return kind


def save_tables(
    tables: Iterable[pd.DataFrame], path: PathLike, kind: str, raw: bool = False
) -> None:
    """An existing file is replaced only if it begins with the same columns."""
    tables = iter(tables)
    first = next(tables)
    if head := existing_head(path):
        columns = _columns_in(path, head, kind)
        if columns[:_TELLING_COLUMNS] != list(first)[:_TELLING_COLUMNS]:
            refuse_to_replace(path)
    with atomic_file(path) as file:
        write_tables(chain([first], tables), file, kind, raw)


def _columns_in(path: PathLike, head: bytes, kind: str) -> list[str]:
    """Of a file that begins with `head`. There are none unless it is in the format `kind`."""
    line = head.partition(b"\n")[0].decode(errors="replace")
    if kind == "jsonl":
        return re.findall(r'(?:^\{|,)"(\w+)":', line)
    if kind != "parquet":
        return line.split(_SEPARATORS.get(kind))
    from pyarrow import parquet

    try:
        return parquet.read_schema(path).names
    except pa.ArrowInvalid:
        return []


def write_tables(
    tables: Iterable[pd.DataFrame], file: BinaryIO, kind: str, raw: bool = False
) -> None:
    """`raw` leaves a CSV's cells as they are, even where a spreadsheet would run them."""
    if kind == "parquet":
        _write_parquet(iter(tables), file)
    elif kind == "jsonl":
        for table in (table for table in tables if len(table)):
            file.write(
                table.to_json(
                    orient="records", lines=True, force_ascii=False, double_precision=7
                ).encode()
            )
    elif kind == "table":
        file.writelines(f"{line}\n".encode() for line in aligned(tables))
    else:
        _write_csv(tables, file, _SEPARATORS[kind], raw)


def _write_parquet(tables: Iterator[pd.DataFrame], file: BinaryIO) -> None:
    from pyarrow import parquet

    batches = (pa.Table.from_pandas(table, preserve_index=False) for table in tables)
    first = next(batches)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch)


def _write_csv(tables: Iterable[pd.DataFrame], file: BinaryIO, separator: str, raw: bool) -> None:
    n_guarded = 0
    for number, table in enumerate(tables):
        cells, count = (table, 0) if raw else for_spreadsheet(table)
        file.write(
            cells.to_csv(
                sep=separator, index=False, header=number == 0, lineterminator="\n"
            ).encode()
        )
        n_guarded += count
    if n_guarded:
        getLogger(__name__).warning(
            "%d cells begin like a formula, and got an apostrophe so that a spreadsheet shows them "
            "as text. For exact ids, give --raw or write JSON lines or Parquet.",
            n_guarded,
        )


def aligned(tables: Iterable[pd.DataFrame]) -> Iterator[str]:
    """Lines for a terminal. The first table sets the columns' widths."""
    widths: list[int] = []
    for table in tables:
        columns = [[_shown(cell) for cell in table[name].tolist()] for name in table]
        if not widths:
            columns = [[name, *cells] for name, cells in zip(table, columns, strict=True)]
            widths = [max(map(len, cells)) for cells in columns]
        for row in zip(*columns, strict=True):
            yield "  ".join(
                cell.ljust(width) for cell, width in zip(row, widths, strict=True)
            ).rstrip()


def _shown(cell: object) -> str:
    if pd.isna(cell):
        return ""
    return f"{cell:.4f}" if isinstance(cell, float) else for_terminal(str(cell))
