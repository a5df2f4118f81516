"""A user's table as clean ratings, with an account of what was understood."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.numbering import dataset_of
from recbole_pane.data.reading.columns import Columns
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.roles import locate_interactions
from recbole_pane.data.reading.rows import Rows, read_rows
from recbole_pane.data.reading.saved_layout import Remembered, SavedLayout, column_options
from recbole_pane.data.reading.scales import (
    confirm_same_kind,
    declared_thresholds,
    unrated_value,
    with_preset,
)
from recbole_pane.data.signs import (
    RETURN,
    Thresholds,
    describe_scale,
    describe_signs,
    usual_like_threshold,
)
from recbole_pane.errors import PaneError
from recbole_pane.system.endings import refusal_without_memory

_RULE_OF_RATINGS = "A pair keeps its latest rating."
_RULE_OF_LOGS = "The latest like or dislike stands, repeats add weight, and returns take it away."


@dataclass(frozen=True)
class Ratings:
    """What a table holds.

    Attributes:
        rows: Every event, in the table's order.
        declared: The thresholds, if options, a preset, words or events gave them.
        notes: What was understood, for the user.
        memory: How the table was read, as plain JSON for `read_ratings`' `remembered`.
    """

    rows: Rows
    declared: Thresholds | None
    notes: list[str]
    memory: dict[str, object]

    @property
    def values(self) -> np.ndarray:
        """Each row's rating."""
        return self.rows.values["rating"]

    @property
    def frame(self) -> pd.DataFrame:
        """The rows, with their ids as categoricals of text."""
        columns = self.rows.values
        ids = {
            f"{role}_id": pd.Categorical.from_codes(columns[f"{role}_id"], texts.to_pandas())
            for role, texts in self.rows.ids.items()
        }
        return pd.DataFrame(columns | ids, copy=False)

    @property
    def thresholds(self) -> Thresholds | None:
        """The declared thresholds, or else those that the scale implies, if it is clear."""
        if self.declared:
            return self.declared
        like = usual_like_threshold(self.values)
        return None if like is None else Thresholds(like)

    @cached_property
    def numbered(self) -> tuple[Dataset, np.ndarray]:
        """`data`, and the row in `rows` of each of its events."""
        return dataset_of(self.rows, self.thresholds)

    @property
    def data(self) -> Dataset:
        """The events, numbered and in order."""
        return self.numbered[0]

    def account(self) -> list[str]:
        """Lines that tell the user what was understood."""
        data = self.data
        ratings = data.rows.ratings.numpy()
        rule = _RULE_OF_LOGS if self.rows.is_log else _RULE_OF_RATINGS
        lines = [
            *self.notes,
            f"Repeats merged: {len(data.events) - len(ratings):,}. {rule}",
            f"Ratings: {len(ratings):,}, by {data.n_users - 1:,} users, of {data.n_items - 1:,} "
            "items.",
        ]
        thresholds = self.thresholds
        if not self.rows.is_log:
            unclear = "not clear on this scale. Training needs --like_threshold"
            lines.append(f"Scale: {describe_scale(ratings)}.")
            lines.append(f"Threshold: {thresholds or unclear}.")
        if thresholds:
            lines.append(f"Signs: {describe_signs(data.rows.signs.numpy())}.")
        return lines


