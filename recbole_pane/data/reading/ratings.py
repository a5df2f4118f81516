"""A user's table as clean ratings, with an account of what was understood."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from recbole_pane.data.reading.columns import Columns
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.memory import Memory, column_options
from recbole_pane.data.reading.names import are_times
from recbole_pane.data.reading.opening import within_memory
from recbole_pane.data.reading.roles import locate_interactions
from recbole_pane.data.reading.rows import Rows, read_rows
from recbole_pane.data.reading.scales import declared_thresholds, settle_unrated, with_preset
from recbole_pane.data.reading.tables import Opener
from recbole_pane.data.repeats import PairGroups, order_by
from recbole_pane.data.signs import Thresholds, describe_scale, describe_signs, usual_like_threshold
from recbole_pane.errors import PaneError

_REPEAT_RULES = {
    "ratings": "A pair keeps its latest rating.",
    "words": "A pair keeps its latest rating.",
    "events": "A pair's latest like or dislike stands, and repeats of it add weight.",
    "likes": "They add weight.",
}


@dataclass(frozen=True)
class Ratings:
    """What a table holds.

    Attributes:
        frame: Each pair once: user_id and item_id (categoricals of text) and rating; perhaps
            timestamp (int64 nanoseconds, or NO_TIME); perhaps weight (float32). It is sorted by
            user, and then by time or else by item, so that the table's own order does not matter.
        declared: The thresholds, if options, a preset, words or events gave them.
        notes: What was understood, for the user.
        id_types: The type in which the "user" and "item" ids went in.
        memory: How the table was read, as plain JSON for `read_ratings`' `remembered`.
        file_times: The rows' times in the table's own unit, if it has times.
        is_log: Whether the table had no ratings, but events or likes whose repeats add up.
    """

    frame: pd.DataFrame
    declared: Thresholds | None
    notes: list[str]
    id_types: dict[str, str] = field(default_factory=lambda: {"user": "text", "item": "text"})
    memory: dict[str, Any] = field(default_factory=dict)
    file_times: np.ndarray | None = None
    is_log: bool = False

    @property
    def thresholds(self) -> Thresholds | None:
        """The declared thresholds, or else those that the scale implies, if it is clear."""
        if self.declared:
            return self.declared
        like = usual_like_threshold(self.frame["rating"].to_numpy())
        return None if like is None else Thresholds(like)

    def account(self) -> list[str]:
        """Lines that tell the user what was understood."""
        ratings = self.frame["rating"].to_numpy()
        users, items = (len(self.frame[name].cat.categories) for name in ("user_id", "item_id"))
        lines = [*self.notes, f"Ratings: {len(ratings):,}, by {users:,} users, of {items:,} items."]
        thresholds = self.thresholds
        if not self.is_log:
            unclear = "not clear on this scale. Training needs --like_threshold"
            lines.append(f"Scale: {describe_scale(ratings)}.")
            lines.append(f"Threshold: {thresholds or unclear}.")
        if thresholds:
            lines.append(f"Signs: {describe_signs(thresholds.signs(ratings))}.")
        return lines


@within_memory()
def read_ratings(
    table: Table,
    layout: Layout,
    *,
    remembered: Mapping[str, Any] | None = None,
    one_user: str | None = None,
) -> Ratings:
    """Read ratings, a log of events, or a log of likes.

    Args:
        table: What to read.
        layout: What the user said about it.
        remembered: The `memory` of the table that a model was fitted on. It fills the gaps in
            `layout`, where it applies to this table.
        one_user: The id for one person's export, which has no user column.
    """
    memory = Memory.of(remembered)
    if layout.title is not None:
        raise PaneError("--title names a column of a table of items, not of ratings.")
    source = Opener(layout, tuple(memory.columns.values()), memory.encoding).open(table)
    if not source.names:
        raise PaneError(f"{source.label} is empty.")
    layout = memory.for_header(layout, source.names)
    columns = locate_interactions(source, layout, memory, one_user is not None)
    layout = with_preset(columns)
    rows = read_rows(columns, memory, one_user)
    unrated = settle_unrated(rows, columns, layout, memory)
    if isinstance(unrated, float):
        is_unrated = (rows.frame["rating"] == unrated).to_numpy()
        rows.leave_out(is_unrated, columns, f"rows whose {unrated:g} means not rated")
    is_for_training = remembered is None and one_user is None
    if is_for_training and rows.kind == "events" and not (rows.frame["rating"] > 0).any():
        raise PaneError(
            f"{source.label} holds no event that is a like. Say which kinds are, as in "
            f"--events={next(iter(rows.events))}=like."
        )
    _merge_repeats(rows, columns)
    file_times = rows.frame.pop("file_time").to_numpy() if "time" in columns else None
    return Ratings(
        rows.frame,
        declared_thresholds(rows, columns, layout),
        [*_describe_reading(rows, columns, layout), *source.notes],
        rows.id_types,
        _memory(rows, columns, unrated, memory).model_dump(),
        file_times,
        rows.is_log,
    )


def _merge_repeats(rows: Rows, columns: Columns) -> None:
    """Leave each pair's standing row, in an order that does not depend on the table's."""
    frame = rows.frame.drop(columns=["sign", "count"], errors="ignore").assign(
        **{name: _in_order(rows.frame[name]) for name in ("user_id", "item_id")}
    )
    ratings = frame["rating"].to_numpy()
    times = frame["timestamp"].to_numpy() if "timestamp" in frame else None
    groups = PairGroups.of(frame["user_id"], frame["item_id"], times)
    amounts = frame.pop("weight").to_numpy() if "weight" in frame else None
    if rows.is_log:
        standing, weights = groups.add_up(ratings, amounts)
    else:
        standing = groups.latest()
        weights = np.ones(len(standing)) if amounts is None else amounts[standing]
    n_repeats = len(frame) - len(standing)
    if n_repeats and columns.is_open("time") and groups.disagree(ratings):
        _confirm_no_time(columns)
    if times is not None:
        order = _by_user_and_time(frame["user_id"], times, standing)
        standing = standing[order]
        weights = weights[order]
    frame = frame.take(standing).reset_index(drop=True)
    if (weights != 1).any():
        frame["weight"] = weights.astype(np.float32)
    rows.frame = frame
    columns.source.notes.append(f"Repeats merged: {n_repeats:,}. {_REPEAT_RULES[rows.kind]}")


def _by_user_and_time(users: pd.Series, times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The order of `rows` by user, then by time, and then by their place in the table."""
    by_place = order_by(rows, None)
    in_place = rows[by_place]
    return by_place[order_by(users.cat.codes.to_numpy()[in_place], times[in_place])]


