"""A table's rows, each with its ids, its rating or sign, its amount and its time."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_pane.data.reading import looks, values
from recbole_pane.data.reading.columns import Columns
from recbole_pane.data.reading.dates import with_clock
from recbole_pane.data.reading.events import (
    IGNORED,
    SIGN_OF_MEANING,
    EventRule,
    is_usual_event,
    joint_rule,
    parse_events,
    rules_of_kinds,
    word_value,
)
from recbole_pane.data.reading.saved_layout import TableKind
from recbole_pane.data.reading.time_columns import Times, read_times
from recbole_pane.data.signs import LIKE, RETURN, SEEN, UNDO
from recbole_pane.errors import PaneError

_MOST_FLAGS = 63


@dataclass
class Rows:
    """The rows of a table of ratings or events.

    Attributes:
        values: By column: user_id and item_id, as places in `ids`, and rating; perhaps timestamp,
            in nanoseconds, with file_time, in the file's unit; and perhaps weight. A log has sign
            too, and count if its kinds of event have weights.
        ids: The distinct "user" and "item" ids, as text.
        id_types: The type of the "user" and "item" ids.
        kind: What the table holds.
        events: The rule of each kind of event that occurs or was given.
        decimal: The decimal mark, if the numbers show it.
        date_order: The order of day, month and year, if the dates show it.
    """

    values: dict[str, np.ndarray]
    ids: dict[str, pa.Array]
    id_types: dict[str, str]
    kind: TableKind = "likes"
    events: dict[str, EventRule] = field(default_factory=dict)
    decimal: str | None = None
    date_order: str | None = None

    def __len__(self) -> int:
        return len(self.values["item_id"])

    @property
    def is_log(self) -> bool:
        """Whether repeats add up."""
        return self.kind in ("events", "likes")

    def leave_out(self, is_left_out: np.ndarray, columns: Columns, what: str) -> None:
        """Drop the rows that `is_left_out` marks, and note `what` they were for `columns`."""
        if is_left_out.any():
            columns.source.notes.append(f"Left out: {is_left_out.sum():,} {what}.")
            self.values = {name: column[~is_left_out] for name, column in self.values.items()}


def read_rows(columns: Columns, one_user: str | None) -> Rows:
    """The good rows of `columns`. If there is no user column, they are `one_user`'s."""
    source = columns.source
    n_rows = len(columns["item"])
    users = columns["user"] if "user" in columns else pa.chunked_array([[one_user] * n_rows])
    cells = {"user": users, "item": columns["item"]}
    ids = {role: values.ids(source, cells[role], role) for role in cells}
    rows = Rows(
        {f"{role}_id": ids[role].indices.to_numpy() for role in ids},
        {role: ids[role].dictionary for role in ids},
        {role: values.id_kind(cells[role]) for role in ids},
    )
    if "rating" in columns:
        _read_ratings(rows, columns)
    if "event" in columns:
        _read_events(rows, columns)
    elif columns.flags:
        _read_flags(rows, columns)
    elif rows.is_log:
        rows.values["sign"] = np.full(n_rows, LIKE, np.int8)
    if "count" in columns:
        _read_counts(rows, columns)
    if rows.is_log:
        signs = rows.values["sign"]
        rows.values["rating"] = np.where((signs == SEEN) | (signs == UNDO), 0.0, np.sign(signs))
    if "time" in columns:
        _read_times(rows, columns)

    source.notes.append(f"Rows read: {n_rows:,}.")
    rows.values = {name: source.good(column) for name, column in rows.values.items()}
    if rows.is_log:
        rows.leave_out(rows.values["sign"] == IGNORED, columns, "events that are ignored")
    if "count" in columns:
        rows.leave_out(rows.values["weight"] == 0, columns, "rows whose count is 0")
    return rows


def _read_ratings(rows: Rows, columns: Columns) -> None:
    """Numbers, or else words. If some of those are events, the column is one of events."""
    column = columns["rating"]
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.string())
    numbers, mark = values.parse_numbers(column, columns.layout.decimal, columns.saved.decimal)
    if 2 * np.isnan(numbers).sum() >= len(numbers):
        codes, distinct = values.distinct(values.as_text(column))
        words = distinct.to_pylist()
        ratings = [word_value(word) for word in words]
        others = [word for word, rating in zip(words, ratings, strict=True) if rating is None]
        has_events = any(word in columns.saved.events or is_usual_event(word) for word in others)
        if has_events and columns.is_open("event"):
            columns.positions["event"] = columns.positions.pop("rating")
            return
        if len(others) < len(words):
            rows.kind = "words"
            rows.values["rating"] = numbers = np.array(ratings, dtype=float)[codes]
            why = "is not a word such as like, neutral or dislike. Other words need --events."
            columns.source.reject(np.isnan(numbers), column, "rating", why)
            return
    values.reject_non_numbers(columns.source, column, "rating", numbers, mark)
    rows.kind = "ratings"
    rows.values["rating"] = numbers
    rows.decimal = _shown_mark(column, numbers, mark)


