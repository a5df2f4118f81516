"""Where a table starts in its text, what separates its cells, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from recbole_pane.data.reading.events import is_usual_event
from recbole_pane.data.reading.looks import is_number, is_time
from recbole_pane.data.reading.source import SHAPE_HINT, positions_as_names
from recbole_pane.data.reading.splitting import Record, split_records
from recbole_pane.errors import PaneError

SEPARATORS = ("::", "\t", ";", "|", ",", " ")
NO_SEPARATOR = "\0"  # which text never holds, so that each line is one cell
_HEADER_LINES = 20
_FIRST_RECORDS = 200  # from which the separator and the header are told


@dataclass(frozen=True)
class Expectation:
    """What a reader expects of a text table.

    Attributes:
        is_name: Whether a cell is a name that a column might have.
        separators: The possible separators, the likeliest first.
        header: Whether the first row is a header, if the user has said.
        is_list: Whether a single column is usual, whose lines are then all left to the reader.
    """

    is_name: Callable[[str], bool]
    separators: tuple[str, ...] = SEPARATORS
    header: bool | None = None
    is_list: bool = False


@dataclass(frozen=True)
class TableStart:
    """The columns' `names`, the `titles` that stand above the table, and its first row's line."""

    names: list[str]
    has_header: bool
    titles: list[Record]
    first_line: int | None


def with_single_spaces(text: str) -> str:
    """`text`, whose cells are lined up by runs of spaces and tabs, with one space between cells."""
    if not any(mark in text for mark in ("\t", "  ", " \n", "\n ")):
        return text.strip(" ")
    text = re.sub(r'("[^"\n]*")|[ \t]+', lambda match: match[1] or " ", text)
    return text.replace(" \n", "\n").replace("\n ", "\n").strip(" ")


def first_records(text: str, separator: str) -> list[Record]:
    """The first filled records of `text`, as `separator` splits it, without their padding."""
    records = split_records(with_single_spaces(text) if separator == " " else text, separator)
    trimmed = (Record(record.line, [cell.strip() for cell in record.cells]) for record in records)
    return list(islice((record for record in trimmed if any(record.cells)), _FIRST_RECORDS))


def choose_separator(text: str, expected: Expectation) -> str:
    """The `expected` separator that gives `text` a header, or else splits most of its lines."""
    if len(expected.separators) == 1:
        return expected.separators[0]
    samples = {mark: first_records(text, mark) for mark in expected.separators if mark in text}
    samples = {mark: records for mark, records in samples.items() if records}
    if expected.is_list:
        samples = {
            mark: records for mark, records in samples.items() if _is_table(records, expected)
        }
    for mark, records in samples.items():
        if _named_row(records, expected) is not None:
            return mark
    if expected.is_list:
        # One known name shows the separator, where the other columns' cells hold marks too.
        for mark, records in samples.items():
            if len(records[0].cells) > 1 and _count_names(records[0].cells, expected):
                return mark
    usable = [mark for mark, records in samples.items() if _usual_width(records) > 1]
    return max(usable, key=lambda mark: _merit(mark, samples[mark], usable), default=NO_SEPARATOR)


def _merit(mark: str, records: list[Record], rivals: list[str]) -> tuple[bool, bool, bool, int]:
    """How well `mark` splits a table with no known names, by the weightiest sign first."""
    width = _usual_width(records)
    rows = [record.cells for record in records if len(record.cells) == width]
    # Spaces are common within ids, so they are a separator only if no rival is left in the ids.
    n_ids = 2 if mark == " " else 1
    ids = ["".join(cells[:n_ids]) for cells in rows]
    others = set(rivals) - {mark, " "}
    has_clean_ids = 2 * sum(any(other in cell for other in others) for cell in ids) < len(ids)
    third = [cells[2] for cells in rows if width > 2]
    n_values = sum(is_number(cell) or is_usual_event(cell) or is_time(cell) for cell in third)
    has_values = 2 * n_values > len(third)
    has_values = has_values and (has_clean_ids or mark != " ")
    return has_values, has_values or has_clean_ids, mark != " ", len(rows)


def _is_table(records: list[Record], expected: Expectation) -> bool:
    """Whether a list has several columns, and not just ids with a comma here and there."""
    is_split = 2 * sum(len(record.cells) > 1 for record in records) > len(records)
    return is_split or _named_row(records, expected) is not None


def _usual_width(records: list[Record]) -> int:
    counts = Counter(len(record.cells) for record in records)
    return max(counts, key=lambda width: (counts[width], width))


def _count_names(cells: list[str], expected: Expectation) -> int:
    names = [cell for cell in cells if cell and expected.is_name(cell)]
    # "like" is as often a cell of data as a name.
    return len(names) if len(names) > 2 else sum(not is_usual_event(name) for name in names)


def _named_row(records: list[Record], expected: Expectation) -> int | None:
    """The index of the first record with two known names, unless rows of data stand above it."""
    width = _usual_width(records)
    for index, record in enumerate(records[:_HEADER_LINES]):
        if width > 1 and _count_names(record.cells, expected) > 1:
            return index
        if (
            len(record.cells) == width > 2
            and all(record.cells)
            and any(map(is_number, record.cells))
        ):
            break
    return None


def find_table(label: str, records: list[Record], expected: Expectation) -> TableStart:
    """The start of the table called `label`, from its first filled `records`."""
    if not records:
        return TableStart([], False, [], None)
    # A separator at the end of each line makes no column.
    n_filled = max(
        count for record in records for count, cell in enumerate(record.cells, 1) if cell
    )
    width = min(_usual_width(records), n_filled)
    start = None if expected.header is False else _named_row(records, expected)
    has_header = start is not None
    if start is None:
        start = _count_titles(label, records, width)
        has_header = _is_header(label, records[start:], expected)
    names = records[start].cells if has_header else positions_as_names(width)
    first_line = next((record.line for record in records[start + has_header :]), None)
    return TableStart(names, has_header, records[:start], first_line)


def _count_titles(label: str, records: list[Record], width: int) -> int:
    for index, record in enumerate(records):
        filled = [cell for cell in record.cells if cell]
        is_comment = filled[0].startswith("# " if len(record.cells) == width else "#")
        if not is_comment and (width == 1 or len(filled) > 1 or not record.cells[0]):
            return index
        if not is_comment and not any(map(str.isalpha, filled[0])):
            raise PaneError(
                f"{label}, line {record.line}: {filled[0][:60]!r} stands alone. {SHAPE_HINT}"
            )
    return 0


def _is_header(label: str, records: list[Record], expected: Expectation) -> bool:
    """Whether the first of `records`, in which fewer than two names are known, is a header."""
    if expected.header is not None:
        return expected.header
    first = records[0].cells
    if expected.is_list and not any(cell for record in records for cell in record.cells[1:]):
        return False
    rows = [record.cells for record in records[1:] if len(record.cells) == len(first)]
    if is_numbered_header(first):
        return _has_numbered_header(label, records[0], rows)
    if any(map(is_number, first)):
        return False
    if _count_names(first, expected):
        return True
    if _has_digit("".join(first)):
        return False
    columns = ([cell for cell in column if cell] for column in zip(*rows, strict=True))
    return any(column and all(map(_has_digit, column)) for column in columns)


def is_numbered_header(cells: list[str]) -> bool:
    """Whether `cells` are 0, 1, 2 and so on, as pandas names columns, perhaps after an index."""
    numbers = cells if cells[0] else cells[1:]
    return numbers == [str(number) for number in range(len(numbers))]


def _has_numbered_header(label: str, first: Record, rows: list[list[str]]) -> bool:
    width = len(first.cells)
    if not first.cells[0] or width > 3:
        return True
    if not all(is_number(cell) for row in rows for cell in row[:2] if cell):
        return True
    raise PaneError(
        f"{label}, line {first.line}: {', '.join(first.cells)} may be a row or the columns' "
        "numbers. Say which, with --header=no or --header=yes."
    )


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
