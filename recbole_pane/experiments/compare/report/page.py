"""report.html, which needs no other file."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from recbole_pane.experiments.compare.report import plots
from recbole_pane.experiments.compare.report.statistics import Records
from recbole_pane.experiments.compare.report.tables import Table
from recbole_pane.files import atomic_file, write_text
from recbole_pane.settings.layers import usual_k


def write_page(
    folder: Path,
    dataset: str,
    config: Any,
    records: Records,
    tables: list[Table],
    failures: Mapping[str, str],
) -> None:
    pictures = {
        "curves": plots.learning_curves(records, config["valid_metric"]),
        "dislikes": plots.accuracy_against_dislikes(records, usual_k(config["topk"])),
        "disinterest": plots.disinterest_scores(records),
    }
    for name, picture in pictures.items():
        if picture:
            with atomic_file(folder / f"{name}.png") as file:
                file.write(picture)
    template = Path(__file__).with_name("page.jinja").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        dataset=dataset,
        config=config.final_config_dict,
        seeds=sorted({run.seed for run in records}),
        folds=sorted({run.fold for run in records}),
        tables=tables,
        failures=failures,
        pictures={
            name: base64.b64encode(picture).decode()
            for name, picture in pictures.items()
            if picture
        },
    )
    write_text(folder / "report.html", page)