@refusal_without_memory()
def read_ratings(
    table: Table,
    layout: Layout,
    *,
    remembered: Remembered = None,
    one_user: str | None = None,
) -> Ratings:
    """Read ratings, a log of events, or a log of likes.

    Args:
        table: What to read.
        layout: What the user said about it.
        remembered: The `memory` of the table that a model was fitted on. It fills the gaps in
            `layout`, where it applies to this table. With it, a table may have no rows.
        one_user: The id for one person's export, which has no user column.
    """
    if layout.title is not None:
        raise PaneError("--title names a column of a table of items, not of ratings.")
    columns = Columns(table, layout, remembered)
    source = columns.source
    if source.names:
        locate_interactions(columns, may_lack_user=one_user is not None)
    if not source.names or not len(columns["item"]):
        return _no_ratings(columns, is_allowed=remembered is not None)
    columns.layout = with_preset(columns)
    rows = read_rows(columns, one_user)
    confirm_same_kind(rows, columns, is_history=one_user is not None)
    unrated = unrated_value(rows, columns)
    if isinstance(unrated, float):
        is_unrated = rows.values["rating"] == unrated
        rows.leave_out(is_unrated, columns, f"rows whose {unrated:g} means not rated")
    if not len(rows):
        return _no_ratings(columns, is_allowed=remembered is not None)
    is_for_training = remembered is None and one_user is None
    if is_for_training and rows.kind == "events" and not (rows.values["rating"] > 0).any():
        raise PaneError(
            f"{source.label} holds no event that is a like. Say which kinds are, as in "
            f"--events={next(iter(rows.events))}=like."
        )
    notes = [*_describe_reading(rows, columns), *source.notes]
    memory = _layout_to_save(rows, columns, unrated).model_dump()
    return Ratings(rows, declared_thresholds(rows, columns), notes, memory)


def _no_ratings(columns: Columns, is_allowed: bool) -> Ratings:
    source = columns.source
    if not is_allowed:
        fault = "holds no ratings" if source.names else "is empty"
        raise PaneError(" ".join([f"{source.label} {fault}.", *source.notes]))
    values = dict.fromkeys(("user_id", "item_id", "rating"), np.empty(0, np.int32))
    ids = dict.fromkeys(("user", "item"), pa.array([], pa.string()))
    rows = Rows(values, ids, dict.fromkeys(ids, "text"), columns.saved.kind or "ratings")
    notes = [*source.notes, f"{source.label} holds no ratings."]
    return Ratings(rows, None, notes, columns.saved.model_dump())


def _describe_reading(rows: Rows, columns: Columns) -> list[str]:
    roles = ("user", "item", "rating", "event", "count", "time", "clock")
    named = [
        f"{role} = {columns.describe(columns.positions[role])}" for role in roles if role in columns
    ]
    lines = [f"Preset: {columns.layout.preset}."] if columns.layout.preset else []
    lines.append(f"Columns: {', '.join(named)}.")
    if columns.free():
        lines.append(f"Other columns: {', '.join(map(columns.describe, [*columns.free()][:30]))}.")
    if "user" not in columns:
        lines.append("There is no user column, so all rows are one person's.")
    if rows.kind == "likes":
        n_returns = (rows.values["sign"] == RETURN).sum()
        but = f", but for {n_returns:,} returns, whose count is negative" if n_returns else ""
        lines.append(f"There is no rating column, so this is a log of likes: each row is one{but}.")
    return lines


def _layout_to_save(
    rows: Rows, columns: Columns, unrated: float | Literal["none"] | None
) -> SavedLayout:
    """The layout that was saved earlier, with what this table has shown and the user has said."""
    earlier = columns.saved
    layout = columns.layout
    # A column of ones is no scale.
    is_all_ones = rows.kind == "ratings" and (rows.values["rating"] == 1).all()
    saved = SavedLayout(
        kind=earlier.kind or ("likes" if is_all_ones else rows.kind),
        header=columns.source.names,
        columns={role: columns.name(role) for role in columns.positions if columns.are_named},
        column_options=column_options(layout),
        unrated=earlier.unrated if unrated is None else unrated,
        events=earlier.events | {kind: str(rule) for kind, rule in rows.events.items()},
        flags=list(columns.flags) or earlier.flags,
        encoding=layout.encoding or earlier.encoding,
        decimal=layout.decimal or earlier.decimal or rows.decimal,
        date_format=layout.date_format or earlier.date_format,
        date_order=rows.date_order if layout.date_format else earlier.date_order or rows.date_order,
    )
    if earlier.kind and not saved.column_options:
        # One table under the usual names does not make the model forget its own.
        shape = earlier.model_dump(include={"header", "columns", "column_options"})
        return saved.model_copy(update=shape)
    return saved
