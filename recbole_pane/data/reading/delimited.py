"""Text with one record a line. Arrow splits it where it is regular, and we do where it is not."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from recbole_pane.data.reading.header import (
    Expectation,
    choose_separator,
    find_table,
    first_records,
    with_single_spaces,
)
from recbole_pane.data.reading.source import SHAPE_HINT, SKIP_HINT, Source
from recbole_pane.data.reading.splitting import Record, split_records
from recbole_pane.errors import PaneError

_STAND_IN = "\x1f"  # for a separator of several bytes
_PADDING = " \t\n\v\f\xa0\u2007\u2009\u202f\u3000\ufeff"
_SAMPLE_BYTES = 2**20
_BLOCK_BYTES = 2**20  # a longer line is irregular


class Delimited(Source):
    """A table in text.

    Args:
        label: What messages call it.
        content: UTF-8, with plain line ends.
        expected: What the reader expects of it.
        skips_bad_rows: Whether a row that cannot be read is skipped, rather than an error.
    """

    def __init__(
        self, label: str, content: bytes, expected: Expectation, skips_bad_rows: bool = False
    ) -> None:
        super().__init__(label, skips_bad_rows)
        sample = content[:_SAMPLE_BYTES].decode(errors="ignore")
        self.separator = choose_separator(sample, expected)
        start = find_table(label, first_records(sample, self.separator), expected)
        self.names = start.names
        self.has_header = start.has_header
        if start.titles:
            lines = ", ".join(str(title.line) for title in start.titles)
            self.notes.append(f"Skipped as a title: line {lines}.")
        if self.separator == " ":
            content = with_single_spaces(content.decode()).encode()
        self._content = content
        self._first_rows = start.rows
        self._kept: np.ndarray | None = None

    def sample(self, position: int) -> list[str]:
        rows = (row.cells for row in self._first_rows if position < len(row.cells))
        return [cells[position] for cells in rows if cells[position]]

    def read(self, positions: list[int]) -> list[pa.ChunkedArray]:
        if not self._first_rows:
            return [pa.chunked_array([], pa.string()) for _ in positions]
        columns = self._read_regular(positions) or self._read_irregular(positions)
        return self._without_filler([_trimmed(column) for column in columns], positions)

    def where(self, row: int) -> str:
        row = row if self._kept is None else int(self._kept[row])
        rows = (record for record in self._records() if self._fits(record))
        return f"{self.label}, line {next(islice(rows, row, None)).line}"

    def _read_regular(self, positions: list[int]) -> list[pa.ChunkedArray] | None:
        """The columns, if each line is a whole row and every quote is in its place."""
        start = 0
        for _ in range(self._first_rows[0].line - 1):
            start = self._content.index(b"\n", start) + 1
        content = self._content
        delimiter = self.separator
        has_quotes = len(delimiter) == 1 and content.find(b'"', start) >= 0
        body = memoryview(content)[start:]
        if len(delimiter.encode()) > 1:
            if has_quotes or _STAND_IN.encode() in content:
                return None
            body = memoryview(content[start:].replace(delimiter.encode(), _STAND_IN.encode()))
            delimiter = _STAND_IN
        # Arrow's threads may outlive the call, and abort at exit if they hold a Python object.
        stream = pa.BufferOutputStream()
        stream.write(body)
        buffer = stream.getvalue()
        if not delimiter.strip("\0") or (has_quotes and not _is_well_quoted(buffer, delimiter)):
            return None
        names = [str(position) for position in range(len(self.names))]
        wanted = [str(position) for position in positions]
        try:
            table = arrow_csv.read_csv(
                buffer,
                arrow_csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
                arrow_csv.ParseOptions(
                    delimiter=delimiter, quote_char='"' if has_quotes else False
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted
                ),
            )
        except pa.ArrowInvalid:
            return None
        return table.columns

    def _read_irregular(self, positions: list[int]) -> list[pa.ChunkedArray]:
        columns: list[list[str]] = [[] for _ in positions]
        faults = []
        for record in self._records():
            if self._fits(record):
                cells = record.cells + [""] * (len(self.names) - len(record.cells))
                for column, position in zip(columns, positions, strict=True):
                    column.append(cells[position])
            elif "".join(record.cells).strip():
                faults.append(self._describe_misfit(record))
                if not self.skips_bad_rows:
                    raise PaneError(f"{faults[0]} {SKIP_HINT}")
        if faults:
            self.notes.append(f"Skipped {len(faults):,} bad rows. The first is {faults[0]}")
        return [pa.chunked_array([column], pa.string()) for column in columns]

    def _records(self) -> Iterator[Record]:
        records = split_records(self._content.decode(), self.separator)
        return (record for record in records if record.line >= self._first_rows[0].line)

    def _fits(self, record: Record) -> bool:
        """Whether the record has a cell for each name, but for empty ones at the end of either."""
        surplus = record.cells[len(self.names) :] + self.names[len(record.cells) :]
        return not record.has_open_quote and not "".join(surplus).strip()

    def _describe_misfit(self, record: Record) -> str:
        place = f"{self.label}, line {record.line}"
        if record.has_open_quote:
            return f"{place}: a quote is not closed."
        hint = "" if self.has_header else f" {SHAPE_HINT}"
        return (
            f"{place}: expected {len(self.names)} cells separated by {self.separator!r}, but "
            f"found {len(record.cells)}.{hint}"
        )

    def _without_filler(
        self, columns: list[pa.ChunkedArray], positions: list[int]
    ) -> list[pa.ChunkedArray]:
        """The columns without empty rows, and without the header where joined files repeat it."""
        fillers = {"empty rows": [""] * len(columns)}
        if self.has_header and len(columns) > 1:
            fillers["repeats of the header"] = [self.names[position] for position in positions]
        is_kept = np.ones(len(columns[0]), dtype=bool)
        for name, cells in fillers.items():
            is_filler = _rows_equal_to(columns, cells)
            if is_filler.any():
                self.notes.append(f"Skipped {is_filler.sum():,} {name}.")
                is_kept &= ~is_filler
        if is_kept.all():
            return columns
        self._kept = np.flatnonzero(is_kept)
        return [column.filter(is_kept) for column in columns]


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells without padding, or the byte-order mark of a file that was joined on."""
    chunks = [
        compute.utf8_trim(chunk, _PADDING) if _may_be_padded(chunk) else chunk
        for chunk in column.chunks
    ]
    return pa.chunked_array(chunks, pa.string())


