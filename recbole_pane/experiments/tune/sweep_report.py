"""trials.csv, and a plot of each setting against the score."""

import math
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from recbole_pane.experiments.tune.trials import FINISHED, Trial
from recbole_pane.output.figures import figure, log_scale, save
from recbole_pane.output.files import write_text
from recbole_pane.output.text import as_csv
from recbole_pane.settings.space import Dimension, Space, axis_labels, is_number

_PLOTS_A_ROW = 3


def write_sweep_report(folder: Path, trials: list[Trial], space: Space, metric: str) -> None:
    """Write to `folder` the `trials` of a search of `space`, whose scores are of `metric`."""
    rows = [
        {"trial": trial.number, "score": trial.score, "status": trial.status}
        | trial.settings
        | {"epochs_run": trial.epochs, "seconds": trial.seconds, "error": trial.error}
        for trial in trials
    ]
    write_text(folder / "trials.csv", as_csv(pd.DataFrame(rows)))

    scored = [trial for trial in trials if trial.score is not None]
    n_rows = math.ceil(len(space) / _PLOTS_A_ROW)
    n_columns = min(len(space), _PLOTS_A_ROW)
    with figure(10, 0.5 + 2.8 * n_rows) as drawn:
        for place, (name, dimension) in enumerate(space.items(), 1):
            axes = drawn.add_subplot(n_rows, n_columns, place, xlabel=name, ylabel=metric)
            plot_setting(axes, name, dimension, scored)
        drawn.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
        save(drawn, folder / "settings.png")


def plot_setting(axes: Axes, name: str, dimension: Dimension, scored: list[Trial]) -> None:
    """Draw on `axes` the `scored` trials against the setting `name`, which spans `dimension`."""
    tried = [trial.settings[name] for trial in scored]
    is_numeric = dimension.kind != "choice" and all(map(is_number, tried))
    if not is_numeric:
        axes.xaxis.update_units(axis_labels([*dimension.extremes, *tried]))
    others = [trial for trial in scored if trial.number]
    groups = [
        ("defaults", "*", 110, [trial for trial in scored if trial.number == 0]),
        ("finished", "o", 30, [trial for trial in others if trial.status == FINISHED]),
        ("stopped early", "x", 30, [trial for trial in others if trial.status != FINISHED]),
    ]
    for label, marker, size, members in groups:
        if members:
            values = [trial.settings[name] for trial in members]
            places = values if is_numeric else [str(value) for value in values]
            scores = [trial.scores[-1] for trial in members]
            axes.scatter(places, scores, size, marker=marker, label=label)
    if dimension.kind == "loguniform" and is_numeric and _spans_a_decade(tried):
        log_scale(axes.xaxis)


def _spans_a_decade(values: list[float]) -> bool:
    """A shorter logarithmic axis gets too few ticks, or ticks that overlap."""
    return bool(values) and 0 < 10 * min(values) <= max(values)
