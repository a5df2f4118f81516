"""The columns of a table of ratings or events. Where a guess could do harm, the user is asked."""

import re
from typing import NoReturn

from recbole_pane.data.reading.columns import Columns
from recbole_pane.data.reading.events import is_usual_event, word_value
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.memory import Memory
from recbole_pane.data.reading.names import (
    are_clock_times,
    are_times,
    is_number,
    plain,
    roles_of,
)
from recbole_pane.data.reading.source import SHAPE_HINT, Source
from recbole_pane.errors import PaneError

_ROLES = ("user", "item", "rating", "event", "count", "time")
_MOST_UNNAMED_COLUMNS = 4
_MOST_LEVELS = 5
# Amazon's 2018 files put the item, of ten characters, before the reviewer; its others do not.
_AMAZON_ITEM_FIRST = re.compile(r"[B\d][A-Z\d]{9} A[A-Z\d]{9,}")
_TIME_OF_DAY = re.compile(r"[ T](?!00?:00(?!:?\d*[1-9]))\d\d?:\d\d")  # other than midnight
_STARS = re.compile(r"-?(\d|10)([.,][05]0*)?")
_SCORE = re.compile(r"[\d.,]+ ?(/ ?\d+|%|stars?|(out )?of \d+( stars)?)|[*★☆⭐½\ufe0f]+", re.I)
_NAME_OF_NO_RATING = re.compile(r"(.*[\W_])?(?i:id|year)|.*[a-z](Id|ID|Year)")


def locate_interactions(
    source: Source, layout: Layout, memory: Memory, may_lack_user: bool
) -> Columns:
    """The columns of `source`, by role. A "clock" holds the times of day of a column of dates.

    Args:
        source: Ratings or a log of events.
        layout: What the user said.
        memory: How a model's own file was read.
        may_lack_user: Whether one person's export, with no user column, will do.
    """
    columns = Columns(source, layout, _ROLES)
    if "rating" in columns and "event" in columns:
        raise PaneError("Give --rating or --event, not both: a row has one sign.")
    if columns.are_named:
        _take_by_name(columns, memory, may_lack_user)
    else:
        _take_by_position(columns, memory, may_lack_user)
    _choose_rating_or_event(columns, memory)
    if "rating" not in columns and "event" not in columns and not layout.leaves_out("rating"):
        _confirm_log_of_likes(columns, memory)
    if "rating" not in columns:
        columns.take_named("count")
    return columns


def locate_pairs(source: Source, layout: Layout) -> Columns:
    """The user and item columns of `source`, with the help of `layout`."""
    columns = Columns(source, layout, ("user", "item"))
    for role in ("user", "item"):
        if columns.are_named:
            columns.take_named(role)
        else:
            columns.take_next(role)
        columns.require(role)
    _order_amazon_ids(columns)
    return columns


def _take_by_name(columns: Columns, memory: Memory, may_lack_user: bool) -> None:
    for role in _ROLES:
        _take_remembered(columns, memory, role)
    for role in ("user", "item", "rating", "event", "time"):
        columns.take_named(role)
    if may_lack_user and "user" not in columns:
        columns.take_named("item", ["name"])
    has_neither = "user" not in columns and "item" not in columns
    for role in ("item",) if may_lack_user else ("user", "item"):
        advice = f"Give its name or position as --{role}."
        is_wide = has_neither or role == "item"
        columns.require(role, f"{advice} {SHAPE_HINT}" if is_wide else advice)
    if columns.is_open("user"):
        _confirm_one_person(columns)
    if "time" in columns:
        _take_clock(columns)


def _take_remembered(columns: Columns, memory: Memory, role: str) -> None:
    """The remembered name, unless this table has a usual one of its own, or uses it otherwise."""
    name = memory.columns.get(role)
    if name is None or not columns.is_open(role) or roles_of(name) - {role, "title"}:
        return
    usual = columns.find(role)
    if usual is None or columns.source.names[usual] in memory.header:
        columns.take_named(role, [name])


def _confirm_one_person(columns: Columns) -> None:
    """A column just before the items whose cells repeat may be users, under an unknown name."""
    position = columns.positions["item"] - 1
    if position not in columns.free():
        return
    cells = columns.source.sample(position)
    if 1 < len(set(cells)) < len(cells) and not are_times(cells):
        raise PaneError(
            f"{columns.source.label} has no column with a usual name for users. If "
            f"{columns.describe(position)} holds them, give it as --user. If all rows are one "
            "person's, give --user=none."
        )


def _take_clock(columns: Columns) -> None:
    """Find the time of day, where it stands apart from the date."""
    position = columns.find("time", ["time", "timeofday", "clock"])
    if position is None or "date" not in plain(columns.name("time")):
        return
    cells = columns.source.sample(position)
    is_date_only = not any(map(_TIME_OF_DAY.search, columns.sample("time")))
    if is_date_only and are_clock_times(cells):
        columns.positions["clock"] = position
    elif is_date_only and are_times(cells) and columns.layout.time is None:
        columns.positions["time"] = position


