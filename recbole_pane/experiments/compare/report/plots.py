"""The report's plots."""

import math
import textwrap
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from recbole_pane.experiments.compare.outcome import Outcome, Record
from recbole_pane.output.figures import DISLIKE_COLOUR, LIKE_COLOUR, figure, log_scale, rendered
from recbole_pane.output.text import for_terminal
from recbole_pane.settings.space import axis_labels, is_number

NAMES = ("curves", "dislikes", "disinterest", "vary")
KINDS = ("png", "pdf")
Picture = dict[str, bytes]  # a file of each kind

_MARKERS = "osD^vP<X>hp"
_PANELS_A_ROW = 4
_LOGARITHMIC_RATIO = 30


def draw_all(outcome: Outcome) -> dict[str, Picture]:
    """The plots that the `outcome` has data for, by name."""
    if not outcome.records:
        return {}
    models: dict[str, list[Record]] = {}
    for run, record in outcome.records.items():
        models.setdefault(run.model, []).append(record)
    k = outcome.shared.usual_k
    valid_metric = outcome.shared.valid_metric
    metrics = [valid_metric.lower(), f"ndcg@{k}", f"dislike@{k}"]
    pictures = [
        _learning_curves(models, valid_metric),
        _accuracy_against_dislikes(models, k),
        _disinterest_scores(models),
        _sensitivity(outcome.sensitivity, metrics),
    ]
    return {name: picture for name, picture in zip(NAMES, pictures, strict=True) if picture}


def _shown(label: str) -> str:
    return textwrap.fill(for_terminal(label), 30, max_lines=3, placeholder="…")


def _picture(drawn: Figure) -> Picture:
    # Journals refuse Matplotlib's usual Type 3 fonts.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        return {kind: rendered(drawn, kind) for kind in KINDS}


def _style(number: int) -> dict[str, Any]:
    colour = matplotlib.colormaps["tab20"](2 * number % 20 + number // 10 % 2)
    return {"color": colour, "marker": _MARKERS[number % len(_MARKERS)]}


def _learning_curves(models: dict[str, list[Record]], metric: str) -> Picture | None:
    curves = [np.array(runs[0]["curve"]).reshape(-1, 2) for runs in models.values()]
    if not any(map(len, curves)):
        return None
    with figure(9, 4.5) as drawn:
        axes = drawn.add_subplot(xlabel="wall time (s)", ylabel=f"validation {metric}")
        lines = []
        for number, curve in enumerate(curves):
            last = [-1] if len(curve) else []
            lines += axes.plot(*curve.T, markevery=last, **_style(number))
        log_scale(axes.xaxis)
        drawn.legend(lines, list(map(_shown, models)), loc="outside right upper")
        return _picture(drawn)


def _accuracy_against_dislikes(models: dict[str, list[Record]], k: int) -> Picture | None:
    names = [f"dislike@{k}", f"ndcg@{k}"]
    if not all(name in runs[0]["test"] for runs in models.values() for name in names):
        return None
    with figure(9, 4.8) as drawn:
        axes = drawn.add_subplot(xlabel=f"{names[0]} (lower is better)", ylabel=names[1])
        markers = []
        paths = []
        for number, runs in enumerate(models.values()):
            point = np.mean([[run["test"][name] for name in names] for run in runs], axis=0)
            markers += axes.plot(*point, linestyle="", markersize=8, **_style(number))
            if "tightening" in runs[0]:
                path = np.mean([run["tightening"] for run in runs], axis=0)
                axes.plot(*path[:, 1:].T, ".-", color=_style(number)["color"], linewidth=1)
                paths.append(path)
        if paths:
            # Labels on every line would cover one another.
            _label_gammas(axes, paths[0])
        axes.margins(0.1)
        drawn.legend(markers, list(map(_shown, models)), loc="outside right upper")
        return _picture(drawn)


def _label_gammas(axes: Axes, path: np.ndarray) -> None:
    for gamma, x, y in path[[0, len(path) // 2, -1]]:
        axes.annotate(f"γ = {gamma:g}", (x, y), (-6, 6), textcoords="offset points", ha="right")


def _disinterest_scores(models: dict[str, list[Record]]) -> Picture | None:
    panels = {
        model: runs[0]["disinterest"] for model, runs in models.items() if "disinterest" in runs[0]
    }
    if not panels:
        return None
    n_rows = math.ceil(len(panels) / _PANELS_A_ROW)
    n_columns = min(len(panels), _PANELS_A_ROW)
    with figure(10, 0.6 + 1.9 * n_rows) as drawn:
        for place, (model, (edges, *counts)) in enumerate(panels.items(), 1):
            axes = drawn.add_subplot(n_rows, n_columns, place, yticks=[])
            axes.set_title(_shown(model), fontsize="medium")
            axes.locator_params("x", nbins=4)
            shapes = []
            for count, colour in zip(counts, (LIKE_COLOUR, DISLIKE_COLOUR), strict=True):
                shares = count / count.sum().clamp(min=1)
                shapes.append(
                    axes.stairs(shares.numpy(), edges.numpy(), fill=True, alpha=0.5, color=colour)
                )
        labels = ["held-out likes", "held-out dislikes"]
        drawn.legend(shapes, labels, loc="outside upper center", ncols=2)
        return _picture(drawn)


def _sensitivity(frame: pd.DataFrame, wanted: list[str]) -> Picture | None:
    """A row of panels for each varied setting, and a column for each metric."""
    settings = frame["setting"].dropna().unique()
    if not len(settings):
        return None
    metrics = [metric for metric in dict.fromkeys(wanted) if metric in frame["metric"].array]
    styles = {model: _style(number) for number, model in enumerate(frame["model"].unique())}
    with figure(2 + 3 * len(metrics), 0.4 + 2.6 * len(settings)) as drawn:
        grid = drawn.subplots(len(settings), len(metrics), squeeze=False)
        for setting, row in zip(settings, grid, strict=True):
            for metric, axes in zip(metrics, row, strict=True):
                axes.set(xlabel=setting, ylabel=f"test {metric}")
                _draw_lines(axes, frame[frame["metric"] == metric], setting, styles)
        varied = set(frame.dropna(subset="setting")["model"])
        keys = [
            Line2D([], [], **style)
            if model in varied
            else Line2D([], [], color=style["color"], linestyle="--")
            for model, style in styles.items()
        ]
        drawn.legend(keys, list(map(_shown, styles)), loc="outside right upper")
        return _picture(drawn)


def _draw_lines(
    axes: Axes, frame: pd.DataFrame, setting: str, styles: dict[str, dict[str, Any]]
) -> None:
    points = frame[frame["setting"] == setting]
    values = list(points["value"])
    if all(map(is_number, values)):
        places = {str(value): value for value in values}
        if min(values) > 0 and max(values) / min(values) >= _LOGARITHMIC_RATIO:
            log_scale(axes.xaxis)
    else:
        places = {label: number for number, label in enumerate(axis_labels(values))}
    points = points.assign(place=[places[str(value)] for value in values]).sort_values("place")
    for model, line in points.groupby("model", sort=False):
        spread = line["std"].fillna(0)
        axes.errorbar(line["place"], line["mean"], spread, capsize=3, **styles[str(model)])
    for _, level in frame[frame["setting"].isna()].iterrows():
        axes.axhline(level["mean"], color=styles[level["model"]]["color"], linestyle="--")
    axes.set_xticks(list(places.values()), list(places))