def _in_order(ids: pd.Series) -> pd.Categorical:
    """`ids` with only the categories in use, shortest first, which puts 9 before 10."""
    codes = ids.cat.codes.to_numpy()
    categories = ids.cat.categories
    texts = pa.array(categories)
    keys = pa.table({"length": compute.utf8_length(texts), "text": texts})
    order = compute.sort_indices(keys, [("length", "ascending"), ("text", "ascending")]).to_numpy()
    is_used = np.zeros(len(categories), dtype=bool)
    is_used[codes] = True
    used = order[is_used[order]]
    new_codes = np.zeros(len(categories), codes.dtype)
    new_codes[used] = np.arange(len(used))
    return pd.Categorical.from_codes(new_codes[codes], categories[used], validate=False)


def _confirm_no_time(columns: Columns) -> None:
    """The order of a pair's rows matters here, so a column that might give it is asked about."""
    for position in columns.free():
        is_id = columns.source.names[position].lower().endswith("id")
        if not is_id and are_times(columns.source.sample(position)):
            raise PaneError(
                f"{columns.source.label} has pairs whose rows disagree, and "
                f"{columns.describe(position)} might say which is the latest. Give it as --time, "
                "or give --time=none to let the later row stand."
            )


def _describe_reading(rows: Rows, columns: Columns, layout: Layout) -> list[str]:
    roles = ("user", "item", "rating", "event", "count", "time", "clock")
    named = [
        f"{role} = {columns.describe(columns.positions[role])}" for role in roles if role in columns
    ]
    lines = [f"Preset: {layout.preset}."] if layout.preset else []
    lines.append(f"Columns: {', '.join(named)}.")
    if "user" not in columns:
        lines.append("There is no user column, so all rows are one person's.")
    if rows.kind == "likes":
        lines.append("There is no rating column, so this is a log of likes: every row is a like.")
    return lines


def _memory(
    rows: Rows, columns: Columns, unrated: float | Literal["none"] | None, earlier: Memory
) -> Memory:
    layout = columns.layout
    names = {role: columns.name(role) for role in columns.positions}
    # One star for everything is a verdict, to a model that knows the other stars.
    is_all_ones = rows.kind == "ratings" and (rows.frame["rating"] == 1).all()
    is_log_of_likes = is_all_ones and earlier.kind != "ratings"
    return Memory(
        kind="likes" if is_log_of_likes else rows.kind,
        header=columns.source.names,
        columns=names if columns.are_named else {},
        column_options=column_options(layout),
        unrated=unrated,
        events=earlier.events | {kind: str(rule) for kind, rule in rows.events.items()},
        encoding=layout.encoding or earlier.encoding,
        decimal=layout.decimal or earlier.decimal,
        date_format=layout.date_format or earlier.date_format,
    )
