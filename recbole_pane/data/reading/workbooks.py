"""A sheet of an xlsx workbook as text, since people lay one out as freely as a text file."""

import csv
import io
import warnings

from recbole_pane.errors import PaneError

_LARGEST_EXACT = 10**15  # a spreadsheet keeps 15 digits
# A sheet's area may be this many times its filled cells, or the allowance if that is more.
_MOST_EMPTINESS = 100
_AREA_ALLOWANCE = 10**6

Sheet = list[dict[int, object]]  # each row's filled cells, by column


def sheet_as_text(label: str, content: bytes, sheet: str | int | None) -> tuple[bytes, set[str]]:
    """The `sheet` of the workbook `content`, with tabs between cells; and its rounded numbers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            sheets = _filled_cells(content)
    except MemoryError:
        raise
    except Exception as error:  # openpyxl lets the errors of its zip and XML parsers through
        raise PaneError(f"Cannot read the workbook {label}: {error}") from error
    by_position = {str(position): rows for position, rows in enumerate(sheets.values(), 1)}
    filled = [rows for rows in sheets.values() if any(rows)]
    rows = (
        filled[0] if sheet is None and len(filled) == 1 else (by_position | sheets).get(str(sheet))
    )
    if rows is None:
        listed = ", ".join(map(repr, sheets))
        raise PaneError(f"{label} has the sheets {listed}. Name one that is filled, as --sheet.")
    used = sorted({column for row in rows for column in row})
    area = len(rows) * (max(used, default=0) + 1)
    if area > max(_AREA_ALLOWANCE, _MOST_EMPTINESS * sum(map(len, rows))):
        raise PaneError(
            f"{label} has cells far from its table, up to row {len(rows):,} and column "
            f"{used[-1] + 1:,}. Delete them."
        )
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([row.get(column) for column in used] for row in rows)
    numbers = (cell for row in rows for cell in row.values() if isinstance(cell, int | float))
    rounded = {str(number) for number in numbers if abs(number) >= _LARGEST_EXACT}
    return text.getvalue().encode(), rounded


def _filled_cells(content: bytes) -> dict[str, Sheet]:
    from openpyxl import load_workbook

    sheets = {}
    for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
        # Otherwise every row is padded to the farthest cell's column.
        sheet.reset_dimensions()
        sheets[sheet.title] = [
            {column: _plain(cell) for column, cell in enumerate(row) if cell not in (None, "")}
            for row in sheet.iter_rows(values_only=True)
        ]
    return sheets


def _plain(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
