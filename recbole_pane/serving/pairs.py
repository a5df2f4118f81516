"""A ranking model's scores for given pairs of a user and an item."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch

from recbole_pane.data.ids import UNKNOWN, Ids, id_array
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.lists import read_pairs
from recbole_pane.errors import PaneError, some_of
from recbole_pane.ranking.stage import Ranker
from recbole_pane.serving.checks import serves_unknown
from recbole_pane.serving.columns import Columns, IdColumn, Judged, source_column
from recbole_pane.serving.new_ratings import NewRatings
from recbole_pane.serving.notices import warn, warn_of_skipped_rows
from recbole_pane.serving.served_model import ServedModel
from recbole_pane.serving.users import Users

_OF_PAIRS = ("user", "item", "separator", "encoding", "header", "sheet", "skip_bad_rows")


def pair_layout(layout: Layout, has_history: bool) -> Layout:
    """The part of `layout` that describes pairs. The rest is for a history, or is a mistake."""
    of_pairs = Layout(**{name: getattr(layout, name) for name in _OF_PAIRS})
    for name, value in vars(layout).items():
        if not has_history and value != getattr(of_pairs, name):
            raise PaneError(f"--{name} says how to read a --history, and there is none.")
    return of_pairs


def score_pairs(
    model: ServedModel,
    pairs: Table,
    history: Table | None,
    gamma: float | None,
    delta: float | None,
    unknown: str,
    options: Mapping[str, object],
) -> Columns:
    """The arguments are those of `Recommender.predict`."""
    serves_strangers = serves_unknown(unknown)
    layout = Layout.of(options)
    asked = read_pairs(pairs, pair_layout(layout, history is not None))
    warn_of_skipped_rows(asked.attrs["notes"])
    user_codes, user_texts = _factorized(asked["user_id"])
    item_codes, item_texts = _factorized(asked["item_id"])
    items = _item_numbers(model, item_texts)[item_codes]
    judged = Judged.blank(len(asked))
    is_stranger = np.zeros(len(asked), dtype=bool)
    for users, places in _groups(model, user_texts, history, layout):
        if not serves_strangers:
            users.refuse_strangers(model)
        ranker = Ranker(users.scorer, model.rule(users.scorer, gamma, delta))
        rows = np.flatnonzero(places[user_codes] >= 0)
        positions = places[user_codes[rows]]
        is_stranger[rows] = users.is_stranger[positions]
        judged.put(rows, _judge(model, ranker, users, positions, items[rows]))
    id_types = asked.attrs["id_types"]
    columns: Columns = {
        "user_id": IdColumn(id_array(user_texts, id_types["user"]), user_codes),
        "item_id": IdColumn(id_array(item_texts, id_types["item"]), item_codes),
        **judged._asdict(),
    }
    if serves_strangers:
        columns["source"] = source_column(is_stranger)
    return columns


def _factorized(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    codes, distinct = pd.factorize(column)
    return codes, distinct.tolist()


def _item_numbers(model: ServedModel, texts: list[str]) -> np.ndarray:
    numbers = model.item_ids.numbers(texts)
    unknown = [texts[place] for place in np.flatnonzero(numbers == UNKNOWN)]
    if unknown and not numbers.any():
        raise PaneError(f"--pairs matches no item that the model knows: {some_of(unknown)}.")
    if unknown:
        warn(f"Unknown items get no score: {some_of(unknown)}.")
    return numbers


def _groups(
    model: ServedModel, texts: list[str], history: Table | None, layout: Layout
) -> list[tuple[Users, np.ndarray]]:
    """Those of the history and the others, each with the place among them of `texts`, or −1."""
    groups = []
    is_left = np.ones(len(texts), dtype=bool)
    if history is not None:
        users = Users.of_history(model, NewRatings.read(model, history, layout))
        places = Ids.of(users.texts).numbers(texts) - 1
        is_left = places < 0
        groups.append((users, places))
    if is_left.any():
        users = Users.named(model, [texts[place] for place in np.flatnonzero(is_left)])
        groups.append((users, np.where(is_left, is_left.cumsum() - 1, -1)))
    return groups


@torch.inference_mode()
def _judge(
    model: ServedModel, ranker: Ranker, users: Users, positions: np.ndarray, items: np.ndarray
) -> Judged:
    judged = Judged.blank(len(items))
    is_stranger = users.is_stranger[positions]
    is_known = items != UNKNOWN
    for are_strangers in np.unique(is_stranger[is_known]):
        rows = np.flatnonzero(is_known & (is_stranger == are_strangers))
        chosen, numbers = users.ranked_by(
            model, ranker, model.tensor(positions[rows]), are_strangers
        )
        judged.put(rows, Judged.of(chosen.pairs(numbers, model.tensor(items[rows])), chosen.rule))
    return judged
