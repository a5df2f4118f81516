"""What a table's ratings mean: which value is "not rated", and which are likes."""

from dataclasses import replace
from typing import Literal

import numpy as np

from recbole_pane.data.reading.columns import Columns
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.names import plain
from recbole_pane.data.reading.roles import is_like_flag
from recbole_pane.data.reading.rows import Rows
from recbole_pane.data.signs import Thresholds
from recbole_pane.errors import PaneError

_PRESETS: dict[str, dict[str, float]] = {
    "movielens": {"like_threshold": 3.5},
    "amazon": {"like_threshold": 3.5},
    "yelp": {"like_threshold": 3.5},
    "kuairec": {"like_threshold": 2.0},
    "book-crossing": {"like_threshold": 7.0, "unrated": 0.0},
}
_PRESET_OF_COLUMN = {"bookrating": "book-crossing", "watchratio": "kuairec"}
_LOG_THRESHOLDS = {"events": Thresholds(1.0, -1.0, 0.0), "likes": Thresholds(1.0)}
_MOST_STARS = 100
_CONTENTS = {
    "ratings": "ratings",
    "words": "ratings in words",
    "events": "events of several kinds",
    "likes": "rows with no rating or kind of event",
}


def with_preset(columns: Columns) -> Layout:
    """The layout of `columns` with its preset's values. Two presets are implied by a name."""
    name = plain(columns.name("rating")) if "rating" in columns else ""
    layout = columns.layout
    preset = layout.preset or _PRESET_OF_COLUMN.get(name)
    values = _PRESETS.get(preset or "", {})
    gaps = {option: value for option, value in values.items() if getattr(layout, option) is None}
    return replace(layout, preset=preset, **gaps) if preset else layout


def unrated_value(rows: Rows, columns: Columns) -> float | Literal["none"] | None:
    """The rating of `rows` that means "not rated"; "none" if 0 or −1 is a real one; or None."""
    layout = columns.layout
    label = columns.source.label
    if rows.is_log and isinstance(layout.unrated, float):
        raise PaneError(f"--unrated has no effect on {label}, which has no ratings.")
    if layout.unrated is not None or rows.kind != "ratings":
        return layout.unrated
    ratings = rows.values["rating"]
    if is_like_flag(columns) and columns.saved.columns.get("rating") != columns.name("rating"):
        return None
    if columns.saved.unrated is not None:
        return columns.saved.unrated
    if ratings.min(initial=1) > 0:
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


def confirm_same_kind(rows: Rows, columns: Columns, is_history: bool) -> None:
    """Stop at later `rows` of another kind than the model's own, unless the user says what it is.

    A table that `is_history` serves one request, and is not added to the model's rows.
    """
    layout = columns.layout
    saved = columns.saved
    has_ratings = saved.kind in ("ratings", "words")
    if rows.kind == "likes":
        is_other = has_ratings or (saved.kind == "events" and not is_history)
        is_said = layout.leaves_out("rating") or (layout.leaves_out("event") and not has_ratings)
        advice = "Name its column as --rating or --event, or give --rating=none if all are likes."
    elif rows.kind == "events":
        is_other = saved.kind != "events" and not is_history
        is_said = layout.event is not None or layout.events is not None
        advice = "If that is meant, name their column as --event."
    else:
        is_other = rows.kind == "ratings" and saved.kind != "ratings"
        # `import` writes a log's signs as ratings of 1, 0 and −1.
        name = plain(columns.name("rating"))
        is_expected = name == plain(saved.columns.get("rating", "rating" if is_history else ""))
        are_signs = is_other and is_expected and set(np.unique(rows.values["rating"])) <= {-1, 0, 1}
        is_said = layout.like_threshold is not None or are_signs or is_like_flag(columns)
        advice = "If that is meant, give the lowest rating that is a like as --like_threshold."
    if saved.kind and is_other and not is_said:
        raise PaneError(
            f"The model was fitted on {_CONTENTS[saved.kind]}, but {columns.source.label} holds "
            f"{_CONTENTS[rows.kind]}. {columns.listing()} {advice}"
        )


def declared_thresholds(rows: Rows, columns: Columns) -> Thresholds | None:
    """The thresholds of `rows`, if the user gives them or their `columns` leave no doubt."""
    like = columns.layout.like_threshold
    dislike = columns.layout.dislike_threshold
    if rows.is_log:
        thresholds = _LOG_THRESHOLDS[rows.kind]
        if like not in (None, thresholds.like) or dislike not in (None, thresholds.dislike):
            raise PaneError(
                f"--preset, --like_threshold and --dislike_threshold have no effect on "
                f"{columns.source.label}, which has no ratings."
            )
        return thresholds
    ratings = rows.values["rating"]
    if like is None and rows.kind == "words":
        return Thresholds(1.0, -1.0 if dislike is None else dislike)
    if like is None and is_like_flag(columns):
        return Thresholds(1.0, dislike)
    if like is None and dislike is None:
        return None
    return Thresholds.for_scale(ratings, like, dislike)
