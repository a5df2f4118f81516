"""Ratings that came after a model's own, read as its own were."""

from dataclasses import dataclass

import numpy as np

from recbole_pane.data.ids import UNKNOWN
from recbole_pane.data.interactions import Interactions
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
        rows: In order. A user's number is their place in `users`.
        users: The text of the table's user ids.
        user_type: The type in which those went in.
        unknown_items: The other items.
        n_unknown: The number of their ratings.
        is_log: Whether repeats add weight.
    """

    rows: Interactions
    users: list[str]
    user_type: str
    unknown_items: list[str]
    n_unknown: int
    is_log: bool

    @classmethod
    def read(cls, model: ServedModel, table: Table, layout: Layout) -> "NewRatings":
        ratings = read_ratings(
            table, layout, remembered=model.contents.get("reading"), one_user=_unused_id(model)
        )
        warn_of_skipped_rows(ratings.notes)
        frame = ratings.frame
        thresholds = thresholds_for(model, ratings)
        values = frame["rating"].to_numpy(np.float32)
        items = model.item_ids.of_column(frame["item_id"])
        columns = {
            "users": frame["user_id"].cat.codes.to_numpy(np.int32),
            "items": items.astype(np.int32),
            # On another scale, only a rating's sign means anything to the model.
            "ratings": values if thresholds == model.thresholds else np.full_like(values, np.nan),
            "signs": thresholds.signs(values),
        }
        for name, column in (("weights", "weight"), ("times", "timestamp")):
            if column in frame:
                columns[name] = frame[column].to_numpy()
        is_known = items != UNKNOWN
        known = {name: model.tensor(column[is_known]) for name, column in columns.items()}
        n_unknown = int((~is_known).sum())
        return cls(
            Interactions(**known).in_order(),
            frame["user_id"].cat.categories.tolist(),
            ratings.id_types["user"],
            frame["item_id"][~is_known].unique().tolist() if n_unknown else [],
            n_unknown,
            ratings.is_log,
        )


def _unused_id(model: ServedModel) -> str:
    """For one person's export, who must not be taken for a user of the model."""
    name = "you"
    while model.user_ids.numbers([name])[0] != UNKNOWN:
        name += "_"
    return name


def thresholds_for(model: ServedModel, ratings: Ratings) -> Thresholds:
    """Those declared, or else the model's own, unless the ratings may be on another scale."""
    if ratings.declared:
        return ratings.declared
    values = ratings.frame["rating"].to_numpy()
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
