"""A comparison's tables, plots and page."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from recbole_pane.experiments.compare.outcome import Outcome
from recbole_pane.experiments.compare.report import frames, plots
from recbole_pane.experiments.compare.report.latex import as_latex, as_one_float
from recbole_pane.experiments.compare.report.markdown import as_markdown
from recbole_pane.experiments.compare.report.page import render_page
from recbole_pane.experiments.compare.report.statistics import summaries_by_group, summarise
from recbole_pane.experiments.compare.report.tables import (
    Table,
    build_tables,
    combined_table,
    headline_table,
)
from recbole_pane.output.files import atomic_file, write_text
from recbole_pane.output.text import as_csv

FILES = (
    *("results.csv", "users.csv", "settings.json", "vary.csv", "lists.csv"),
    *("table.csv", "table.md", "table.tex", "combined.tex", "report.html"),
    *(f"{name}.{kind}" for name in plots.NAMES for kind in plots.KINDS),
)


@dataclass(frozen=True)
class Report:
    """The content of the files that are written for one data set and for several alike."""

    title: str
    results: pd.DataFrame
    summary: pd.DataFrame
    tables: list[Table]
    failures: dict[str, str]
    headline: Table | None = None  # of one data set


def write_report(folder: Path, outcome: Outcome, with_lists: bool = False) -> Report:
    """Write to `folder` every file about one data set's `outcome`; lists.csv only `with_lists`."""
    records = outcome.records
    summary = summarise(records)
    groups = summaries_by_group(records)
    report = Report(
        title=outcome.dataset,
        headline=headline_table(outcome, summary),
        results=frames.with_tuning(frames.results_frame(records), outcome),
        summary=frames.with_tuning(frames.with_groups(summary, groups), outcome),
        tables=build_tables(outcome, summary, groups),
        failures={str(run): reason for run, reason in outcome.failures.items()},
    )
    users = frames.with_tuning(frames.users_frame(records), outcome)
    write_text(folder / "users.csv", as_csv(users))
    if with_lists and records:
        write_text(folder / "lists.csv", as_csv(frames.lists_frame(records)))
    runs = [
        run._asdict() | {"tuning": outcome.tuning[run.model], "settings": outcome.settings[run]}
        for run in records
    ]
    write_text(folder / "settings.json", json.dumps(runs, indent=1) + "\n")
    sensitivity = frames.sensitivity_frame(outcome)
    if outcome.points:
        write_text(folder / "vary.csv", as_csv(sensitivity))

    pictures = plots.draw_all(outcome, sensitivity)
    for name, picture in pictures.items():
        for kind, content in picture.items():
            with atomic_file(folder / f"{name}.{kind}") as file:
                file.write(content)
    _write_common(folder, report, {name: picture["png"] for name, picture in pictures.items()})
    return report


def write_overview(folder: Path, reports: list[Report]) -> Report:
    """Write to `folder` the test results of all the data sets' `reports`, one after another."""
    overview = Report(
        title=", ".join(report.title for report in reports),
        results=frames.stacked({report.title: report.results for report in reports}),
        summary=frames.stacked({report.title: report.summary for report in reports}),
        tables=[
            replace(table, title=f"{table.title} on {report.title}")
            for report in reports
            for table in report.tables
            if table.is_main
        ],
        failures={
            f"{report.title}, {run}": reason
            for report in reports
            for run, reason in report.failures.items()
        },
    )
    _write_common(folder, overview, {})
    return overview


def write_combined_table(folder: Path, reports: list[Report]) -> None:
    """Write combined.tex: models by the `reports`' data sets, labelled after `folder`."""
    headlines = [report.headline for report in reports if report.headline]
    groups = [(table.title, len(table.header[1:])) for table in headlines]
    label = "tab:" + re.sub(r"[^A-Za-z0-9]+", "-", folder.absolute().name)
    write_text(folder / "combined.tex", as_one_float(combined_table(headlines), groups, label))


def _write_common(folder: Path, report: Report, pictures: dict[str, bytes]) -> None:
    write_text(folder / "results.csv", as_csv(report.results))
    write_text(folder / "table.csv", as_csv(report.summary))
    write_text(folder / "table.md", as_markdown(report.tables))
    write_text(folder / "table.tex", as_latex(report.tables))
    page = render_page(report.title, report.tables, report.failures, pictures)
    write_text(folder / "report.html", page)
