"""Tables as LaTeX that needs no package, cut into pieces that fit a page of the article class."""

import math
import re
import string
from collections.abc import Iterator

from recbole_pane.experiments.compare.report.tables import Cell, Table
from recbole_pane.text import for_latex

# In points, at \footnotesize. The widths of characters are upper bounds for bold type.
_PAGE_WIDTH = 345
_COLUMN_GAP = 8
_WIDEST_COLUMN = 100
_USUAL_WIDTH = 5.0
_CHARACTER_WIDTHS = {
    **dict.fromkeys(string.ascii_uppercase + "=±%#&", 7.6),
    **dict.fromkeys("MWmw@", 10.2),
    **dict.fromkeys(" .,:()il†", 3.4),
}
_UNBROKEN_LETTERS = 9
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
    **{
        chr(code): f"$\\{name}$"
        for code, name in enumerate(_GREEK.split(), ord("α"))
        if name != "_"
    },
}
_ACCENTED = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿß"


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
    widths = [
        max(_width(cell.text) for cell in column)
        for column in zip(header, *table.rows, strict=True)
    ]
    title = table.title
    for columns in _column_groups(widths):
        for rows in _row_groups(table.rows):
            formats = "".join(_column_format(number, widths[number]) for number in columns)
            head, *body = [
                " & ".join(_cell(row[number]) for number in columns) + r" \\"
                for row in (header, *rows)
            ]
            lines = [
                r"\begin{table*}\centering",
                rf"\caption{{{_typeset(title)}}}\smallskip",
                r"\footnotesize\setlength{\tabcolsep}{4pt}",
                rf"\begin{{tabular}}{{{formats}}}\hline",
                rf"{head} \hline",
                *body,
                r"\hline\end{tabular}\par\smallskip",
                rf"\parbox{{\linewidth}}{{\scriptsize\raggedright {_typeset(table.note)}}}",
                r"\end{table*}",
                "",
            ]
            yield "\n".join(lines)
            title = f"{table.title} (continued)"


def _column_groups(widths: list[float]) -> list[list[int]]:
    """Runs of columns that fit the page, each led by the first column."""
    taken = [min(width, _WIDEST_COLUMN) + _COLUMN_GAP for width in widths]
    groups = [[0]]
    for number in range(1, len(widths)):
        if sum(taken[each] for each in (*groups[-1], number)) > _PAGE_WIDTH:
            groups.append([0])
        groups[-1].append(number)
    return groups


def _row_groups(rows: list[list[Cell]]) -> list[list[list[Cell]]]:
    groups: list[list[list[Cell]]] = [[]]
    for row in rows:
        if groups[-1] and sum(map(_n_lines, [*groups[-1], row])) > _LINES_A_PAGE:
            groups.append([])
        groups[-1].append(row)
    return groups


def _n_lines(row: list[Cell]) -> int:
    return max(math.ceil(_width(cell.text) / _WIDEST_COLUMN) for cell in row)


def _width(text: str) -> float:
    shown = "".join(map(_printable, text))
    return sum(_CHARACTER_WIDTHS.get(character, _USUAL_WIDTH) for character in shown)


def _column_format(number: int, width: float) -> str:
    if width > _WIDEST_COLUMN:
        return f"p{{{_WIDEST_COLUMN}pt}}"
    return "r" if number else "l"


def _cell(cell: Cell) -> str:
    text = _typeset(cell.text)
    if cell.is_best:
        text = rf"\textbf{{{text}}}"
    if _width(cell.text) > _WIDEST_COLUMN:
        text = rf"\parbox[t]{{\linewidth}}{{\raggedright {text}\strut}}"
    return text


def _typeset(text: str) -> str:
    words = [
        _breakable(word) if _width(word) > _WIDEST_COLUMN else _escaped(word)
        for word in "".join(map(_printable, text)).split(" ")
    ]
    return " ".join(words)


def _breakable(word: str) -> str:
    """A long word, such as a label with settings, breaks after a mark or else where it must."""
    pieces = []
    for piece in re.split(r"(?<=[,:_])", word):
        length = _UNBROKEN_LETTERS if _width(piece) > _WIDEST_COLUMN else len(word)
        pieces += [piece[start : start + length] for start in range(0, len(piece), length)]
    return r"\allowbreak{}".join(map(_escaped, pieces))


def _escaped(text: str) -> str:
    return for_latex(text).translate(str.maketrans(_SYMBOLS))


def _printable(character: str) -> str:
    """pdfLaTeX stops at a character that its fonts lack, so that one is written as its number."""
    if character.isascii() or character in _SYMBOLS or character in _ACCENTED + _ACCENTED.upper():
        return character
    return f"U+{ord(character):04X}"
