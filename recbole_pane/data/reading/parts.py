"""Several tables with the same columns, read as one."""

import re
from bisect import bisect_right
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from recbole_pane.data.reading.source import SAMPLE_ROWS, Source
from recbole_pane.errors import PaneError


def files_in(folder: Path) -> list[Path]:
    """The parts under `folder`, with part-2 before part-10. Names starting _ or . are no parts."""
    files = [
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(name.startswith(("_", ".")) for name in path.relative_to(folder).parts)
    ]
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), str(path)))


def partition_cells(relative_path: Path) -> dict[str, str]:
    """The columns that folders such as `event=view` in a part's `relative_path` stand for."""
    folders = (name.partition("=") for name in relative_path.parent.parts if "=" in name)
    return {
        name: unquote(cell).replace("__HIVE_DEFAULT_PARTITION__", "") for name, _, cell in folders
    }


class Parts(Source):
    """The rows of several tables, in order.

    Args:
        label: What messages call the whole.
        parts: The tables, each with the cells that its folders' names add to all its rows.
    """

    def __init__(self, label: str, parts: list[tuple[Source, dict[str, str]]]) -> None:
        self._parts = [(part, cells) for part, cells in parts if part.names]
        if not self._parts:
            raise PaneError(f"{label} is empty.")
        first, first_cells = self._parts[0]
        super().__init__(label, first.skips_bad_rows)
        self.names = _names_of(first, first_cells)
        self.has_header = first.has_header
        self._starts: list[int] = []
        for part, cells in self._parts:
            names = _names_of(part, cells)
            if sorted(names) != sorted(self.names):
                raise PaneError(
                    f"The parts differ: {first.label} has the columns {self.names[:30]}, but "
                    f"{part.label} has {names[:30]}."
                )

    def _position_in(self, part: Source, position: int) -> int | None:
        if part.names == self.names:
            return position
        name = self.names[position]
        return part.names.index(name) if name in part.names else None

    def sample(self, position: int) -> list[str]:
        sample: list[str] = []
        for part, cells in self._parts:
            own = self._position_in(part, position)
            if len(sample) < SAMPLE_ROWS:
                sample += [cells[self.names[position]]] if own is None else part.sample(own)
        return sample

    def read(self, positions: list[int]) -> list[pa.ChunkedArray]:
        pieces: list[list[pa.ChunkedArray]] = [[] for _ in positions]
        self._starts = [0]
        self.notes.append(f"Parts read: {len(self._parts):,}.")
        for part, cells in self._parts:
            own = [self._position_in(part, position) for position in positions]
            stored = [position for position in own if position is not None] or [0]
            columns = dict(zip(stored, part.read(stored), strict=True))
            n_rows = len(columns[stored[0]])
            for piece, position, own_position in zip(pieces, positions, own, strict=True):
                if own_position is None:
                    piece.append(pa.chunked_array([pa.repeat(cells[self.names[position]], n_rows)]))
                else:
                    piece.append(columns[own_position])
            self._starts.append(self._starts[-1] + n_rows)
            self.notes += [f"{part.label}: {note}" for note in part.notes]
        return [self._joined(*each) for each in zip(pieces, positions, strict=True)]

    def _joined(self, pieces: list[pa.ChunkedArray], position: int) -> pa.ChunkedArray:
        pieces = [piece for piece in pieces if len(piece)] or pieces
        if any(pa.types.is_string(piece.type) for piece in pieces):
            pieces = [piece.cast(pa.string()) for piece in pieces]
        try:
            tables = [pa.table({"column": piece}) for piece in pieces]
            return pa.concat_tables(tables, promote_options="permissive")["column"]
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise PaneError(
                f"The parts of {self.label} hold {self.names[position]!r} in unlike types: {error}"
            ) from error

    def where(self, row: int) -> str:
        index = bisect_right(self._starts, row) - 1
        part, _ = self._parts[index]
        return part.where(row - self._starts[index])


def _names_of(part: Source, cells: dict[str, str]) -> list[str]:
    return part.names + [name for name in cells if name not in part.names]
