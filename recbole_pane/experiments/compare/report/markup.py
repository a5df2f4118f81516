"""Tables as Markdown, and as a page of HTML that needs no other file."""

import base64
from collections.abc import Iterable, Mapping
from pathlib import Path

import jinja2

from recbole_pane.experiments.compare.report.tables import Cell, Table
from recbole_pane.output.text import for_markdown


def as_markdown(tables: list[Table]) -> str:
    """The `tables`, each under a heading."""
    lines = []
    for table in tables:
        lines += [f"### {for_markdown(table.title)}", ""]
        lines += [_row(map(Cell, table.header)), "|---" * len(table.header) + "|"]
        lines += map(_row, table.rows)
        lines += ["", for_markdown(table.note), ""]
    return "\n".join(lines)


def _row(cells: Iterable[Cell]) -> str:
    texts = [f"**{for_markdown(text)}**" if best else for_markdown(text) for text, best in cells]
    return f"| {' | '.join(texts)} |"


def as_html(
    title: str, tables: list[Table], failures: Mapping[str, str], pictures: Mapping[str, bytes]
) -> str:
    """The `tables`, each failed run's reason, and the `pictures`, which are PNG files by name."""
    template = Path(__file__).with_name("page.jinja").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        dataset=title,
        tables=tables,
        failures=failures,
        pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
    )
