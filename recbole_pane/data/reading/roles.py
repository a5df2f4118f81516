"""The columns of a table of ratings or events.

A role goes to the column that the user names, or that has a usual name or place. Where a role
stays unfilled, and a column that could fill it is left over, the user is asked.
"""

import re

from pyarrow import compute

from recbole_pane.data.reading import looks
from recbole_pane.data.reading.columns import Columns
from recbole_pane.data.reading.events import parse_events
from recbole_pane.data.reading.names import is_id_name, is_name_of_people, plain, roles_of
from recbole_pane.data.reading.source import SHAPE_HINT
from recbole_pane.errors import PaneError, suggestion

_ROLES = ("user", "item", "rating", "event", "count", "time")
_MOST_UNNAMED_COLUMNS = 4
# Amazon's 2018 files put the item, of ten characters, before the reviewer; its others do not.
_AMAZON_ITEM_FIRST = re.compile(r"[B\d][A-Z\d]{9} A[A-Z\d]{9,}")
_DAY_ALONE = r"[^:]*([ T]00?:00[:0.]*Z?)?"
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|time_?stamp).*|.*_(at|on))|.*[a-z](Date|At)")


def locate_interactions(columns: Columns, may_lack_user: bool) -> None:
    """Give `columns` their roles. A "clock" holds the times of day of a column of dates.

    Args:
        columns: Ratings or a log of events.
        may_lack_user: Whether one person's export, with no user column, will do.
    """
    saved = columns.saved
    columns.layout = saved.for_header(columns.layout, columns.source.names)
    columns.take_given(*_ROLES)
    if "rating" in columns and "event" in columns:
        raise PaneError("Give --rating or --event, not both: a row has one sign.")
    if columns.are_named:
        _take_by_name(columns, may_lack_user)
    else:
        _take_by_position(columns, may_lack_user)
    _choose_rating_or_event(columns)
    # What the model's own file left unused is not asked about again.
    is_comparable = columns.are_named or columns.source.names == saved.header
    explained = saved.header if is_comparable else []
    unused = {place: name for place, name in columns.free().items() if name not in explained}
    if columns.is_open("user"):
        _ask_about_users(columns, unused)
    unused = {place: name for place, name in unused.items() if not is_id_name(name)}
    if not columns.flags and "event" not in columns and columns.layout.rating is None:
        unknown = {place: name for place, name in unused.items() if not roles_of(name)}
        _ask_about_signs(columns, unknown)
    if columns.is_open("time"):
        _ask_about_times(columns, unused)
    if "rating" not in columns:
        columns.take_named("count")


def take_pair_by_position(columns: Columns) -> None:
    """Give the user and the item the first free `columns`."""
    are_both_open = columns.is_open("user") and columns.is_open("item")
    columns.take_next("user")
    columns.take_next("item")
    if are_both_open and "item" in columns:
        first_ids = columns["user"][:1].to_pylist() + columns["item"][:1].to_pylist()
        if _AMAZON_ITEM_FIRST.fullmatch(" ".join(map(str, first_ids))):
            positions = columns.positions
            positions["user"], positions["item"] = positions["item"], positions["user"]


def _take_by_name(columns: Columns, may_lack_user: bool) -> None:
    for role in _ROLES:
        columns.take_remembered(role)
    for role in ("user", "item", "event", "time"):
        columns.take_named(role)
    if may_lack_user and "user" not in columns:
        columns.take_named("item", ["name"])
    for role in ("item",) if may_lack_user else ("user", "item"):
        shape = "" if "item" in columns else f" {SHAPE_HINT}"
        columns.require(role, f"Give its name or position as --{role}.{shape}")
    if "event" not in columns and columns.layout.rating in (None, "none"):
        _take_flags(columns)
    if not columns.flags:
        columns.take_named("rating")
    if "time" in columns:
        _take_clock(columns)


def _take_flags(columns: Columns) -> None:
    """Find the 0/1 columns that --events names, or that the model's own file had."""
    free = {plain(name): position for position, name in columns.free().items()}
    kinds = [*columns.saved.flags, *parse_events(columns.layout.events or {})]
    named = {kind: free[plain(kind)] for kind in kinds if plain(kind) in free}
    if not any(looks.are_flags(cells) or not cells for cells in map(columns.cells, named.values())):
        return
    for kind in kinds:
        if kind not in named:
            raise PaneError(
                f"{columns.source.label} has no column {kind!r}, which --events names."
                f"{suggestion(kind, columns.free().values())} {columns.listing()}"
            )
    columns.flags = named


def _take_clock(columns: Columns) -> None:
    """Find the time of day, where it stands apart from the date."""
    position = columns.find("time", ["time", "timeofday", "clock"])
    if position is None or "date" not in plain(columns.name("time")):
        return
    if looks.share(columns["time"], _DAY_ALONE) < 1:
        return
    if looks.share(columns.cells(position), looks.CLOCK) > 0.5:
        columns.positions["clock"] = position
    elif columns.layout.time is None and looks.are_times(columns.cells(position)):
        columns.positions["time"] = position


