"""Tables as LaTeX that needs no package, cut into pieces that fit a page of the article class."""

import math
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from recbole_pane.experiments.compare.report.tables import Cell, Table
from recbole_pane.output.text import for_latex

# In points, at \footnotesize. The widths of characters are upper bounds for bold type.
_PAGE_WIDTH = 345
_COLUMN_GAP = 6
_WIDEST_FIRST_COLUMN = 115
_WIDEST_COLUMN = 80
_USUAL_WIDTH = 5.0
_CHARACTER_WIDTHS = {
    **dict.fromkeys(string.ascii_uppercase + "=±%#&", 7.6),
    **dict.fromkeys("MWmw@", 10.2),
    **dict.fromkeys(" .,:()il†‡", 3.4),
}
_UNBROKEN_LETTERS = 7
_LINES_A_PAGE = 32
# LaTeX holds only so many floats that it has not yet placed.
_FLOATS_AT_ONCE = 16

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi _ pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_SYMBOLS = {
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    **{
        chr(code): f"$\\{name}$"
        for code, name in enumerate(_GREEK.split(), ord("α"))
        if name != "_"
    },
}
_ACCENTED = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿß"


class _Column(NamedTuple):
    number: int
    width: float
    wraps: bool


def as_latex(tables: list[Table]) -> str:
    """The `tables` as floats, for \\input."""
    floats = [each for table in tables for each in _floats(table)]
    batches = [
        "\n".join(floats[start : start + _FLOATS_AT_ONCE])
        for start in range(0, len(floats), _FLOATS_AT_ONCE)
    ]
    return "\\clearpage\n".join(batches)


def _floats(table: Table) -> Iterator[str]:
    header = [Cell(name) for name in table.header]
    every_column = [_column(table, number) for number in range(len(header))]
    title = table.title
    for columns in _column_groups(every_column):
        formats = "".join(map(_column_format, columns))
        for rows in _row_groups(table.rows, columns):
            head, *body = [
                " & ".join(_cell(row[column.number], column) for column in columns) + r" \\"
                for row in (header, *rows)
            ]
            yield _float(_typeset(title), formats, [head], body, table.note)
            title = f"{table.title} (continued)"


def as_one_float(table: Table, groups: list[tuple[str, int]], label: str) -> str:
    """The `table`, uncut, under a row that names each of the `groups` of so many columns."""
    spans = [rf"\multicolumn{{{size}}}{{c}}{{{_typeset(name)}}}" for name, size in groups if size]
    unbounded = _Column(0, math.inf, wraps=False)
    head, *body = [
        " & ".join(_cell(cell, unbounded) for cell in row) + r" \\"
        for row in (map(Cell, table.header), *table.rows)
    ]
    caption = rf"{_typeset(table.title)}\label{{{label}}}"
    formats = "l" + "r" * len(table.header[1:])
    return _float(caption, formats, [" & ".join(["", *spans]) + r" \\", head], body, table.note)


def _float(caption: str, formats: str, head: list[str], body: list[str], note: str) -> str:
    lines = [
        r"\begin{table*}\centering",
        rf"\caption{{{caption}}}\smallskip",
        r"\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabular}}{{{formats}}}\hline",
        *head,
        r"\hline",
        *body,
        r"\hline\end{tabular}\par\smallskip",
        rf"\parbox{{\linewidth}}{{\scriptsize\raggedright {_typeset(note)}}}",
        r"\end{table*}",
        "",
    ]
    return "\n".join(lines)


def _column(table: Table, number: int) -> _Column:
    heading = _width(table.header[number])
    needed = max(heading, *(_width(row[number].text) for row in table.rows))
    allowed = max(heading, _WIDEST_COLUMN if number else _WIDEST_FIRST_COLUMN)
    return _Column(number, min(needed, allowed), wraps=needed > allowed)


def _column_groups(columns: list[_Column]) -> list[list[_Column]]:
    """Runs of columns that fit the page, each led by the first column."""
    first, *others = columns
    groups = [[first]]
    for column in others:
        if sum(each.width + _COLUMN_GAP for each in (*groups[-1], column)) > _PAGE_WIDTH:
            groups.append([first])
        groups[-1].append(column)
    return groups


def _row_groups(rows: list[list[Cell]], columns: list[_Column]) -> Iterator[list[list[Cell]]]:
    group: list[list[Cell]] = []
    n_lines = 0
    for row in rows:
        height = max(math.ceil(_width(row[each.number].text) / each.width) for each in columns)
        if group and n_lines + height > _LINES_A_PAGE:
            yield group
            group = []
            n_lines = 0
        group.append(row)
        n_lines += height
    yield group


def _width(text: str) -> float:
    return sum(_CHARACTER_WIDTHS.get(character, _USUAL_WIDTH) for character in _shown(text))


def _column_format(column: _Column) -> str:
    if column.wraps:
        return f"p{{{column.width:g}pt}}"
    return "r" if column.number else "l"


def _cell(cell: Cell, column: _Column) -> str:
    text = _typeset(cell.text, column.width)
    if cell.is_best:
        text = rf"\textbf{{{text}}}"
    if _width(cell.text) > column.width:
        text = rf"\parbox[t]{{\linewidth}}{{\raggedright {text}\strut}}"
    return text


def _typeset(text: str, room: float = _PAGE_WIDTH) -> str:
    words = [
        _breakable(word, room) if _width(word) > room else _escaped(word)
        for word in _shown(text).split(" ")
    ]
    return " ".join(words)


def _breakable(word: str, room: float) -> str:
    """A long word, such as a label with settings, breaks after a mark or else where it must."""
    pieces = []
    for piece in re.split(r"(?<=[,:_=])", word):
        length = _UNBROKEN_LETTERS if _width(piece) > room else len(word)
        pieces += [piece[start : start + length] for start in range(0, len(piece), length)]
    return r"\allowbreak{}".join(map(_escaped, pieces))


def _escaped(text: str) -> str:
    return for_latex(text).translate(str.maketrans(_SYMBOLS))


def _shown(text: str) -> str:
    return "".join(map(_printable, text.replace(" ± ", "±")))


def _printable(character: str) -> str:
    """pdfLaTeX stops at a character that its fonts lack, so that one is written as its number."""
    if character.isascii() or character in _SYMBOLS or character in _ACCENTED + _ACCENTED.upper():
        return character
    return f"U+{ord(character):04X}"
