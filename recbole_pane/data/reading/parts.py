"""Several tables with the same columns, read as one."""

import os
import re
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import compute

from recbole_pane.data.reading.source import Source
from recbole_pane.data.reading.values import cast_or_none
from recbole_pane.errors import PaneError


def files_in(folder: Path) -> list[Path]:
    """The parts under `folder`, with part-2 before part-10. Names starting _ or . are no parts."""
    files: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if "_delta_log" in folders or ".hoodie" in folders:
            raise PaneError(
                f"{parent} is a Delta or Hudi table, whose files hold deleted rows too. Export "
                "it as plain Parquet, or pass in the table that its own library reads."
            )
        if Path(parent).resolve() in visited:
            raise PaneError(f"{parent} is a link to a folder that is already part of {folder}.")
        visited.add(Path(parent).resolve())
        folders[:] = [name for name in folders if not name.startswith(("_", "."))]
        files += [Path(parent, name) for name in names if not name.startswith(("_", "."))]
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), str(path)))


def partition_cells(relative_path: Path) -> dict[str, str]:
    """The columns that folders such as `event=view` in a part's `relative_path` stand for."""
    folders = (name.partition("=") for name in relative_path.parent.parts if "=" in name)
    return {
        name: unquote(cell).replace("__HIVE_DEFAULT_PARTITION__", "") for name, _, cell in folders
    }


def joined_source(label: str, parts: list[tuple[Source, dict[str, str]]]) -> Source:
    """The rows of `parts` in order. Each has the cells that its folders' names add to its rows."""
    parts = [(part, cells) for part, cells in parts if part.names]
    if not parts:
        raise PaneError(f"{label} is empty.")
    first = parts[0][0]
    names = _names_of(*parts[0])
    for part, cells in parts:
        if sorted(_names_of(part, cells)) != sorted(names):
            raise PaneError(
                f"The parts differ: {first.label} has the columns {names[:30]}, but "
                f"{part.label} has {_names_of(part, cells)[:30]}."
            )
    sizes = [len(part.column(0, may_be_nested=True)) for part, _ in parts]

    def fetch(position: int) -> pa.ChunkedArray:
        name = names[position]
        pieces = []
        for (part, cells), size in zip(parts, sizes, strict=True):
            if name in part.names:
                own = position if part.names == names else part.names.index(name)
                pieces.append(part.column(own, may_be_nested=True))
            else:
                pieces.append(pa.chunked_array([pa.repeat(cells[name], size)]))
        return _joined([piece for piece in pieces if len(piece)] or pieces)

    def where(row: int) -> str:
        index = sum(end <= row for end in accumulate(sizes))
        return parts[index][0].where(row - sum(sizes[:index]))

    source = Source(label, names, fetch, where)
    source.has_header = first.has_header
    source.notes.append(f"Parts read: {len(parts):,}.")
    for part, _ in parts:
        source.notes += [f"{part.label}: {note}" for note in part.notes]
        source.rounded |= part.rounded
    return source


def _names_of(part: Source, cells: dict[str, str]) -> list[str]:
    return part.names + [name for name in cells if name not in part.names]


def _joined(pieces: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    types = {piece.type for piece in pieces}
    if pa.string() in types and len(types) > 1:
        pieces = [_with_plain_wholes(piece) for piece in pieces]
    tables = [pa.table({"column": piece}) for piece in pieces]
    return pa.concat_tables(tables, promote_options="permissive")["column"]


def _with_plain_wholes(piece: pa.ChunkedArray) -> pa.ChunkedArray:
    """`piece` as text in which a whole number has one spelling, and not also 7.0 or 7e+10."""
    if pa.types.is_floating(piece.type):
        piece = cast_or_none(piece, pa.int64()) or piece
    return compute.replace_substring_regex(piece.cast(pa.string()), r"^(-?\d+)\.0+$", r"\1")