def _take_by_position(columns: Columns, may_lack_user: bool) -> None:
    """Without names, the order is user, item, perhaps a rating or an event, and perhaps a time."""
    if not columns.positions:
        _confirm_usual_order(columns)
    if may_lack_user and _is_one_persons(columns):
        columns.take_next("item")
    else:
        take_pair_by_position(columns)
    for role in ("item",) if may_lack_user else ("user", "item"):
        columns.require(role, SHAPE_HINT)
    free = list(columns.free())
    if free and "event" not in columns and not looks.are_times(columns.cells(free[0])):
        columns.take_next("rating")
    free = list(columns.free())
    is_in_usual_place = "rating" in columns and free == [columns.positions["rating"] + 1]
    if not is_in_usual_place:
        free = [position for position in free if looks.are_times(columns.cells(position))]
    if len(free) == 1 and columns.is_open("time"):
        columns.positions["time"] = free[0]


def _confirm_usual_order(columns: Columns) -> None:
    """A row number before the user would shift every role by one."""
    free = list(columns.free())
    has_index = len(free) == _MOST_UNNAMED_COLUMNS and looks.counts_rows(columns.cells(free[0]))
    last = columns.cells(free[-1]) if has_index else []
    is_shifted = len(last) > 3 and not looks.are_times(last)
    if len(free) > _MOST_UNNAMED_COLUMNS or is_shifted:
        raise PaneError(
            f"{columns.source.label} has {len(free)} columns and no names for them. {SHAPE_HINT} "
            "If it has that, give their positions as --user, --item and --rating."
        )


def _is_one_persons(columns: Columns) -> bool:
    """Whether unnamed columns are only items, or items and the ratings that a model expects."""
    free = list(columns.free())
    if len(free) + ("item" in columns) < 2:
        return True
    if columns.positions or len(free) != 2 or columns.saved.kind not in ("ratings", "words"):
        return False
    return columns.is_open("rating") and looks.are_usual_ratings(columns.cells(free[1]))


def _choose_rating_or_event(columns: Columns) -> None:
    """Leave at most one of the two, since a row has one sign."""
    layout = columns.layout
    positions = columns.positions
    wants_events = layout.events is not None or layout.event is not None
    if "rating" in columns and "event" in columns:
        prefers_events = wants_events or columns.saved.kind == "events"
        unused = "rating" if prefers_events and layout.rating is None else "event"
        columns.source.notes.append(
            f"Not used: {columns.describe(positions.pop(unused))}. Give it as --{unused} to use it."
        )
    if layout.events is not None and not columns.flags:
        if "rating" in columns and columns.is_open("event"):
            positions["event"] = positions.pop("rating")
        columns.take_named("event", ["type", "kind"])
        columns.require("event", "Give it as --event, or let --events name 0/1 columns.")


def _ask_about_users(columns: Columns, unused: dict[int, str]) -> None:
    """In one person's export, nothing before the items or named for people tells people apart."""
    for position, name in unused.items():
        cells = columns.cells(position)
        varies = 1 < compute.count_distinct(cells).as_py() < len(cells)
        is_placed = position < columns.positions["item"] or is_name_of_people(name)
        if is_placed and varies and not looks.are_times(cells):
            advice = "Give it as --user. If all rows are one person's, give --user=none."
            columns.ask(position, "users", advice)


def _ask_about_signs(columns: Columns, unused: dict[int, str]) -> None:
    """A table is a log of likes, and a 0 under "like" a dislike, only if no column says more."""
    if "rating" in columns and not is_like_flag(columns):
        return
    flags = [position for position in unused if looks.are_flags(columns.cells(position))]
    if flags and columns.are_named:
        flags = [columns.positions["rating"], *flags] if "rating" in columns else flags
        names = [columns.source.names[position] for position in flags]
        example = next((name for name in names if "like" in name.lower()), names[0])
        advice = (
            f"Say what each 0/1 column that matters ({', '.join(names[:20])}) means, as in "
            f"--events={example}=like: a row with none of them set was only seen. If a 0 is a "
            "dislike, give its column as --rating. If every row is a like, give --rating=none."
        )
        columns.ask(flags[0], "one kind of event", advice)
    if "rating" in columns:
        return
    for position, name in unused.items():
        cells = columns.cells(position)
        # Beside a named count, a column of prices is no cause for doubt.
        is_doubtful = "count" not in columns or looks.are_usual_ratings(cells)
        if is_doubtful and looks.might_be_rating(name, cells):
            advice = (
                "Give it as --rating, as --event, or as --count if it holds amounts. If every row "
                "is a like, give --rating=none."
            )
            columns.ask(position, "ratings or kinds of event", advice)


def is_like_flag(columns: Columns) -> bool:
    """Whether the ratings of `columns` are the ones and zeros of a column called "liked"."""
    return plain(columns.name("rating")) in ("like", "liked") and looks.are_flags(columns["rating"])


def _ask_about_times(columns: Columns, unused: dict[int, str]) -> None:
    for position, name in unused.items():
        cells = columns.cells(position)
        is_so_named = _DATE_NAME.fullmatch(name) and looks.share(cells, r".*\d\d.*") > 0.5
        if is_so_named or looks.are_times(cells):
            advice = "Give it as --time. If it does not say when a row happened, give --time=none."
            columns.ask(position, "the rows' times", advice)
