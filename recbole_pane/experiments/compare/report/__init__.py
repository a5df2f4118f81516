"""A comparison's tables, plots and page."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from recbole_pane.experiments.compare.outcome import Outcome
from recbole_pane.experiments.compare.report import plots
from recbole_pane.experiments.compare.report.latex import as_latex, as_one_float
from recbole_pane.experiments.compare.report.markup import as_html, as_markdown
from recbole_pane.experiments.compare.report.tables import Table, build_tables, combined_table
from recbole_pane.experiments.compare.statistics import COSTS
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


def write_report(folder: Path, outcome: Outcome, with_lists: bool = False) -> Report:
    """Write to `folder` every file about one data set's `outcome`; lists.csv only `with_lists`."""

    def with_tuning(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(tuning=frame["model"].map(outcome.tuning))

    results = outcome.results.drop(columns="depends_on_seed").round(dict.fromkeys(COSTS, 2))
    summary = outcome.summary
    for name, group in outcome.groups.items():
        figures = group.drop(columns=["runs", "samples"])
        summary = summary.merge(figures, "left", ["model", "metric"], suffixes=("", f"_{name}"))
    report = Report(
        title=outcome.dataset,
        results=with_tuning(results),
        summary=with_tuning(summary),
        tables=build_tables(outcome),
        failures={str(run): reason for run, reason in outcome.failures.items()},
    )
    write_text(folder / "users.csv", as_csv(with_tuning(outcome.users)))
    if with_lists and outcome.records:
        write_text(folder / "lists.csv", as_csv(_lists(outcome)))
    runs = [
        run._asdict() | {"tuning": outcome.tuning[run.model], "settings": outcome.settings[run]}
        for run in outcome.records
    ]
    write_text(folder / "settings.json", json.dumps(runs, indent=1) + "\n")
    if any(outcome.points.values()):
        write_text(folder / "vary.csv", as_csv(outcome.sensitivity))

    pictures = plots.draw_all(outcome)
    for name, picture in pictures.items():
        for kind, content in picture.items():
            with atomic_file(folder / f"{name}.{kind}") as file:
                file.write(content)
    _write_common(folder, report, {name: picture["png"] for name, picture in pictures.items()})
    return report


def _lists(outcome: Outcome) -> pd.DataFrame:
    """A row for each place of each test user's list, in each run."""
    by_run = []
    for run, record in outcome.records.items():
        items = record["lists"]["items"].numpy()
        users, places = items.nonzero()
        columns = {
            "user_id": record["users"].take(users).to_pandas(),
            "rank": places + 1,
            "item_id": record["lists"]["ids"].take(items[users, places]).to_pandas(),
        }
        by_run.append(pd.DataFrame(run._asdict() | columns))
    return pd.concat(by_run)


def write_overview(folder: Path, reports: list[Report]) -> Report:
    """Write to `folder` the test results of all the data sets' `reports`, one after another."""
    overview = Report(
        title=", ".join(report.title for report in reports),
        results=_stacked({report.title: report.results for report in reports}),
        summary=_stacked({report.title: report.summary for report in reports}),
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


def _stacked(by_dataset: dict[str, pd.DataFrame]) -> pd.DataFrame:
    whole = pd.concat(by_dataset, names=["dataset"]).reset_index(level="dataset")
    return whole.reset_index(drop=True)


def write_combined_table(folder: Path, outcomes: list[Outcome]) -> None:
    """Write combined.tex: models by the `outcomes`' data sets, labelled after `folder`."""
    label = "tab:" + re.sub(r"[^A-Za-z0-9]+", "-", folder.absolute().name)
    write_text(folder / "combined.tex", as_one_float(*combined_table(outcomes), label))


def _write_common(folder: Path, report: Report, pictures: dict[str, bytes]) -> None:
    write_text(folder / "results.csv", as_csv(report.results))
    write_text(folder / "table.csv", as_csv(report.summary))
    write_text(folder / "table.md", as_markdown(report.tables))
    write_text(folder / "table.tex", as_latex(report.tables))
    page = as_html(report.title, report.tables, report.failures, pictures)
    write_text(folder / "report.html", page)
