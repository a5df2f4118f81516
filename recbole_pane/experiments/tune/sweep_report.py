"""trials.csv, and a plot of each setting against the score."""

from pathlib import Path

import pandas as pd

from recbole_pane.experiments.tune.trials import FINISHED, Trial
from recbole_pane.figures import figure, log_scale, save
from recbole_pane.files import write_text
from recbole_pane.settings.space import Space
from recbole_pane.text import as_csv

_PLOTS_A_ROW = 3


def write_sweep_report(folder: Path, trials: list[Trial], space: Space, metric: str) -> None:
    rows = [
        {"trial": t.number, "score": t.score, "status": t.status, **t.settings}
        | {"epochs_run": t.epochs, "seconds": t.seconds, "error": t.error}
        for t in trials
    ]
    write_text(folder / "trials.csv", as_csv(pd.DataFrame(rows)))
    scored, n_rows = [t for t in trials if t.score is not None], -(-len(space) // _PLOTS_A_ROW)
    groups = [
        ("defaults", "*", [t for t in scored if t.number == 0]),
        ("finished", "o", [t for t in scored if t.number and t.status == FINISHED]),
        ("stopped early", "x", [t for t in scored if t.number and t.status != FINISHED]),
    ]
    with figure(10, 0.5 + 2.8 * n_rows) as drawn:
        for place, (name, dimension) in enumerate(space.items(), 1):
            axes = drawn.add_subplot(
                n_rows, min(len(space), _PLOTS_A_ROW), place, xlabel=name, ylabel=metric
            )
            are_numbers = dimension.kind != "choice" and all(
                type(t.settings[name]) in (int, float) for t in scored
            )
            if dimension.kind == "choice":
                axes.xaxis.update_units([str(option) for option in dimension.values])
            for label, marker, members in groups:
                values = [
                    t.settings[name] if are_numbers else str(t.settings[name]) for t in members
                ]
                if members:
                    axes.scatter(
                        values,
                        [t.scores[-1] for t in members],
                        110 if marker == "*" else 30,
                        marker=marker,
                        label=label,
                    )
            if (
                dimension.kind == "loguniform"
                and are_numbers
                and scored
                and all(t.settings[name] > 0 for t in scored)
            ):
                log_scale(axes.xaxis)
        drawn.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
        save(drawn, folder / "settings.png")
