"""Ratings that came after a model's own, read as its own were."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.ids import UNKNOWN
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.overlap import with_newer
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.ratings import Ratings, read_ratings
from recbole_pane.data.signs import Thresholds, describe_scale
from recbole_pane.errors import PaneError
from recbole_pane.serving.notices import warn_of_skipped_rows
from recbole_pane.serving.served_model import ServedModel


@dataclass(frozen=True)
class NewRatings:
    """A table's ratings of the items that a model knows.

    Attributes:
        data: The table's own users, with the model's items and on its device.
        users: The text of those users' ids, without the padding.
        unknown_items: The other items.
        n_unknown: The number of their ratings.
    """

    data: Dataset
    users: list[str]
    unknown_items: list[str]
    n_unknown: int

    @classmethod
    def read(
        cls, model: ServedModel, table: Table, layout: Layout, one_user: str | None = None
    ) -> "NewRatings":
        """A table with no user column is that of `one_user`, or of somebody new."""
        ratings = read_ratings(
            table,
            layout,
            remembered=model.contents.get("reading"),
            one_user=one_user or unused_id(model),
        )
        if not len(ratings.rows):
            raise PaneError(" ".join(ratings.notes))
        warn_of_skipped_rows(ratings.notes)
        read = replace(ratings, declared=thresholds_for(model, ratings)).data
        item_texts = read.items.text_array.to_pylist()[1:]
        numbers = model.item_ids.numbers_of(read.items)
        events = replace(read.events, items=torch.from_numpy(numbers).int()[read.events.items])
        if read.thresholds != model.thresholds:
            # On another scale, only a rating's sign means anything to the model.
            events = replace(events, ratings=torch.full_like(events.ratings, torch.nan))
        known = events[events.items != UNKNOWN]
        unknown = [item_texts[place] for place in np.flatnonzero(numbers[1:] == UNKNOWN)]
        return cls(
            model.data.with_events(known.to(model.device), read.users),
            read.users.text_array.to_pylist()[1:],
            unknown,
            int((numbers[read.rows.items.numpy()] == UNKNOWN).sum()) if unknown else 0,
        )

    @property
    def rows(self) -> Interactions:
        """The pairs. A user's number is their place in `users`."""
        return replace(self.data.rows, users=self.data.rows.users - 1)

    def after(self, stored: Dataset, numbers: Tensor) -> Dataset:
        """`data` on top of its users' `stored` events. `numbers` has each one's number there."""
        events = with_newer(stored.events_of(numbers), self.data.events, stored.latest_time)
        return self.data.with_events(events)


def unused_id(model: ServedModel) -> str:
    """For one person's export, who must not be taken for a user of the model."""
    name = "you"
    while model.user_ids.numbers([name])[0] != UNKNOWN:
        name += "_"
    return name


def thresholds_for(model: ServedModel, ratings: Ratings) -> Thresholds:
    """Those declared, or else the model's own, unless the ratings may be on another scale."""
    if ratings.declared:
        return ratings.declared
    values = ratings.values
    lowest, highest = model.rating_range
    margin = (highest - lowest or 1) / 4
    is_in_range = lowest - margin < values.min() and values.max() < highest + margin
    is_zero_or_one = values.min() == 0 and np.isin(values, (0, 1)).all()
    may_be_yes_or_no = is_zero_or_one and highest > 1 and (lowest > 0 or values.max() == 1)
    if not model.thresholds or not is_in_range or may_be_yes_or_no:
        raise PaneError(
            f"These ratings ({describe_scale(values)}) are not on the model's scale, {lowest:g} "
            f"to {highest:g}, or not plainly so. Give the lowest that is a like as "
            "--like_threshold."
        )
    return model.thresholds
