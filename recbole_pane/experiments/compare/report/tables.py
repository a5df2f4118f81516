"""The tables that people read, and their Markdown and LaTeX."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from recbole_pane.experiments.compare.report.statistics import (
    COSTS,
    Records,
    by_activity,
    is_smaller_better,
)
from recbole_pane.settings.layers import usual_k
from recbole_pane.text import for_latex, for_markdown

_LEVEL = 0.05
_HEADINGS = {
    "train_seconds": "training (s)",
    "test_seconds": "test (s)",
    "memory_mb": "peak memory (MB)",
}


class Cell(NamedTuple):
    text: str
    is_best: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    header: list[str]
    rows: list[list[Cell]]


def build_tables(records: Records, summary: pd.DataFrame, config: Any) -> list[Table]:
    is_cost = summary["metric"].isin(COSTS)
    tables = [
        _means(
            summary[~is_cost],
            4,
            "Test results",
            "Mean ± standard deviation over the runs; the best is bold. A dagger marks a model "
            f"that beats the best other one at the {_LEVEL} level.",
        ),
        _tests(summary[~is_cost]),
        _means(
            summary[is_cost],
            2,
            "Time and memory",
            "Training includes validation and any refit. Memory is the whole process's, or the "
            "tensors' on a GPU.",
        ),
    ]
    metric = f"ndcg@{usual_k(config['topk'])}"
    if (activity := by_activity(records, metric)) is not None:
        rows = [
            [
                Cell(str(model)),
                *(
                    Cell(f"{value:.4f}", value == best)
                    for value, best in zip(values, activity.max(), strict=True)
                ),
            ]
            for model, values in activity.iterrows()
        ]
        tables.append(
            Table(
                "By user activity",
                f"{metric} for quartiles of users, by their training ratings.",
                ["model", *activity.columns],
                rows,
            )
        )
    return [table for table in tables if table.rows]


def _means(summary: pd.DataFrame, places: int, title: str, note: str) -> Table:
    def cell(row: Any) -> Cell:
        if pd.isna(row.mean):
            return Cell("n/a")
        means = summary.loc[summary["metric"] == row.metric, "mean"]
        spread = "" if pd.isna(row.std) else f" ± {row.std:.{places}f}"
        best = means.min() if is_smaller_better(row.metric) else means.max()
        return Cell(f"{row.mean:.{places}f}{spread}{'†' * (row.p_holm < _LEVEL)}", row.mean == best)

    rows = [
        [Cell(str(model)), *map(cell, own.itertuples())]
        for model, own in summary.groupby("model", sort=False)
    ]
    return Table(
        title, note, ["model", *(_HEADINGS.get(m, m) for m in summary["metric"].unique())], rows
    )


def _tests(summary: pd.DataFrame) -> Table:
    rows = []
    for metric, tested in summary.dropna(subset="p").groupby("metric", sort=False):
        best = tested.sort_values(
            "mean", ascending=is_smaller_better(str(metric)), kind="stable"
        ).iloc[0]
        texts = metric, best["model"], best["against"], f"{best['p']:.2g}", f"{best['p_holm']:.2g}"
        rows.append([Cell(str(text)) for text in texts])
    note = (
        "One-sided paired t-tests over users, each averaged over the runs; over runs for a "
        "metric with no value for a user. Holm's correction covers every model and metric, which "
        "table.csv lists."
    )
    return Table("Paired tests", note, ["metric", "best", "against", "p", "p (Holm)"], rows)


def as_markdown(table: Table) -> str:
    def line(texts: Any) -> str:
        return f"| {' | '.join(texts)} |"

    body = [
        line(f"**{for_markdown(c.text)}**" if c.is_best else for_markdown(c.text) for c in row)
        for row in table.rows
    ]
    head = [line(map(for_markdown, table.header)), "|---" * len(table.header) + "|"]
    return "\n".join([f"### {table.title}", "", *head, *body, "", table.note, ""])


def as_latex(table: Table) -> str:
    def typeset(text: str) -> str:
        return for_latex(text).replace("±", r"$\pm$").replace("†", r"$^\dagger$")

    def line(cells: Any) -> str:
        return (
            " & ".join(
                rf"\textbf{{{typeset(c.text)}}}" if c.is_best else typeset(c.text) for c in cells
            )
            + r" \\"
        )

    return "\n".join([
        r"\begin{table*}\centering\small",
        rf"\caption{{{table.title}. {typeset(table.note)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}\hline",
        line(map(Cell, table.header)) + r" \hline",
        *map(line, table.rows),
        r"\hline\end{tabular}\end{table*}",
        "",
    ])  # fmt: skip
