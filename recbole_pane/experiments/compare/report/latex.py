"""Tables as LaTeX that needs no package, cut into pieces that fit a page of the article class."""

import math
import re
from collections.abc import Iterator

from recbole_pane.experiments.compare.report.tables import Cell, Table
from recbole_pane.text import for_latex

# In points, at \footnotesize. The widths of characters are upper bounds for bold type.
_PAGE_WIDTH = 345
_COLUMN_GAP = 8
_WIDEST_COLUMN = 100
_CHARACTER_WIDTHS = ((r"[ .,:()il†]", 3.4), (r"[MWmw@]", 9.5), (r"[A-Z=±]", 7.6), (r".", 5.0))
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
    return sum(
        next(width for pattern, width in _CHARACTER_WIDTHS if re.match(pattern, each, re.DOTALL))
        for each in text
    )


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
    """A long word, such as a label with settings, may break after a mark or every 14 letters."""

    def breakable(word: str) -> str:
        pieces = re.findall(r"[^,:._]{1,14}[,:._]?|.", word, re.DOTALL)
        return r"\allowbreak{}".join(map(_escaped, pieces))

    words = [
        breakable(word) if _width(word) > _WIDEST_COLUMN else _escaped(word)
        for word in text.split(" ")
    ]
    return " ".join(words)


def _escaped(text: str) -> str:
    return "".join(map(_character, for_latex(text)))


def _character(character: str) -> str:
    """pdfLaTeX stops at a character that its fonts lack, so that one is written as its number."""
    if character.isascii() or character in _ACCENTED + _ACCENTED.upper():
        return character
    return _SYMBOLS.get(character, rf"U+{ord(character):04X}\allowbreak{{}}")
