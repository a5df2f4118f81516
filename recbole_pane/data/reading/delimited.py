"""Text with one record a line. Arrow splits it where it is regular, and we do where it is not."""

from collections.abc import Iterator
from itertools import chain, islice, repeat

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from recbole_pane.data.reading.header import (
    NO_SEPARATOR,
    Expectation,
    TableStart,
    choose_separator,
    find_table,
    first_records,
    with_single_spaces,
)
from recbole_pane.data.reading.source import SHAPE_HINT, Source, positions_as_names
from recbole_pane.data.reading.splitting import Record, split_records

_STAND_IN = "\x1f"  # for a separator of several bytes
_PADDING = " \t\n\v\f\xa0\u2007\u2009\u202f\u3000\ufeff"
_HEAD_BYTES = 2**20
_BLOCK_BYTES = 2**20  # a longer line is irregular


def delimited_source(
    label: str, content: bytes, expected: Expectation, skips_bad_rows: bool = False
) -> Source:
    """A table in text.

    Args:
        label: What messages call it.
        content: UTF-8, with plain line ends.
        expected: What the reader expects of it.
        skips_bad_rows: Whether a row that cannot be read is skipped, rather than an error.
    """
    head = content[:_HEAD_BYTES].decode(errors="ignore")
    separator = choose_separator(head, expected)
    start = find_table(label, first_records(head, separator), expected)
    if separator == " ":
        content = with_single_spaces(content.decode()).encode()
    columns = _split_regular(content, separator, start)
    misfits: list[Record] = []
    if columns is None:
        columns, misfits = _split_irregular(_records(content, separator, start), start.names)
    columns = [_trimmed(column) for column in columns]
    is_kept = ~_are_filler(columns, start)
    if not is_kept.all():
        columns = [column.filter(is_kept) for column in columns]

    def where(row: int) -> str:
        rows = (each for each in _records(content, separator, start) if _fits(each, start.names))
        return f"{label}, line {next(islice(rows, np.flatnonzero(is_kept)[row], None)).line}"

    source = Source(label, start.names, columns.__getitem__, where)
    source.has_header = start.has_header
    source.skips_bad_rows = skips_bad_rows
    if start.titles:
        lines = ", ".join(str(title.line) for title in start.titles)
        source.notes.append(f"Skipped as a title: line {lines}.")
    if not is_kept.all():
        source.notes.append(f"Skipped {(~is_kept).sum():,} empty rows or repeats of the header.")
    if misfits:
        why = _describe_misfit(misfits[0], separator, start)
        source.skip(len(misfits), f"{label}, line {misfits[0].line}: {why}")
    return source


def _split_regular(
    content: bytes, separator: str, start: TableStart
) -> list[pa.ChunkedArray] | None:
    """The columns, if each line is a whole row and every quote is in its place."""
    if start.first_line is None:
        return [pa.chunked_array([], pa.string()) for _ in start.names]
    offset = 0
    for _ in range(start.first_line - 1):
        offset = content.index(b"\n", offset) + 1
    has_quotes = len(separator) == 1 and content.find(b'"', offset) >= 0
    body = memoryview(content)[offset:]
    if len(separator.encode()) > 1:
        if has_quotes or _STAND_IN.encode() in content:
            return None
        body = memoryview(content[offset:].replace(separator.encode(), _STAND_IN.encode()))
        separator = _STAND_IN
    # Arrow's threads may outlive the call, and abort at exit if they hold a Python object.
    stream = pa.BufferOutputStream()
    stream.write(body)
    buffer = stream.getvalue()
    if separator == NO_SEPARATOR or (has_quotes and not _is_well_quoted(buffer, separator)):
        return None
    types = dict.fromkeys(positions_as_names(len(start.names)), pa.string())
    try:
        return arrow_csv.read_csv(
            buffer,
            arrow_csv.ReadOptions(column_names=list(types), block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(delimiter=separator, quote_char='"' if has_quotes else False),
            arrow_csv.ConvertOptions(column_types=types, check_utf8=False),
        ).columns
    except pa.ArrowInvalid:
        return None


def _split_irregular(
    records: Iterator[Record], names: list[str]
) -> tuple[list[pa.ChunkedArray], list[Record]]:
    """The columns of the records that fit, and the other records."""
    columns: list[list[str]] = [[] for _ in names]
    misfits = []
    for record in records:
        if _fits(record, names):
            for column, cell in zip(columns, chain(record.cells, repeat("")), strict=False):
                column.append(cell)
        elif "".join(record.cells).strip():
            misfits.append(record)
    return [pa.chunked_array([column], pa.string()) for column in columns], misfits


def _records(content: bytes, separator: str, start: TableStart) -> Iterator[Record]:
    records = split_records(content.decode(), separator)
    return (record for record in records if record.line >= (start.first_line or 0))


def _fits(record: Record, names: list[str]) -> bool:
    """Whether the record has a cell for each name, but for empty ones at the end of either."""
    surplus = record.cells[len(names) :] + names[len(record.cells) :]
    return not record.has_open_quote and not "".join(surplus).strip()


def _describe_misfit(record: Record, separator: str, start: TableStart) -> str:
    if record.has_open_quote:
        return "a quote is not closed."
    expected = f"expected {len(start.names)} cells separated by {separator!r}"
    hint = "" if start.has_header else f" {SHAPE_HINT}"
    return f"{expected}, but found {len(record.cells)}.{hint}"


def _are_filler(columns: list[pa.ChunkedArray], start: TableStart) -> np.ndarray:
    """Which rows are empty, or repeat the header, as joined files do."""
    if not columns:
        return np.zeros(0, dtype=bool)
    is_filler = _rows_equal_to(columns, [""] * len(columns))
    if start.has_header and len(columns) > 1:
        return is_filler | _rows_equal_to(columns, start.names)
    return is_filler


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells without padding, or the byte-order mark of a file that was joined on."""
    chunks = [
        compute.utf8_trim(chunk, _PADDING) if _may_be_padded(chunk) else chunk
        for chunk in column.chunks
    ]
    return pa.chunked_array(chunks, pa.string())


def _may_be_padded(cells: pa.Array) -> bool:
    """Whether some cell starts or ends with a byte that is not visible ASCII."""
    # To trim every cell would add a quarter to the time that a file takes to read.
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
