"""What a table's ratings mean: which value is "not rated", and which are likes."""

from typing import Literal

import numpy as np

from recbole_pane.data.reading.columns import Columns
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.memory import Memory
from recbole_pane.data.reading.names import plain
from recbole_pane.data.reading.rows import Rows
from recbole_pane.data.signs import Thresholds
from recbole_pane.errors import PaneError

_PRESET_OF_COLUMN = {"bookrating": "book-crossing", "watchratio": "kuairec"}
_LOG_THRESHOLDS = {"events": Thresholds(1.0, -1.0, 0.0), "likes": Thresholds(1.0)}
_MOST_STARS = 100


def with_preset(columns: Columns) -> Layout:
    """The layout of `columns` with its preset's values. Two presets are implied by a name."""
    name = plain(columns.name("rating")) if "rating" in columns else ""
    return columns.layout.with_preset(_PRESET_OF_COLUMN.get(name))


def _is_yes_or_no(columns: Columns, ratings: np.ndarray) -> bool:
    """Whether the ratings are the ones and zeros of a column called "liked"."""
    is_so_named = plain(columns.name("rating")) in ("like", "liked")
    return is_so_named and bool(np.isin(ratings, (0, 1)).all())


def settle_unrated(
    rows: Rows, columns: Columns, layout: Layout, memory: Memory
) -> float | Literal["none"] | None:
    """The rating that means "not rated"; "none" if a 0 or −1 is a real rating; or else None.

    Args:
        rows: The table's rows.
        columns: Its columns.
        layout: What the user said, with the preset's values.
        memory: How a model's own file was read.
    """
    label = columns.source.label
    if rows.is_log and isinstance(layout.unrated, float):
        raise PaneError(f"--unrated has no effect on {label}, which has no ratings.")
    if layout.unrated is not None or rows.kind != "ratings":
        return layout.unrated
    ratings = rows.frame["rating"].to_numpy()
    if _is_yes_or_no(columns, ratings) and memory.columns.get("rating") != columns.name("rating"):
        return None
    if memory.unrated is not None:
        return memory.unrated
    if ratings.min() > 0:
        return None
    suspect = _suspect_value(ratings)
    if suspect is not None:
        raise PaneError(
            f"In {label}, {suspect} is below the stars and commoner than the lowest star, so it "
            f"may mean not rated. If so, give --unrated={suspect}. If it is a rating, give "
            "--unrated=none."
        )
    return "none"


def _suspect_value(ratings: np.ndarray) -> int | None:
    stars = ratings[~np.isin(ratings, (0, -1))]
    if not len(stars) or stars.min() < 0 or not 3 <= stars.max() <= _MOST_STARS:
        return None
    if (stars % 0.5).any():
        return None
    n_lowest = (stars == min(stars.min(), 1)).sum()
    return next((value for value in (-1, 0) if (ratings == value).sum() > n_lowest), None)


def declared_thresholds(rows: Rows, columns: Columns, layout: Layout) -> Thresholds | None:
    """The thresholds of `rows`, if `layout` gives them or their `columns` leave no doubt."""
    like = layout.like_threshold
    dislike = layout.dislike_threshold
    if rows.is_log:
        thresholds = _LOG_THRESHOLDS[rows.kind]
        if like not in (None, thresholds.like) or dislike not in (None, thresholds.dislike):
            raise PaneError(
                f"--preset, --like_threshold and --dislike_threshold have no effect on "
                f"{columns.source.label}, which has no ratings."
            )
        return thresholds
    ratings = rows.frame["rating"].to_numpy()
    if like is None and rows.kind == "words":
        return Thresholds(1.0, -1.0 if dislike is None else dislike)
    if like is None and _is_yes_or_no(columns, ratings):
        return Thresholds(1.0, dislike)
    if like is None and dislike is None:
        return None
    return Thresholds.settle(ratings, like, dislike)
