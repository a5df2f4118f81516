"""A user's file or DataFrame as clean ratings, with an account of what was understood."""

from dataclasses import dataclass

import pandas as pd

from recbole_pane.data.reading import values
from recbole_pane.data.reading.layout import Layout, Table, locate_columns, open_table
from recbole_pane.data.repeats import superseded
from recbole_pane.data.signs import Thresholds, describe_scale, describe_signs, usual_like_threshold
from recbole_pane.errors import PaneError


@dataclass(frozen=True)
class Ratings:
    frame: pd.DataFrame  # user_id, item_id, rating and perhaps timestamp; each pair once
    declared: Thresholds | None  # by the options, a preset, or ratings that are words
    notes: list[str]

    @property
    def thresholds(self) -> Thresholds | None:
        like = None if self.declared else usual_like_threshold(self.frame["rating"].to_numpy())
        return self.declared if like is None else Thresholds(like)

    def account(self) -> list[str]:
        ratings = self.frame["rating"].to_numpy()
        users, items = (len(self.frame[name].cat.categories) for name in ("user_id", "item_id"))
        lines = [*self.notes, f"Ratings: {len(ratings):,}, by {users:,} users, of {items:,} items."]
        lines.append(f"Scale: {describe_scale(ratings)}.")
        if (thresholds := self.thresholds) is None:
            return [*lines, "Threshold: not clear on this scale. Training needs --like_threshold."]
        return [
            *lines,
            f"Threshold: {thresholds}.",
            f"Signs: {describe_signs(thresholds.signs(ratings))}.",
        ]


def read_ratings(table: Table, layout: Layout) -> Ratings:
    source = open_table(table, layout, ["user", "item", "rating"])
    positions = locate_columns(source, layout, ["user", "item", "rating"], ["time"])
    layout = layout.with_preset(source, positions["rating"])
    columns = dict(zip(positions, source.read(list(positions.values())), strict=True))
    if not len(columns["user"]):
        raise PaneError(f"{source.label} holds no ratings.")
    frame = pd.DataFrame(
        {f"{role}_id": values.ids(source, columns.pop(role), role) for role in ("user", "item")}
    )
    frame["rating"], are_words = values.ratings(source, columns["rating"], layout.decimal)
    if "time" in columns:
        frame["timestamp"] = values.times(
            source, columns["time"], layout.date_format, layout.decimal
        )

    named = (
        f"{role} = {source.names[p]!r}" if source.has_header else f"{role} = column {p + 1}"
        for role, p in positions.items()
    )
    notes = [f"Columns: {', '.join(named)}.", *source.notes, f"Rows read: {len(frame):,}."]
    if layout.preset:
        notes.insert(0, f"Preset: {layout.preset}.")
    if layout.unrated is not None:
        is_unrated = frame["rating"] == layout.unrated
        notes.append(
            f"Left out: {is_unrated.sum():,} rows whose {layout.unrated:g} means not rated."
        )
        frame = frame[~is_unrated]
        if frame.empty:
            raise PaneError(
                f"{source.label} holds no ratings but {layout.unrated:g}, which means not rated."
            )
        frame = frame.assign(
            **{name: frame[name].cat.remove_unused_categories() for name in ("user_id", "item_id")}
        )
    is_old = superseded(frame["user_id"], frame["item_id"], frame.get("timestamp"))
    notes.append(f"Repeats merged: {is_old.sum():,}. A pair keeps its latest rating.")
    frame = (frame[~is_old] if is_old.any() else frame).reset_index(drop=True)

    like, dislike = layout.like_threshold, layout.dislike_threshold
    if are_words and like is None:
        like, dislike = 1.0, -1.0 if dislike is None else dislike
    is_declared = like is not None or dislike is not None
    return Ratings(
        frame,
        Thresholds.settle(frame["rating"].to_numpy(), like, dislike) if is_declared else None,
        notes,
    )


def read_text_columns(table: Table, layout: Layout, roles: list[str]) -> list[pd.Series]:
    """The roles' cells as text, in the order of the file."""
    source = open_table(table, layout, roles)
    columns = source.read(list(locate_columns(source, layout, roles, []).values()))
    return [
        values.as_text(source, column, role).to_pandas()
        if role == "title"
        else pd.Series(values.ids(source, column, role)).astype("str")
        for role, column in zip(roles, columns, strict=True)
    ]
