"""Tables as Markdown."""

from collections.abc import Iterable

from recbole_pane.experiments.compare.report.tables import Cell, Table
from recbole_pane.output.text import for_markdown


def as_markdown(tables: list[Table]) -> str:
    """The `tables`, each under a heading."""
    return "\n".join(map(_table, tables))


def _table(table: Table) -> str:
    lines = [
        f"### {for_markdown(table.title)}",
        "",
        _row(map(Cell, table.header)),
        "|---" * len(table.header) + "|",
        *map(_row, table.rows),
        "",
        for_markdown(table.note),
        "",
    ]
    return "\n".join(lines)


def _row(cells: Iterable[Cell]) -> str:
    return f"| {' | '.join(map(_cell, cells))} |"


def _cell(cell: Cell) -> str:
    text = for_markdown(cell.text)
    return f"**{text}**" if cell.is_best else text
