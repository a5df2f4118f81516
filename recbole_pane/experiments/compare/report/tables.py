"""The tables that people read."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd
from recbole.evaluator.register import smaller_metrics

from recbole_pane.experiments.compare.outcome import Outcome
from recbole_pane.experiments.compare.significance import LEVEL
from recbole_pane.experiments.compare.statistics import COSTS, by_activity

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


def build_tables(outcome: Outcome) -> list[Table]:
    """Those that the `outcome` has rows for."""
    if not outcome.records:
        return []
    places = outcome.shared.metric_decimal_place
    is_cost = outcome.summary["metric"].isin(COSTS)
    results = outcome.summary[~is_cost]
    tables = [_results(outcome, "Test results", results)]
    for name, group in outcome.groups.items():
        tables.append(_results(outcome, f"{name.capitalize()} users", group, _GROUP_NOTES[name]))
    tables += [
        _tests(results, places),
        _training(outcome),
        Table("Time and memory", _COSTS_NOTE, *_means(outcome.summary[is_cost], 2)),
        _activity(outcome, places),
    ]
    return [replace(table, note=f"{table.note} {outcome.note}") for table in tables if table.rows]


def _results(outcome: Outcome, title: str, summary: pd.DataFrame, about: str = "") -> Table:
    header, rows = _means(summary, outcome.shared.metric_decimal_place)
    marked = [[Cell(name.text + _cap_mark(outcome, name.text)), *cells] for name, *cells in rows]
    note = f"{about} {_count_of_users(summary)} {_MEANS_NOTE}".lstrip()
    return Table(title, note, header, marked, is_main=True)


def combined_table(outcomes: list[Outcome]) -> tuple[Table, list[tuple[str, int]]]:
    """Models by data sets, with a few means for each; and each data set's number of columns."""
    rows = {run.model: [Cell(run.model)] for outcome in outcomes for run in outcome.records}
    header = ["model"]
    notes = [f"Means over the runs. {_MARKS_NOTE}"]
    groups = []
    for outcome in outcomes:
        figures = _headline(outcome)
        (_, *metrics), means = _means(figures, outcome.shared.metric_decimal_place)
        cells = {name.text: own for name, *own in means}
        for model, row in rows.items():
            own = cells.get(model, [Cell("n/a")] * len(metrics))
            row += [cell._replace(text=cell.text + _cap_mark(outcome, model)) for cell in own]
        header += metrics
        notes.append(f"{outcome.dataset}: {_count_of_users(figures)} {outcome.note}")
        groups.append((outcome.dataset, len(metrics)))
    return Table("Test results", " ".join(notes), header, list(rows.values())), groups


def _headline(outcome: Outcome) -> pd.DataFrame:
    summary = outcome.summary.assign(std=None)
    k = outcome.shared.usual_k
    figures = summary[summary["metric"].isin([f"recall@{k}", f"ndcg@{k}"])]
    if figures.empty:
        return summary[summary["metric"] == outcome.shared.valid_metric.lower()]
    return figures


def _cap_mark(outcome: Outcome, model: str) -> str:
    own = (record for run, record in outcome.records.items() if run.model == model)
    return "‡" * any(record["training"]["at_cap"] for record in own)


def _count_of_users(summary: pd.DataFrame) -> str:
    counts = summary["users"]
    by_metric = ", by metric" if counts.nunique() > 1 else ""
    return f"Users: {_span(counts)}{by_metric}."


def _span(values: pd.Series) -> str:
    values = values.dropna()
    ends = dict.fromkeys(f"{end:,.7g}" for end in (values.min(), values.max()))
    return " to ".join(ends) if len(values) else "n/a"


def _means(summary: pd.DataFrame, places: int) -> tuple[list[str], list[list[Cell]]]:
    """A header, and a row for each model."""
    rows = {model: [Cell(model)] for model in summary["model"]}
    header = ["model"]
    for metric, column in summary.groupby("metric", sort=False):
        header.append(_HEADINGS.get(str(metric), str(metric)))
        is_smaller_better = metric in COSTS or str(metric).partition("@")[0] in smaller_metrics
        best = column["mean"].min() if is_smaller_better else column["mean"].max()
        for _, row in column.iterrows():
            is_best = row["mean"] == best and row["users"] >= _FEWEST_USERS
            rows[row["model"]].append(Cell(_mean_text(row, places), is_best))
    return header, list(rows.values())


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
    for model, runs in outcome.results.groupby("model", sort=False):
        if runs[["best_epoch", "gamma"]].notna().any(axis=None):
            at_cap = f"{runs['at_cap'].eq(True).sum()} of {len(runs)}"
            gammas = runs["gamma"].astype(float).round(2)
            texts = str(model), _span(runs["best_epoch"]), at_cap, _span(gammas)
            rows.append(list(map(Cell, texts)))
    return Table("Training", _TRAINING_NOTE, ["model", "best epoch", "runs at the cap", "γ"], rows)


def _activity(outcome: Outcome, places: int) -> Table:
    metric = f"ndcg@{outcome.shared.usual_k}"
    means = by_activity(outcome.users, metric)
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