def _may_be_padded(cells: pa.Array) -> bool:
    """Whether some cell starts or ends with a byte that is not visible ASCII. Trimming is slow."""
    _, offsets, content = cells.buffers()
    if not content:
        return False
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1)
    signed = np.frombuffer(content, np.int8)[: ends[-1]]
    if signed.min(initial=127) > ord(" "):
        return False
    return min(signed.take(ends, mode="clip").min(), signed[ends - 1].min()) <= ord(" ")


def _rows_equal_to(columns: list[pa.ChunkedArray], cells: list[str]) -> np.ndarray:
    is_equal = compute.equal(columns[0], cells[0])
    for column, cell in zip(columns[1:], cells[1:], strict=True):
        if compute.any(is_equal).as_py():
            is_equal = compute.and_(is_equal, compute.equal(column, cell))
    return is_equal.to_numpy()


def _is_well_quoted(text: pa.Buffer, delimiter: str) -> bool:
    """Whether each cell that starts with a quote ends with one on its line."""
    mark = f"\\x{ord(delimiter):02x}"
    bare = rf'(?: *[^" \n{mark}][^\n{mark}]*| *)'
    if delimiter == " ":
        bare = r'(?:[^" \n][^ \n]*)?'
    cell = rf'(?:"(?:[^"\n]|"")*"|{bare})'
    offsets = pa.array([0, text.size], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, text])
    return compute.match_substring_regex(whole, rf"\A{cell}(?:[\n{mark}]{cell})*\z")[0].as_py()
