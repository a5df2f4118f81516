"""The tables that people read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from recbole_pane.experiments.compare.outcome import Outcome
from recbole_pane.experiments.compare.report.statistics import (
    COSTS,
    by_activity,
    is_smaller_better,
)
from recbole_pane.settings.layers import usual_k

_LEVEL = 0.05
_HEADINGS = {
    "train_seconds": "training (s)",
    "test_seconds": "test (s)",
    "memory_mb": "peak memory (MB)",
}
_MEANS_NOTE = (
    "Mean ± standard deviation over the runs, of which identical ones count once; the best is "
    f"bold. A dagger marks a model that beats the best other one at the {_LEVEL} level."
)
_GROUP_NOTES = {
    "known": "Test users with training rows.",
    "new": "Test users with no training rows.",
}
_COSTS_NOTE = (
    "Training includes validation and any refit. Memory is the whole process's, or the tensors' "
    "on a GPU."
)
_TESTS_NOTE = (
    "One-sided paired t-tests over users, each averaged over the runs; over folds or seeds for a "
    "metric with no value for a user. Holm's correction covers all the models within each metric."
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
    is_cost = summary["metric"].isin(COSTS)
    main = [_means(summary[~is_cost], 4, "Test results", _MEANS_NOTE)]
    for name, group in groups.items():
        note = f"{_GROUP_NOTES[name]} {_MEANS_NOTE}"
        main.append(_means(group, 4, f"{name.capitalize()} users", note))
    tables = [
        *(replace(table, is_main=True) for table in main),
        _tests(summary[~is_cost]),
        _means(summary[is_cost], 2, "Time and memory", _COSTS_NOTE),
        _activity(outcome),
    ]
    return [
        replace(table, note=f"{table.note} {outcome.note}")
        for table in tables
        if table is not None and table.rows
    ]


def _means(summary: pd.DataFrame, places: int, title: str, note: str) -> Table:
    rows = {model: [Cell(model)] for model in summary["model"]}
    header = ["model"]
    for metric, column in summary.groupby("metric", sort=False):
        header.append(_HEADINGS.get(str(metric), str(metric)))
        means = column["mean"]
        best = means.min() if is_smaller_better(str(metric)) else means.max()
        for _, row in column.iterrows():
            rows[row["model"]].append(Cell(_mean_text(row, places), row["mean"] == best))
    return Table(title, note, header, list(rows.values()))


def _mean_text(row: pd.Series, places: int) -> str:
    if pd.isna(row["mean"]):
        return "n/a"
    text = f"{row['mean']:.{places}f}"
    if pd.notna(row["std"]):
        text += f" ± {row['std']:.{places}f}"
    if row["p_holm"] < _LEVEL:
        text += "†"
    return text


def _tests(summary: pd.DataFrame) -> Table:
    rows = []
    for metric, tested in summary.dropna(subset="against").groupby("metric", sort=False):
        ranked = tested.sort_values("mean", ascending=is_smaller_better(str(metric)), kind="stable")
        best = ranked.iloc[0]
        p_values = ["n/a" if pd.isna(p) else f"{p:.2g}" for p in (best["p"], best["p_holm"])]
        rows.append(
            [Cell(str(text)) for text in (metric, best["model"], best["against"], *p_values)]
        )
    return Table("Paired tests", _TESTS_NOTE, ["metric", "best", "against", "p", "p (Holm)"], rows)


def _activity(outcome: Outcome) -> Table | None:
    metric = f"ndcg@{usual_k(outcome.config['topk'])}"
    means = by_activity(outcome.records, metric)
    if means is None:
        return None
    best = means.max()
    rows = []
    for model, values in means.iterrows():
        cells = [Cell(f"{value:.4f}", value == best[group]) for group, value in values.items()]
        rows.append([Cell(str(model)), *cells])
    note = f"{metric} for quartiles of the users with training ratings, by their number."
    return Table("By user activity", note, ["model", *means.columns], rows)