def _take_by_position(columns: Columns, memory: Memory, may_lack_user: bool) -> None:
    """Without names, the order is user, item, perhaps a rating or an event, and perhaps a time."""
    source = columns.source
    if not columns.positions:
        _confirm_usual_order(columns)
    if not (may_lack_user and _is_one_persons(columns, memory)):
        columns.take_next("user")
    columns.take_next("item")
    for role in ("item",) if may_lack_user else ("user", "item"):
        columns.require(role, SHAPE_HINT)
    _order_amazon_ids(columns)
    free = columns.free()
    has_sign = "rating" in columns or "event" in columns
    if free and not has_sign and not are_times(source.sample(free[0])):
        columns.take_next("rating")
    free = columns.free()
    if free and ("rating" in columns or are_times(source.sample(free[0]))):
        columns.take_next("time")
    elif columns.is_open("time"):
        times = [position for position in free if are_times(source.sample(position))]
        if len(times) == 1:
            columns.positions["time"] = times[0]


def _confirm_usual_order(columns: Columns) -> None:
    free = columns.free()
    first = columns.source.sample(free[0]) if free else []
    has_index = len(first) > 3 and first == [str(row) for row in range(len(first))]
    is_wide = len(free) > _MOST_UNNAMED_COLUMNS
    is_shifted = len(free) == _MOST_UNNAMED_COLUMNS and not are_times(
        columns.source.sample(free[-1])
    )
    if is_wide or (has_index and is_shifted):
        raise PaneError(
            f"{columns.source.label} has {len(free)} columns and no names for them. {SHAPE_HINT} "
            "If it has that, give their positions as --user, --item and --rating."
        )


def _is_one_persons(columns: Columns, memory: Memory) -> bool:
    """Whether unnamed columns are only items, or items and the ratings that a model expects."""
    free = columns.free()
    if len(free) + ("item" in columns) < 2:
        return True
    if columns.positions or len(free) != 2 or memory.kind not in ("ratings", "words"):
        return False
    return columns.is_open("rating") and all(map(_is_usual_rating, columns.source.sample(free[1])))


def _order_amazon_ids(columns: Columns) -> None:
    if columns.are_named or "user" not in columns or columns.layout.user or columns.layout.item:
        return
    first_ids = columns.sample("user")[:1] + columns.sample("item")[:1]
    if _AMAZON_ITEM_FIRST.fullmatch(" ".join(first_ids)):
        positions = columns.positions
        positions["user"], positions["item"] = positions["item"], positions["user"]


def _choose_rating_or_event(columns: Columns, memory: Memory) -> None:
    """Leave at most one of the two, since a row has one sign."""
    layout = columns.layout
    positions = columns.positions
    wants_events = layout.events is not None or layout.event is not None
    if "rating" in columns and "event" in columns:
        unused = "rating" if wants_events and layout.rating is None else "event"
        columns.source.notes.append(
            f"Not used: {columns.describe(positions.pop(unused))}. Give it as --{unused} to use it."
        )
    if "rating" in columns and columns.is_open("event"):
        words = [cell for cell in columns.sample("rating") if not is_number(cell)]
        holds_events = any(
            word in memory.events or (is_usual_event(word) and word_value(word) is None)
            for word in words
        )
        if holds_events or wants_events:
            positions["event"] = positions.pop("rating")
    if layout.events is not None:
        columns.take_named("event", ["type", "kind"])
        columns.require("event")


def _confirm_log_of_likes(columns: Columns, memory: Memory) -> None:
    source = columns.source
    if memory.kind in ("ratings", "words"):
        columns.require(
            "rating",
            "The model was fitted on ratings. Give the column as --rating, or --rating=none if "
            "every row is a like.",
        )
    for position in columns.free():
        name = source.names[position]
        cells = source.sample(position)
        # Beside a named count, a column of prices is no cause for doubt.
        is_doubtful = "count" not in columns or all(map(_is_usual_rating, cells))
        if is_doubtful and not roles_of(name) and might_be_rating(name, cells):
            _ask_about(columns, position)


def _is_usual_rating(cell: str) -> bool:
    return bool(_STARS.fullmatch(cell)) or is_usual_event(cell)


def might_be_rating(name: str, cells: list[str]) -> bool:
    """Whether a column called `name`, of which `cells` are some, might tell likes from dislikes."""
    if not cells or _NAME_OF_NO_RATING.fullmatch(name) or are_times(cells):
        return False
    n_scores = sum(bool(is_number(cell) or _SCORE.fullmatch(cell)) for cell in cells)
    n_words = sum(map(is_usual_event, cells))
    n_levels = len(set(cells))
    has_few_levels = 1 < n_levels <= _MOST_LEVELS and n_levels < len(cells)
    return 4 * (n_scores + n_words) >= len(cells) or has_few_levels


def _ask_about(columns: Columns, position: int) -> NoReturn:
    examples = list(dict.fromkeys(columns.source.sample(position)))[:3]
    raise PaneError(
        f"{columns.source.label} has no column with a usual name for ratings, but "
        f"{columns.describe(position)} ({', '.join(repr(cell[:20]) for cell in examples)}) might "
        "hold them. Give it as --rating, as --event, or as --count if it holds amounts. If every "
        "row is a like, give --rating=none."
    )
