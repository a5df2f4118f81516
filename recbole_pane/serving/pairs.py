"""A ranking model's scores for given pairs of a user and an item."""

import numpy as np
import pandas as pd
import torch

from recbole_pane.data.ids import UNKNOWN, id_array
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.lists import read_pairs
from recbole_pane.errors import PaneError
from recbole_pane.serving.checks import Options
from recbole_pane.serving.columns import Columns, IdColumn, ScoreColumns
from recbole_pane.serving.item_filters import item_numbers
from recbole_pane.serving.notices import warn_of_skipped_rows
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


@torch.inference_mode()
def score_pairs(
    model: ServedModel, pairs: Table, options: Options, most_users: int | None = None
) -> Columns:
    """The answer of `Recommender.predict`. `most_users` is the most that a history may hold."""
    layout = pair_layout(options["layout"], "history" in options)
    asked = read_pairs(pairs, layout, model.contents.get("reading"))
    warn_of_skipped_rows(asked.attrs["notes"])
    item_codes, item_ids = pd.factorize(asked["item_id"])
    items = item_numbers(model, "pairs", item_ids, not isinstance(pairs, list))[item_codes]
    positions, user_ids = pd.factorize(asked["user_id"])
    users = Users.of(model, user_ids.tolist(), options | {"include_rated": True}, most_users)
    scores = ScoreColumns.blank(len(asked))
    for group in users.groups:
        places = np.full(len(users), -1)
        places[group.positions] = np.arange(len(group.positions))
        members = places[positions]
        rows = np.flatnonzero((members >= 0) & (items != UNKNOWN))
        if len(rows):
            places_in_group = model.tensor(members[rows])
            asked_items = model.tensor(items[rows])
            own = group.ranker.pairs(group.numbers[places_in_group], asked_items)
            scores.put(rows, ScoreColumns.of(own, group.ranker.rule))
            disliked = group.selection.last
            if disliked is not None:
                is_disliked = disliked.at(places_in_group).has(asked_items[:, None])
                scores.filtered[rows] |= is_disliked[:, 0].cpu().numpy()
    id_types = asked.attrs["id_types"]
    columns: Columns = {
        "user_id": IdColumn(id_array(user_ids.tolist(), id_types["user"]), positions),
        "item_id": IdColumn(id_array(item_ids.tolist(), id_types["item"]), item_codes),
    }
    return columns | scores._asdict() | users.source_column(positions)
