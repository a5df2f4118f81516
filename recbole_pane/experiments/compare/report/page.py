"""report.html, which needs no other file."""

import base64
from collections.abc import Mapping
from pathlib import Path

import jinja2

from recbole_pane.experiments.compare.report.tables import Table


def render_page(
    title: str,
    tables: list[Table],
    failures: Mapping[str, str],
    pictures: Mapping[str, bytes],
) -> str:
    """The page's HTML.

    Args:
        title: The data sets' names.
        tables: The tables to show.
        failures: The reason for each run that failed.
        pictures: PNG files, by the plot's name.
    """
    template = Path(__file__).with_name("page.jinja").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        dataset=title,
        tables=tables,
        failures=failures,
        pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
    )