def _shown_mark(column: pa.ChunkedArray, numbers: np.ndarray, mark: str | None) -> str | None:
    is_text = pa.types.is_string(column.type)
    return mark or ("." if is_text and (np.floor(numbers) < numbers).any() else None)


def _read_events(rows: Rows, columns: Columns) -> None:
    source = columns.source
    codes, distinct = values.distinct(values.as_text(columns["event"]))
    kinds = [kind.strip() for kind in distinct.to_pylist()]
    source.reject(np.equal(kinds, "")[codes], columns["event"], "event", "is blank.")
    counts: dict[str, int] = {}
    n_rows = np.bincount(source.good(codes), minlength=len(kinds))
    for kind, count in zip(kinds, n_rows, strict=True):
        if count:
            counts[kind] = counts.get(kind, 0) + int(count)
    _find_rules(rows, columns, counts)
    _apply(rows, [rows.events.get(kind, EventRule("ignore")) for kind in kinds], codes)


def _read_flags(rows: Rows, columns: Columns) -> None:
    """A row is one event, whose meaning follows from the set of its columns that hold a 1."""
    if len(columns.flags) > _MOST_FLAGS:
        raise PaneError(f"--events may name at most {_MOST_FLAGS} columns.")
    sets = np.zeros(len(rows), np.int64)
    counts = {}
    for bit, (kind, position) in enumerate(columns.flags.items()):
        column = columns.source.column(position)
        is_set, is_bad = values.flags(column)
        columns.source.reject(is_bad, column, kind, "is neither 0 nor 1.")
        sets |= is_set.astype(np.int64) << bit
        counts[kind] = int(is_set.sum())
    _find_rules(rows, columns, counts)
    codes, distinct = pd.factorize(sets)
    rules = [rows.events[kind] for kind in columns.flags]
    in_sets = ([rule for bit, rule in enumerate(rules) if each >> bit & 1] for each in distinct)
    _apply(rows, list(map(joint_rule, in_sets)), codes)


def _find_rules(rows: Rows, columns: Columns, counts: dict[str, int]) -> None:
    """Find and note the rules of the kinds of event that `counts` lists."""
    given = parse_events(columns.layout.events or {})
    remembered = parse_events(columns.saved.events)
    rules = rules_of_kinds(
        columns.source.label, counts, given, remembered, lambda: _other_advice(columns)
    )
    rows.events = given | rules
    rows.kind = "events"
    listed = ", ".join(f"{kind} = {rules[kind]} ({n:,})" for kind, n in sorted(counts.items()))
    columns.source.notes.append(f"Events: {listed}.")


def _other_advice(columns: Columns) -> str:
    """What else to try, where the kinds of event are unknown."""
    numeric = [
        columns.describe(position)
        for position, name in columns.free().items()
        if looks.share(columns.cells(position), looks.NUMBER) > 0.5
        and looks.might_be_rating(name, columns.cells(position))
    ]
    if numeric:
        return f"Or, if {' or '.join(numeric[:5])} holds the ratings, give it as --rating."
    return "Or ignore the column with --event=none."


def _apply(rows: Rows, rules: list[EventRule], codes: np.ndarray) -> None:
    signs = np.array([SIGN_OF_MEANING[rule.meaning] for rule in rules], np.int8)
    rows.values["sign"] = signs[codes]
    if any(rule.weight != 1 for rule in rules):
        rows.values["weight"] = np.array([rule.weight for rule in rules])[codes]
        rows.values["count"] = np.ones(len(rows))


def _read_counts(rows: Rows, columns: Columns) -> None:
    column = columns["count"]
    remembered = rows.decimal or columns.saved.decimal
    counts, mark = values.counts(columns.source, column, columns.layout.decimal, remembered)
    rows.decimal = _shown_mark(column, counts, mark)
    if rows.is_log:
        signs = rows.values["sign"]
        rows.values["sign"] = np.where((counts < 0) & (signs == LIKE), RETURN, signs)
    else:
        why = "is negative, beside a rating. --count=none ignores the column."
        columns.source.reject(counts < 0, column, "count", why)
    counts = np.abs(counts)
    if rows.kind != "likes":
        # A thumbs-down after 0 minutes still happened.
        counts[counts == 0] = 1
    if "count" in rows.values:
        rows.values["count"] = counts
    rows.values["weight"] = counts * rows.values.get("weight", 1)


def _read_times(rows: Rows, columns: Columns) -> None:
    source = columns.source
    times = read_times(source, columns["time"], columns.layout, columns.saved)
    times = times.as_spreadsheet_dates(is_named_date="date" in columns.name("time").lower())
    if "clock" in columns:
        times = Times(with_clock(source, times.nanoseconds(), columns["clock"]), True, times.order)
    rows.values["timestamp"] = times.nanoseconds()
    rows.values["file_time"] = times.plain_numbers()
    rows.date_order = times.order
