"""The report's three plots, as PNG."""

from typing import Any

import matplotlib
import numpy as np

from recbole_pane.experiments.compare.report.statistics import Records
from recbole_pane.figures import DISLIKE_COLOUR, LIKE_COLOUR, figure, log_scale, rendered
from recbole_pane.text import for_terminal

_MARKERS = "osD^vP<X>hp"
_PANELS_A_ROW = 4


def _by_model(records: Records) -> dict[str, list[Any]]:
    runs: dict[str, list[Any]] = {}
    for run, record in records.items():
        runs.setdefault(for_terminal(run.model)[:60], []).append(record)
    return runs


def _style(number: int) -> dict[str, Any]:
    colour = matplotlib.colormaps["tab20"](2 * number % 20 + number // 10 % 2)
    return {"color": colour, "marker": _MARKERS[number % len(_MARKERS)]}


def learning_curves(records: Records, metric: str) -> bytes | None:
    curves = {
        model: np.array(runs[0]["curve"]).reshape(-1, 2)
        for model, runs in _by_model(records).items()
    }
    if not any(map(len, curves.values())):
        return None
    with figure(9, 4.5) as drawn:
        axes = drawn.add_subplot(xlabel="wall time (s)", ylabel=f"validation {metric}")
        lines = [
            axes.plot(*curve.T, markevery=[-1][: len(curve)], **_style(n))[0]
            for n, curve in enumerate(curves.values())
        ]
        log_scale(axes.xaxis)
        drawn.legend(lines, list(curves), loc="outside right upper")
        return rendered(drawn)


def accuracy_against_dislikes(records: Records, k: int) -> bytes | None:
    models, names = _by_model(records), (f"dislike@{k}", f"ndcg@{k}")
    if not models or not all(
        name in record["test"] for record in records.values() for name in names
    ):
        return None
    with figure(9, 4.8) as drawn:
        axes, points = (
            drawn.add_subplot(xlabel=f"{names[0]} (lower is better)", ylabel=names[1]),
            [],
        )
        for number, runs in enumerate(models.values()):
            point = np.mean([[run["test"][name] for name in names] for run in runs], axis=0)
            points += axes.plot(*point, linestyle="", markersize=8, **_style(number))
            if "tightening" in runs[0]:
                path = np.mean([run["tightening"] for run in runs], axis=0)
                axes.plot(*path[:, 1:].T, ".-", color=_style(number)["color"], linewidth=1)
                for gamma, *place in path[[0, len(path) // 2, -1]]:
                    axes.annotate(
                        f"γ = {gamma:g}", place, (-6, 6), textcoords="offset points", ha="right"
                    )
        axes.margins(0.1)
        drawn.legend(points, list(models), loc="outside right upper")
        return rendered(drawn)


def disinterest_scores(records: Records) -> bytes | None:
    panels = {
        model: runs[0]["disinterest"]
        for model, runs in _by_model(records).items()
        if "disinterest" in runs[0]
    }
    if not panels:
        return None
    n_rows = -(-len(panels) // _PANELS_A_ROW)
    with figure(10, 0.6 + 1.9 * n_rows) as drawn:
        for place, (model, (edges, *counts)) in enumerate(panels.items(), 1):
            axes = drawn.add_subplot(
                n_rows, min(len(panels), _PANELS_A_ROW), place, title=model[:32], yticks=[]
            )
            axes.locator_params("x", nbins=4)
            shapes = [
                axes.stairs(
                    (count / count.sum().clamp(min=1)).numpy(),
                    edges.numpy(),
                    fill=True,
                    alpha=0.5,
                    color=colour,
                )
                for count, colour in zip(counts, (LIKE_COLOUR, DISLIKE_COLOUR), strict=True)
            ]
        drawn.legend(
            shapes, ["held-out likes", "held-out dislikes"], loc="outside upper center", ncols=2
        )
        return rendered(drawn)
