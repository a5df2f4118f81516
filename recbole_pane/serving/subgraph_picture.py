"""The subgraphs behind the highest and the lowest predicted ratings."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize

from recbole_pane.nn.igmc.subgraphs import Subgraphs
from recbole_pane.output.figures import figure, save
from recbole_pane.output.files import PathLike
from recbole_pane.output.text import for_terminal

_EACH = 5


def draw_extremes(
    predictions: pd.DataFrame,
    subgraph: Callable[[int], Subgraphs],
    levels: np.ndarray,
    path: PathLike,
) -> None:
    """Draw the subgraphs of the highest and the lowest predictions.

    Args:
        predictions: user_id, item_id and rating.
        subgraph: Gives the subgraph of a row of `predictions`.
        levels: The rating of each relation.
        path: The picture's file.
    """
    colours = ScalarMappable(Normalize(levels[0], levels[-1]), "coolwarm_r")
    with figure(12, 6.5) as drawn:
        grid = drawn.subplots(2, _EACH)
        for axes in grid.flat:
            axes.set_axis_off()
        for line, pick in zip(grid, (predictions.nlargest, predictions.nsmallest), strict=True):
            for axes, pair in zip(line, pick(_EACH, "rating").itertuples(), strict=False):
                _draw(axes, subgraph(pair.Index), colours.to_rgba(levels))
                names = " × ".join(
                    for_terminal(str(name))[:14] for name in (pair.user_id, pair.item_id)
                )
                axes.set_title(f"{names}\npredicted {pair.rating:.2f}")
        drawn.suptitle(
            "Highest (above) and lowest (below) predictions. Users on the left, items on the "
            "right, the pair at the bottom."
        )
        drawn.colorbar(colours, ax=grid, label="rating", shrink=0.6)
        save(drawn, path)


def _draw(axes: Axes, graph: Subgraphs, colour_of: np.ndarray) -> None:
    labels, users, items, relations = (
        t.cpu().numpy() for t in (graph.labels, graph.users, graph.items, graph.relations)
    )
    points = np.zeros((len(labels), 2))
    for side in (0, 1):
        nodes = np.flatnonzero(labels % 2 == side)
        points[nodes, 0] = side
        points[nodes[1:], 1] = np.linspace(0.15, 1, len(nodes) - 1)
    # The pair's own ratings say the most, so they are drawn last and strongest.
    is_direct = (users == 0) | (items == 1)
    for chosen, alpha in ((~is_direct, 0.12), (is_direct, 0.9)):
        lines = np.stack([points[users[chosen]], points[items[chosen]]], axis=1)
        axes.add_collection(
            LineCollection(
                list(lines), colors=colour_of[relations[chosen]], linewidths=0.7, alpha=alpha
            )
        )
    axes.scatter(points[:, 0], points[:, 1], s=np.where(labels < 2, 60, 4), color="black", zorder=3)
