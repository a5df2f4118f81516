"""The tables that people read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from recbole_pane.experiments.compare.outcome import Outcome
from recbole_pane.experiments.compare.report.frames import results_frame
from recbole_pane.experiments.compare.report.significance import LEVEL
from recbole_pane.experiments.compare.report.statistics import (
    COSTS,
    by_activity,
    is_smaller_better,
)

# Among fewer users than this, the best mean says too little to be made bold.
_FEWEST_USERS = 30
_HEADINGS = {
    "train_seconds": "training (s)",
    "test_seconds": "test (s)",
    "memory_mb": "peak memory (MB)",
}
_MARKS_NOTE = (
    f"The best is bold, given {_FEWEST_USERS} users or more. † marks a difference from the first "
    f"model at the {LEVEL} level, and ‡ a model that reached its last epoch before it stopped."
)
_MEANS_NOTE = (
    f"Mean ± standard deviation over the runs, of which identical ones count once. {_MARKS_NOTE}"
)
_GROUP_NOTES = {
    "known": "Test users with training rows.",
    "new": "Test users with no training rows.",
}
_COSTS_NOTE = (
    "Training includes validation and any refit. Memory is the whole process's, or the tensors' "
    "on a GPU."
)
_TRAINING_NOTE = (
    "The range over the runs. A run at its cap reached its last epoch before its stopping rule "
    "ended it, and might gain from more. γ is the weight of likely dislikes in the ranking."
)
_TESTS_NOTE = (
    "Each model less the first, with a two-sided t-test whose variance counts both the users and "
    "the seeds or folds. A trained model that ran once has no test: give --seeds 2 or more. "
    "Holm's correction covers the models within each metric."
)


class Cell(NamedTuple):
    text: str
    is_best: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    header: list[str]
    rows: list[list[Cell]]
    is_main: bool = False  # whether it is repeated in the overview of several data sets


def build_tables(
    outcome: Outcome, summary: pd.DataFrame, groups: Mapping[str, pd.DataFrame]
) -> list[Table]:
    """The tables of an `outcome`, from its `summary` and those of its `groups` of users."""
    if summary.empty:
        return []
    places = outcome.shared.metric_decimal_place
    is_cost = summary["metric"].isin(COSTS)
    titled = {"Test results": (summary[~is_cost], "")}
    titled |= {
        f"{name.capitalize()} users": (each, _GROUP_NOTES[name]) for name, each in groups.items()
    }
    tables = []
    for title, (figures, about) in titled.items():
        note = f"{about} {_count_of_users(figures)} {_MEANS_NOTE}".lstrip()
        table = _means(figures, places, title, note, _capped(outcome))
        tables.append(replace(table, is_main=True))
    tables += [
        _tests(summary[~is_cost], places),
        _training(outcome),
        _means(summary[is_cost], 2, "Time and memory", _COSTS_NOTE),
        _activity(outcome, places),
    ]
    return [
        replace(table, note=f"{table.note} {outcome.protocol} {outcome.note}")
        for table in tables
        if table.rows
    ]


def headline_table(outcome: Outcome, summary: pd.DataFrame) -> Table:
    """The few means that stand for the `outcome`'s data set in the table of all data sets."""
    k = outcome.shared.usual_k
    figures = summary[summary["metric"].isin([f"recall@{k}", f"ndcg@{k}"])]
    if figures.empty:
        figures = summary[summary["metric"] == outcome.shared.valid_metric.lower()]
    note = f"{_count_of_users(figures)} {outcome.protocol} {outcome.note}"
    places = outcome.shared.metric_decimal_place
    return _means(figures.assign(std=None), places, outcome.dataset, note, _capped(outcome))


def combined_table(headlines: list[Table]) -> Table:
    """Models by data sets, from each one's `headline_table`."""
    labels = dict.fromkeys(row[0].text.removesuffix("‡") for each in headlines for row in each.rows)
    rows = {label: [Cell(label)] for label in labels}
    for table in headlines:
        cells = {}
        for name, *figures in table.rows:
            # A model may reach its cap on one data set alone.
            mark = "‡" * name.text.endswith("‡")
            cells[name.text.removesuffix("‡")] = [
                cell._replace(text=cell.text + mark) for cell in figures
            ]
        for label, row in rows.items():
            row += cells.get(label, [Cell("n/a")] * len(table.header[1:]))
    header = ["model", *(metric for table in headlines for metric in table.header[1:])]
    notes = " ".join(f"{table.title}: {table.note}" for table in headlines)
    note = f"Means over the runs. {_MARKS_NOTE} {notes}"
    return Table("Test results", note, header, list(rows.values()))


