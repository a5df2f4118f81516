"""Ratings from an IGMC model file, for users, items and data sets that it has never seen."""

from dataclasses import dataclass, replace
from logging import getLogger
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.ratings import read_ratings, read_text_columns
from recbole_pane.data.rows import Rows
from recbole_pane.errors import PaneError
from recbole_pane.files import PathLike, check_writable
from recbole_pane.machine import choose_device
from recbole_pane.nn.igmc.ensemble import Ensemble, build_network
from recbole_pane.nn.igmc.rating_scale import RatingScale
from recbole_pane.nn.igmc.subgraphs import RatingGraph, Subgraphs
from recbole_pane.nn.sparse.graph import Graph
from recbole_pane.serving.catalogue import Ids
from recbole_pane.serving.served_model import read_for_serving

logger = getLogger(__name__)


@dataclass(frozen=True)
class _Request:
    pairs: pd.DataFrame
    users: Tensor
    items: Tensor
    graph: RatingGraph
    ratings: Tensor  # of the graph's edges, on the model's scale
    stretch: float  # a rating on the history's scale is stretch · the model's + shift
    shift: float


class RatingPredictor:
    """Predicts ratings with a trained IGMC. Make one with `load` or `recbole_pane.fit`."""

    def __init__(self, saved: dict[str, Any], device: torch.device) -> None:
        self._device = device
        self._saved = saved
        settings = saved["config"]
        final = saved["other_parameter"]
        scale = RatingScale(**final["scale"])
        network = build_network(settings, scale).to(device)
        self._ensemble = Ensemble(
            network, final["checkpoints"], scale, settings["hops"], settings["max_nodes_per_hop"]
        )

    @classmethod
    def load(cls, path: PathLike, device: str | torch.device | None = None) -> Self:
        """Open the model file at `path` on `device`: by default a GPU, if there is one."""
        device = choose_device(device)
        return cls(read_for_serving(path, "IGMC", device), device)

    def predict(
        self,
        pairs: Table,
        history: Table | None = None,
        *,
        extend: bool = False,
        scale: tuple[float, float] | None = None,
        calibrate: bool = True,
        picture: PathLike | None = None,
        **layout: Any,
    ) -> pd.DataFrame:
        """user_id, item_id and rating for each pair.

        Args:
            pairs: The users and items to predict.
            history: The known ratings; by default the training ratings.
            extend: Add `history` to the training ratings.
            scale: The history's lowest and highest possible rating. By default it is the model's
                own if every rating lies within that, and else the history's range.
            calibrate: Blend the network with the user and item biases of a history that stands
                alone.
            picture: A file for the subgraphs of the highest and the lowest predictions.
            layout: The files' `Layout`.
        """
        if picture is not None:
            check_writable(picture, pairs, history, kind="picture")
        request = self._request(pairs, history, extend, scale, Layout(**layout))
        if calibrate and history is not None and not extend:
            predicted = self._ensemble.predict_calibrated(
                request.graph, request.ratings, request.users, request.items
            )
        else:
            predicted = self._ensemble.predict(request.graph, request.users, request.items)
        ratings = predicted.cpu().numpy()
        table = request.pairs.assign(rating=ratings * request.stretch + request.shift)
        if picture is not None:
            from recbole_pane.serving.subgraph_picture import draw_extremes

            def subgraph(row: int) -> Subgraphs:
                return self._ensemble.subgraphs(
                    request.graph, request.users[[row]], request.items[[row]]
                )

            levels = np.array(self._ensemble.scale.levels) * request.stretch + request.shift
            draw_extremes(table, subgraph, levels, picture)
        return table

    def _request(
        self,
        pairs: Table,
        history: Table | None,
        extend: bool,
        scale: tuple[float, float] | None,
        layout: Layout,
    ) -> _Request:
        names = read_text_columns(pairs, replace(layout, rating=None, time=None), ["user", "item"])
        asked = pd.DataFrame(dict(zip(("user_id", "item_id"), names, strict=True)))
        known = [self._training_ratings()] if history is None or extend else []
        stretch, shift = 1.0, 0.0
        if history is not None:
            given = read_ratings(history, layout).frame[["user_id", "item_id", "rating"]]
            stretch, shift = self._scale_of(given["rating"].to_numpy(np.float32), scale, extend)
            known.append(given.assign(rating=(given["rating"] - shift) / stretch))
        rated = pd.concat(known)
        users, items = (
            torch.from_numpy(
                pd.factorize(pd.concat([rated[field].astype("str"), asked[field]]))[0]
            ).to(self._device)
            for field in ("user_id", "item_id")
        )
        n = len(rated)
        ratings = torch.tensor(rated["rating"].to_numpy(np.float32), device=self._device)
        rows = Rows(users[:n], items[:n], ratings, torch.zeros_like(ratings)).in_order()
        n_blind = int(((users[n:] > users[:n].max()) | (items[n:] > items[:n].max())).sum())
        if n_blind:
            logger.warning("%d pairs have a user or an item with no rating to go on.", n_blind)
        graph = Graph(rows.users, rows.items, int(users.max()) + 1, int(items.max()) + 1)
        edges = RatingGraph(graph, self._ensemble.scale.relations(rows.ratings))
        return _Request(asked, users[n:], items[n:], edges, rows.ratings, stretch, shift)

    def _training_ratings(self) -> pd.DataFrame:
        rows = {name: column.cpu().numpy() for name, column in self._saved["history"].items()}
        ids = {
            f"{side}_id": Ids(self._saved[f"{side}s"]).names(rows[f"{side}s"])
            for side in ("user", "item")
        }
        return pd.DataFrame(ids | {"rating": rows["ratings"]})

    def _scale_of(
        self, ratings: np.ndarray, scale: tuple[float, float] | None, extend: bool
    ) -> tuple[float, float]:
        """The stretch and the shift that take the model's scale to the history's."""
        levels = self._ensemble.scale.levels
        if scale is None and levels[0] <= ratings.min() and ratings.max() <= levels[-1]:
            return 1.0, 0.0
        low, high = scale or (float(ratings.min()), float(ratings.max()))
        # A few further ratings do not show their scale, and every prediction would be put on it.
        is_unknown = extend and scale is None
        if is_unknown or not (low <= ratings.min() and ratings.max() <= high and low < high):
            raise PaneError(
                f"The history's ratings run from {ratings.min():g} to {ratings.max():g}, and the "
                f"model's from {levels[0]:g} to {levels[-1]:g}. Give the history's lowest and "
                "highest possible rating with --scale."
            )
        logger.warning(
            "Mapping the scale %g to %g onto the model's %g to %g.",
            low,
            high,
            levels[0],
            levels[-1],
        )
        stretch = (high - low) / (levels[-1] - levels[0] or 1)
        return stretch, low - stretch * levels[0]
