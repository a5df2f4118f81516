"""Text with one record a line: finds the separator and the header, and leaves the rest to Arrow."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from recbole_pane.data.reading.source import Source, opened_as_text
from recbole_pane.errors import PaneError

SEPARATORS = ("::", "\t", ";", "|", ",", " ")
_STAND_IN = "\x1f"  # for a separator of several bytes
_SAMPLE_LINES, _HEADER_LINES = 200, 20
_LONGEST_LINE = 2**24


class Delimited(Source):
    def __init__(
        self,
        path: Path,
        encoding: str,
        separators: tuple[str, ...],
        fewest_columns: int,
        is_header: Callable[[list[str]], bool],
    ) -> None:
        super().__init__(str(path))
        with opened_as_text(path, encoding) as file:
            text = file.read().removeprefix("\ufeff")
        if "\0" in text[:4096]:
            raise PaneError(f"{path} is not plain text. If it is UTF-16, give --encoding=utf-16.")
        sample = text[: 2**20].split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
        self.separator = _choose_separator(sample, separators, fewest_columns, is_header)
        self._delimiter = _delimiter(self.separator)
        rows = [_cells(line, self.separator) for line in sample]
        self._first_line = self._find_table(rows, is_header)
        self.first_row = next((row for row in rows[self._first_line :] if any(row)), [])
        self._data = _normalised(text, self.separator).encode()
        self._kept: np.ndarray | None = None

    def _find_table(self, rows: list[list[str]], is_header: Callable[[list[str]], bool]) -> int:
        """Set the names, and return the number of lines before the first record."""
        filled = [number for number, row in enumerate(rows) if any(row)]
        if not filled:
            raise PaneError(f"{self.label} is empty.")
        header = next(
            (number for number in filled[:_HEADER_LINES] if is_header(rows[number])), None
        )
        self.has_header = header is not None
        start = (
            next((n for n in filled if sum(map(bool, rows[n])) > 1), filled[0])
            if header is None
            else header
        )
        if titles := [str(number + 1) for number in filled if number < start]:
            self.notes.append(f"Skipped as a title: line {', '.join(titles)}.")
        if self.has_header:
            self.names = rows[start]
            return start + 1
        width = Counter(len(rows[n]) for n in filled if n >= start).most_common(1)[0][0]
        self.names = [str(number + 1) for number in range(width)]
        return start

    def skip_first_row(self) -> None:
        """For a header whose names mean nothing to us."""
        self.names, self._first_line = self.first_row, self._first_line + 1

    def read(self, positions: list[int]) -> list[pa.ChunkedArray]:
        names = [str(position) for position in range(len(self.names))]
        wanted = [str(position) for position in positions]
        start = 0
        for _ in range(self._first_line):
            start = self._data.find(b"\n", start) + 1 or len(self._data)
        if not re.compile(rb"\S").search(self._data, start):
            return [pa.chunked_array([], pa.string()) for _ in positions]
        has_quotes = self._delimiter != _STAND_IN and b'"' in self._data
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(self._data)[start:],
                arrow_csv.ReadOptions(column_names=names, block_size=_LONGEST_LINE),
                arrow_csv.ParseOptions(
                    delimiter=self._delimiter,
                    quote_char='"' if has_quotes else False,
                    newlines_in_values=has_quotes,
                    invalid_row_handler=lambda row: (
                        "error" if row.text.strip(self._padding) else "skip"
                    ),
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted
                ),
            )
        except pa.ArrowInvalid as error:
            self._check_every_record()
            raise PaneError(f"Cannot read {self.label}: {error}") from error
        # An unclosed quote would swallow the lines after it without a word.
        if has_quotes and table.num_rows < self._data.count(b"\n", start):
            self._check_every_record()
        return self._without_blank_rows([_trimmed(table[name], has_quotes) for name in wanted])

    @property
    def _padding(self) -> str:
        return ' \t"' + self._delimiter

    def _without_blank_rows(self, columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
        is_filled = np.logical_or.reduce([compute.not_equal(c, "").to_numpy() for c in columns])
        if is_filled.all():
            return columns
        self._kept = np.flatnonzero(is_filled)
        self.notes.append(f"Skipped {(~is_filled).sum():,} empty rows.")
        return [column.filter(is_filled) for column in columns]

    def _records(self) -> Iterator[int]:
        """The line on which each of Arrow's rows starts. Slow, so kept for naming a fault."""
        lines = islice(io.TextIOWrapper(io.BytesIO(self._data), "utf-8"), self._first_line, None)
        quoting: Any = csv.QUOTE_NONE if self._delimiter == _STAND_IN else csv.QUOTE_MINIMAL
        spanned: list[str] = []

        def watched() -> Iterator[str]:
            for text in lines:
                spanned.append(text)
                yield text
            spanned.append("")

        reader = csv.reader(watched(), delimiter=self._delimiter, quoting=quoting)
        line = self._first_line + 1
        try:
            for cells in reader:
                # Lines that are each a whole row were joined by stray quotes, not by a long cell.
                widths = {text.count(self._delimiter) + 1 for text in spanned if text.strip()}
                if not spanned[-1] or (len(spanned) > 1 and widths == {len(self.names)}):
                    raise csv.Error
                spanned.clear()
                if len(cells) == len(self.names):
                    yield line
                elif "".join(cells).strip(self._padding):
                    raise PaneError(
                        f"{self.label}, line {line}: expected {len(self.names)} cells separated "
                        f"by {self.separator!r}, but found {len(cells)}."
                    )
                line = self._first_line + reader.line_num + 1
        except csv.Error:
            raise PaneError(
                f"{self.label}, line {line}: a quote is not closed, or a cell is over 128 KB."
            ) from None

    def _check_every_record(self) -> None:
        for _ in self._records():
            pass

    def where(self, row: int) -> str:
        row = row if self._kept is None else int(self._kept[row])
        return f"{self.label}, line {next(islice(self._records(), row, None))}"


def _delimiter(separator: str) -> str:
    return separator if len(separator.encode()) == 1 else _STAND_IN


def _normalised(text: str, separator: str) -> str:
    if separator == " ":
        text = text.replace("\t", " ")
        while "  " in text:
            text = text.replace("  ", " ")
        return text.replace(" \n", "\n").replace("\n ", "\n").strip(" ")
    return text.replace(separator, _delimiter(separator))


def _cells(line: str, separator: str) -> list[str]:
    delimiter = _delimiter(separator)
    line = _normalised(line[: csv.field_size_limit()], separator)
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    ]


def _choose_separator(
    sample: list[str],
    separators: tuple[str, ...],
    fewest_columns: int,
    is_header: Callable[[list[str]], bool],
) -> str:
    """The first that gives a header, or else splits half of the lines; or else the nearest."""
    lines = [line for line in sample if line.strip()]

    def lines_split(separator: str, fewest: int) -> int:
        return sum(len(_cells(line, separator)) >= fewest for line in lines)

    usable = [s for s in separators if 2 * lines_split(s, fewest_columns) >= len(lines)]
    headed = [
        s for s in usable if any(is_header(_cells(line, s)) for line in lines[:_HEADER_LINES])
    ]
    return next(iter(headed + usable), None) or max(separators, key=lambda s: lines_split(s, 2))


def _trimmed(column: pa.ChunkedArray, has_quotes: bool) -> pa.ChunkedArray:
    if has_quotes:
        # Arrow takes a quote that follows padding for part of the text.
        column = compute.replace_substring_regex(column, r'^\s+"(.*)"\s*$', r"\1")
    return compute.utf8_trim_whitespace(column)
