"""report.html, which needs no other file."""

import base64
from collections.abc import Mapping
from pathlib import Path

import jinja2
from recbole.utils import EvaluatorType

from recbole_pane.experiments.compare.outcome import Outcome
from recbole_pane.experiments.compare.report.tables import Table


def describe_protocol(outcome: Outcome) -> str:
    """A paragraph on how the `outcome` was measured."""
    config = outcome.config
    if config["eval_type"] == EvaluatorType.VALUE:
        protocol = "Rating prediction."
    elif config["signed"]:
        protocol = (
            "Signed protocol: only held-out likes are hits, and every training rating is masked."
        )
    else:
        protocol = "RecBole's stock protocol: every held-out rating is a hit."
    runs = [*outcome.records, *outcome.failures]
    seeds = ", ".join(map(str, sorted({run.seed for run in runs})))
    folds = ", ".join(map(str, sorted({run.fold for run in runs})))
    return (
        f"{protocol} Chosen on validation {config['valid_metric']}. Seeds: {seeds}. "
        f"Folds: {folds}. Device: {config['device']}. {outcome.note}"
    )


def render_page(
    title: str,
    protocols: list[str],
    tables: list[Table],
    failures: Mapping[str, str],
    pictures: Mapping[str, bytes],
) -> str:
    """The page's HTML.

    Args:
        title: The data sets' names.
        protocols: A paragraph on each data set.
        tables: The tables to show.
        failures: The reason for each run that failed.
        pictures: PNG files, by the plot's name.
    """
    template = Path(__file__).with_name("page.jinja").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        dataset=title,
        protocols=protocols,
        tables=tables,
        failures=failures,
        pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
    )
