"""Delimited text as records of cells, with the line on which each starts."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from recbole_pane.data.reading.looks import is_number


class Record(NamedTuple):
    """The cells that start on a `line`, counted from 1, and whether a quote is left open."""

    line: int
    cells: list[str]
    has_open_quote: bool = False


def split_records(text: str, separator: str) -> Iterator[Record]:
    """Each record of `text`, whose cells stand between `separator`s. Empty lines are left out.

    A cell is quoted only if its quotes enclose all of it, so `"Heroes" live` stays as it is.
    Python's and Arrow's parsers both drop those quotes, which can merge two ids.
    """
    # Titles in files separated by :: hold quotes that are never escaped.
    has_quoting = len(separator) == 1
    mark = re.escape(separator)
    padding = "" if separator == " " else " *+"
    cell = re.compile(rf'(?:{padding}"((?:[^"]++|"")*+)"{padding}|([^{mark}\n]*+))({mark}|\n|\Z)')
    start = 0
    line = 1
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        first_line = text[start:end].removesuffix("\n")
        if has_quoting and '"' in first_line:
            cells, quoted_end, is_open = _split_quoted(cell, text, start)
            is_open = is_open or _joins_rows(text[start:quoted_end], separator, len(cells))
            yield Record(line, cells, is_open)
            # After an open quote, the next line is a record of its own.
            end = end if is_open else quoted_end
        elif first_line:
            yield Record(line, first_line.split(separator))
        line += text.count("\n", start, end)
        start = end


def _split_quoted(cell: re.Pattern[str], text: str, start: int) -> tuple[list[str], int, bool]:
    """The cells of the record at `start`, its end, and whether a quote is left open."""
    cells = []
    is_open = False
    for match in cell.finditer(text, start):
        quoted, bare, ending = match.groups()
        if quoted is None:
            is_open |= bare.lstrip().startswith('"') and bare.count('"') % 2 == 1
        cells.append(bare if quoted is None else quoted.replace('""', '"'))
        if ending in ("\n", ""):
            break
    return cells, match.end(), is_open


def _joins_rows(record: str, separator: str, width: int) -> bool:
    """Whether the lines of one record are really rows, which two stray quotes have joined."""
    rows = [line.split(separator) for line in record.split("\n") if line.strip()]
    if len(rows) < 2 or any(len(row) < width for row in rows):
        return False
    are_numbers = [[is_number(row[column].strip()) for row in rows] for column in range(width)]
    if any(column[0] for column in are_numbers):
        return any(all(column) for column in are_numbers)
    # With no numbers to go by, prose gives itself away by a space after its commas.
    return not any(row[1].startswith(" ") for row in rows if len(row) > 1)
