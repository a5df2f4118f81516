"""Whom a request is for: their vectors, and what they have already rated."""

from dataclasses import dataclass
from logging import getLogger
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_pane.data.held_out import ItemLists
from recbole_pane.data.reading.ratings import Ratings
from recbole_pane.data.rows import Rows
from recbole_pane.data.signs import DISLIKE, NEUTRAL
from recbole_pane.nn.pane.fold_in import fold_in
from recbole_pane.nn.sparse.pattern import SparsePattern, row_offsets
from recbole_pane.ranking.rule import Vectors
from recbole_pane.serving.catalogue import UNKNOWN, as_names, some_of
from recbole_pane.serving.served_model import ServedModel


@dataclass(frozen=True)
class Audience:
    names: Any  # a pandas array of ids
    numbers: Tensor  # each one's row in `rated`
    rated: ItemLists
    is_cold: np.ndarray  # nothing is known of their taste
    is_trained: bool

    @classmethod
    def known(cls, model: ServedModel, users: Any, includes_cold: bool) -> "Audience":
        """These users, or everyone. Without a like or a dislike, a user's vector is mere noise."""
        if users is None:
            numbers = np.flatnonzero(model.has_taste[1:] | includes_cold) + 1
            names = model.user_ids.names(numbers)
            if n_left_out := len(model.user_ids) - 1 - len(numbers):
                getLogger(__name__).warning(
                    "Left out %d users with no like or dislike; --unknown=popular serves them.",
                    n_left_out,
                )
        else:
            users = as_names(users)
            numbers, names = model.user_ids.numbers(users), pd.array(users, dtype="str")
        on_device = torch.from_numpy(numbers).to(model.device)
        return cls(names, on_device, model.history, ~model.has_taste[numbers], True)

    @classmethod
    def from_history(cls, model: ServedModel, history: Ratings) -> "Audience":
        """The history's users. A known one keeps the old ratings that it does not replace."""
        frame, device = history.frame, model.device
        users, item_column = frame["user_id"].cat, frame["item_id"]
        ratings, items = frame["rating"].to_numpy(np.float32), model.item_ids.of_column(item_column)
        signs = (history.declared or model.thresholds_for(ratings)).signs(ratings)
        is_known = items != UNKNOWN
        if not is_known.all():
            unknown = item_column[~is_known].unique().tolist()
            getLogger(__name__).warning(
                "Ignored %d ratings of %d items that the model does not know: %s.",
                (~is_known).sum(), len(unknown), some_of(unknown),
            )  # fmt: skip
        columns = users.codes.to_numpy(np.int32), items.astype(np.int32), ratings, signs
        new = Rows(*(torch.from_numpy(column[is_known]) for column in columns)).to(device)
        trained = torch.from_numpy(model.user_ids.numbers(users.categories.tolist())).to(device)
        positions, places = model.history.places(trained)
        old = model.history.rows[places]
        rows = Rows(positions.int(), old.items, old.ratings, old.signs).joined(new)
        is_cold = ~rows.has_taste(len(trained))
        numbers = torch.arange(len(trained), device=device)
        return cls(
            users.categories.array,
            numbers,
            ItemLists(rows, len(trained)),
            is_cold.cpu().numpy(),
            False,
        )

    def vectors(self, model: ServedModel, numbers: Tensor) -> Vectors:
        if self.is_trained:
            return model.users[numbers]
        positions, places = self.rated.places(numbers)
        signs, items = self.rated.rows.signs[places], self.rated.rows.items[places]
        has_sign = signs != NEUTRAL
        pattern = SparsePattern(row_offsets(positions[has_sign], len(numbers)), items[has_sign])
        weight = model.settings["dislike_weight"] * (model.settings["variant"] != "B")
        saturation = model.settings["saturation"]
        users = fold_in(
            model.items,
            pattern,
            signs[has_sign] == DISLIKE,
            weight,
            saturation,
            model.interest_radius,
        )
        return users if model.has_probability else Vectors(users.interest, users.disinterest * 0)
