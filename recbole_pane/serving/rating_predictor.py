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
from recbole_pane.files import PathLike
from recbole_pane.nn.igmc.ensemble import Ensemble, build_network
from recbole_pane.nn.igmc.rating_scale import MOST_RELATIONS, RatingScale
from recbole_pane.nn.igmc.subgraphs import RatingGraph
from recbole_pane.nn.sparse.graph import Graph
from recbole_pane.serving.catalogue import Ids, choose_device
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
    def __init__(self, saved: dict[str, Any], device: torch.device) -> None:
        settings, final = saved["config"], saved["other_parameter"]
        scale, self._device, self._saved = RatingScale(**final["scale"]), device, saved
        network = build_network(settings, scale).to(device)
        self._ensemble = Ensemble(
            network, final["checkpoints"], scale, settings["hops"], settings["max_nodes_per_hop"]
        )

    @classmethod
    def load(cls, path: PathLike, device: Any = None) -> Self:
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

        The graph is `history`; the training ratings if there is none; both with `extend`.
        `scale` is the history's lowest and highest possible rating. By default it is the
        model's own if every rating fits that, and else the history's range. `calibrate` rescales
        the output to suit a history that stands alone. `picture` gets the subgraphs of the highest
        and lowest predictions. Other keywords are the files' `Layout`.
        """
        request = self._request(pairs, history, extend, scale, Layout(**layout))
        ensemble = self._ensemble
        if calibrate and history is not None and not extend:
            ensemble = ensemble.calibrated(request.graph, request.ratings)
        ratings = ensemble.predict(request.graph, request.users, request.items).cpu().numpy()
        table = request.pairs.assign(rating=ratings * request.stretch + request.shift)
        if picture is not None:
            from recbole_pane.serving.subgraph_picture import draw_extremes

            def subgraph(row: int) -> Any:
                return self._ensemble.subgraphs(
                    request.graph, request.users[[row]], request.items[[row]]
                )

            levels = np.array(self._ensemble.scale.levels) * request.stretch + request.shift
            draw_extremes(table, subgraph, levels, picture)
        return table

    def _request(
        self, pairs: Table, history: Table | None, extend: bool, scale: Any, layout: Layout
    ) -> _Request:
        names = read_text_columns(pairs, replace(layout, rating=None, time=None), ["user", "item"])
        asked = pd.DataFrame(dict(zip(("user_id", "item_id"), names, strict=True)))
        known, stretch, shift = (
            [self._training_ratings()] if history is None or extend else [],
            1.0,
            0.0,
        )
        if history is not None:
            given = read_ratings(history, layout).frame[["user_id", "item_id", "rating"]]
            stretch, shift = self._scale_of(given["rating"].to_numpy(np.float32), scale)
            known.append(given.assign(rating=(given["rating"] - shift) / stretch))
        rated = pd.concat(known)
        users, items = (
            torch.from_numpy(
                pd.factorize(pd.concat([rated[field].astype("str"), asked[field]]))[0]
            ).to(self._device)
            for field in ("user_id", "item_id")
        )
        n, ratings = (
            len(rated),
            torch.tensor(rated["rating"].to_numpy(np.float32), device=self._device),
        )
        rows = Rows(users[:n], items[:n], ratings, torch.zeros_like(ratings)).in_order()
        if blind := int(((users[n:] > users[:n].max()) | (items[n:] > items[:n].max())).sum()):
            logger.warning("%d pairs have a user or an item with no rating to go on.", blind)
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
        self, ratings: np.ndarray, scale: tuple[float, float] | None
    ) -> tuple[float, float]:
        levels = self._ensemble.scale.levels
        is_binned = len(self._saved["history"]["ratings"].unique()) > MOST_RELATIONS
        fits = (
            (ratings >= levels[0]) & (ratings <= levels[-1])
            if is_binned
            else np.isin(ratings, levels)
        )
        if scale is None and fits.all():
            return 1.0, 0.0
        low, high = scale or (float(ratings.min()), float(ratings.max()))
        if not (low <= ratings.min() and ratings.max() <= high and low < high):
            raise PaneError(
                f"The history's ratings run from {ratings.min():g} to {ratings.max():g}. Give the "
                "lowest and the highest possible rating as --scale LOW HIGH."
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
