"""Ratings from an IGMC model file, for users, items and data sets that it has never seen."""

import math
import reprlib
from dataclasses import dataclass
from numbers import Real
from typing import Self, Unpack

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.ids import Ids, typed_ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.reading.layout import Layout, LayoutOptions, Table
from recbole_pane.data.reading.lists import read_pairs
from recbole_pane.data.reading.ratings import read_ratings
from recbole_pane.data.reading.tables import input_paths
from recbole_pane.errors import PaneError
from recbole_pane.nn.igmc.ensemble import Ensemble, build_network
from recbole_pane.nn.igmc.rating_scale import RatingScale
from recbole_pane.nn.igmc.subgraphs import RatingGraph, Subgraphs
from recbole_pane.nn.sparse.graph import Graph
from recbole_pane.output.files import PathLike, check_writable
from recbole_pane.serving.checks import check_path, check_switches
from recbole_pane.serving.contents import (
    Contents,
    ModelInfo,
    describe,
    on_device,
    predicts_ratings,
    read_for_serving,
)
from recbole_pane.serving.notices import warn, warn_of_skipped_rows
from recbole_pane.serving.pairs import pair_layout
from recbole_pane.system.machine import choose_device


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
    """Predicts ratings with a trained IGMC. Make one with `load` or `recbole_pane.fit`.

    Args:
        contents: Those of a model file.
        device: Where to compute.
    """

    def __init__(self, contents: Contents, device: torch.device) -> None:
        settings = contents["config"]
        if not predicts_ratings(contents):
            raise PaneError(f"The file holds the model {settings['model']}, and this needs IGMC.")
        self._device = device
        self._contents = contents
        final = on_device(contents["other_parameter"], device)
        scale = RatingScale(**final["scale"])
        # The first weights are random, and must not use up the host's numbers.
        with torch.random.fork_rng([]):
            network = build_network(settings, scale).to(device)
        self._ensemble = Ensemble(
            network, final["checkpoints"], scale, settings["hops"], settings["max_nodes_per_hop"]
        )

    @classmethod
    def load(cls, path: PathLike, device: str | torch.device | None = None) -> Self:
        """Open the model file at `path` on `device`: by default a GPU, if there is one."""
        chosen = choose_device(device)
        return cls(read_for_serving(path), chosen)

    def info(self) -> ModelInfo:
        """The model's settings, data, date, version and validation figures."""
        return describe(self._contents)

    def predict(
        self,
        pairs: Table,
        history: Table | None = None,
        *,
        extend: bool = False,
        scale: tuple[float, float] | None = None,
        calibrate: bool = True,
        picture: PathLike | None = None,
        **layout: Unpack[LayoutOptions],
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
        check_switches(extend=extend, calibrate=calibrate)
        if history is None and (extend or scale is not None):
            raise PaneError("--extend and --scale describe a --history, and there is none.")
        _check_scale(scale)
        if picture is not None:
            check_path(picture)
            check_writable(picture, *input_paths(pairs), *input_paths(history), kind="picture")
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
        asked = read_pairs(pairs, pair_layout(layout, history is not None))
        warn_of_skipped_rows(asked.attrs["notes"])
        known = [_as_table(Dataset.from_state(self._contents))] if history is None or extend else []
        stretch = 1.0
        shift = 0.0
        if history is not None:
            # A history that stands alone may be of other data, whose files owe nothing to ours.
            remembered = self._contents.get("reading") if extend else None
            read = read_ratings(history, layout, remembered=remembered)
            if not len(read.rows):
                raise PaneError(" ".join(read.notes))
            warn_of_skipped_rows(read.notes)
            given = _as_table(read.data)
            stretch, shift = self._scale_of(given["rating"].to_numpy(np.float32), scale, extend)
            known.append(given.assign(rating=(given["rating"] - shift) / stretch))
        rated = pd.concat(known)
        users, items = (
            torch.from_numpy(_numbered([table[name] for table in (*known, asked)])).to(self._device)
            for name in ("user_id", "item_id")
        )
        n = len(rated)
        ratings = torch.tensor(rated["rating"].to_numpy(np.float32), device=self._device)
        rows = Interactions(users[:n], items[:n], ratings, torch.zeros_like(ratings)).in_order()
        n_blind = int(((users[n:] > users[:n].max()) | (items[n:] > items[:n].max())).sum())
        if n_blind:
            warn(f"{n_blind:,} pairs have a user or an item with no rating to go on.")
        graph = Graph(rows.users, rows.items, int(users.max()) + 1, int(items.max()) + 1)
        edges = RatingGraph(graph, self._ensemble.scale.relations(rows.ratings))
        typed = {
            f"{side}_id": typed_ids(asked[f"{side}_id"].tolist(), kind)
            for side, kind in asked.attrs["id_types"].items()
        }
        return _Request(
            pd.DataFrame(typed), users[n:], items[n:], edges, rows.ratings, stretch, shift
        )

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
        warn(
            f"Mapping the scale {low:g} to {high:g} onto the model's {levels[0]:g} to "
            f"{levels[-1]:g}."
        )
        stretch = (high - low) / (levels[-1] - levels[0] or 1)
        return stretch, low - stretch * levels[0]


def _as_table(data: Dataset) -> pd.DataFrame:
    rows = data.rows.to("cpu")
    return pd.DataFrame(
        {
            "user_id": data.users.texts(rows.users.numpy()),
            "item_id": data.items.texts(rows.items.numpy()),
            "rating": rows.ratings.numpy(),
        }
    )


def _check_scale(scale: object) -> None:
    if scale is None:
        return
    ends = scale if isinstance(scale, list | tuple) else ()
    if len(ends) != 2 or not all(isinstance(end, Real) and math.isfinite(end) for end in ends):
        raise PaneError(f"--scale is {reprlib.repr(scale)}, but must be two numbers.")


def _numbered(columns: list[pd.Series]) -> np.ndarray:
    """Numbers from 0 for the ids of all `columns`. One that came before keeps its number."""
    known = Ids.of([])
    numbers = []
    for column in columns:
        codes, distinct = pd.factorize(column)
        known, found = known.extended(Ids.of(distinct.tolist()))
        numbers.append(found[codes + 1] - 1)
    return np.concatenate(numbers)