def _capped(outcome: Outcome) -> set[str]:
    return {run.model for run, record in outcome.records.items() if record["training"]["at_cap"]}


def _count_of_users(summary: pd.DataFrame) -> str:
    counts = summary["users"]
    by_metric = ", by metric" if counts.nunique() > 1 else ""
    return f"Users: {_span(counts)}{by_metric}."


def _span(values: pd.Series) -> str:
    values = values.dropna()
    ends = dict.fromkeys(f"{end:,.7g}" for end in (values.min(), values.max()))
    return " to ".join(ends) if len(values) else "n/a"


def _means(
    summary: pd.DataFrame, places: int, title: str, note: str, capped: Collection[str] = ()
) -> Table:
    rows = {model: [Cell(model + "‡" * (model in capped))] for model in summary["model"]}
    header = ["model"]
    for metric, column in summary.groupby("metric", sort=False):
        header.append(_HEADINGS.get(str(metric), str(metric)))
        means = column["mean"]
        best = means.min() if is_smaller_better(str(metric)) else means.max()
        for _, row in column.iterrows():
            is_best = row["mean"] == best and row["users"] >= _FEWEST_USERS
            rows[row["model"]].append(Cell(_mean_text(row, places), is_best))
    return Table(title, note, header, list(rows.values()))


def _mean_text(row: pd.Series, places: int) -> str:
    if pd.isna(row["mean"]):
        return "n/a"
    text = f"{row['mean']:.{places}f}"
    if pd.notna(row["std"]):
        text += f" ± {row['std']:.{places}f}"
    if row["p"] < LEVEL:
        text += "†"
    return text


def _tests(summary: pd.DataFrame, places: int) -> Table:
    rows = []
    for _, row in summary.dropna(subset="difference").iterrows():
        test = ["n/a"] * 3
        if pd.notna(row["p"]):
            interval = f"{row['low']:+.{places}f} to {row['high']:+.{places}f}"
            test = [interval, f"{row['p']:.2g}", f"{row['p_holm']:.2g}"]
        texts = row["model"], row["metric"], f"{row['difference']:+.{places}f}", *test
        rows.append(list(map(Cell, texts)))
    header = ["model", "metric", "difference", "95% interval", "p", "p (Holm)"]
    return Table(f"Paired tests against {summary['model'].iloc[0]}", _TESTS_NOTE, header, rows)


def _training(outcome: Outcome) -> Table:
    rows = []
    for model, runs in results_frame(outcome.records).groupby("model", sort=False):
        if runs[["best_epoch", "gamma"]].notna().any(axis=None):
            at_cap = f"{runs['at_cap'].eq(True).sum()} of {len(runs)}"
            gammas = runs["gamma"].astype(float).round(2)
            texts = str(model), _span(runs["best_epoch"]), at_cap, _span(gammas)
            rows.append(list(map(Cell, texts)))
    return Table("Training", _TRAINING_NOTE, ["model", "best epoch", "runs at the cap", "γ"], rows)


def _activity(outcome: Outcome, places: int) -> Table:
    metric = f"ndcg@{outcome.shared.usual_k}"
    means = by_activity(outcome.records, metric)
    best = means.max()
    rows = []
    for model, values in means.iterrows():
        cells = [
            Cell(f"{value:.{places}f}", value == best[group] and group[1] >= _FEWEST_USERS)
            for group, value in values.items()
        ]
        rows.append([Cell(str(model)), *cells])
    counts = ", ".join(f"{n_users:,}" for _, n_users in means.columns)
    note = f"{metric} for quartiles of the users with training ratings. Users: {counts}."
    return Table("By user activity", note, ["model", *(name for name, _ in means.columns)], rows)
