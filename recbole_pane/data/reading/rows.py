"""A table's rows, each with its rating and its amount, before a pair's repeats are merged."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from recbole_pane.data.reading import values
from recbole_pane.data.reading.columns import Columns
from recbole_pane.data.reading.dates import Times, read_times, with_clock
from recbole_pane.data.reading.events import (
    IGNORED,
    SIGN_OF_MEANING,
    EventRule,
    parse_events,
    settle_events,
)
from recbole_pane.data.reading.memory import Kind, Memory
from recbole_pane.data.signs import LIKE, RETURN, SEEN, UNDO
from recbole_pane.errors import PaneError


@dataclass
class Rows:
    """The rows of a table of ratings or events.

    Attributes:
        frame: user_id, item_id and rating; perhaps timestamp, in nanoseconds, with file_time, in
            the file's unit; and perhaps weight. A log has sign too, and count if its kinds of event
            have weights.
        kind: What the table holds.
        id_types: The type of the "user" and "item" ids.
        events: The rule of each kind of event that occurs.
    """

    frame: pd.DataFrame
    kind: Kind
    id_types: dict[str, str]
    events: dict[str, EventRule] = field(default_factory=dict)

    @property
    def is_log(self) -> bool:
        """Whether repeats add up."""
        return self.kind in ("events", "likes")

    def leave_out(self, is_left_out: np.ndarray, columns: Columns, what: str) -> None:
        """Drop the rows that `is_left_out` marks, and note `what` they were for `columns`."""
        source = columns.source
        if is_left_out.all():
            raise PaneError(f"{source.label} holds no ratings, but only {what}.")
        if is_left_out.any():
            source.notes.append(f"Left out: {is_left_out.sum():,} {what}.")
            self.frame = self.frame[~is_left_out]


def read_rows(columns: Columns, memory: Memory, one_user: str | None) -> Rows:
    """The good rows of a table.

    Args:
        columns: The table, with its columns' roles.
        memory: How a model's own file was read.
        one_user: The id of the user, if the table has no user column.
    """
    source = columns.source
    layout = columns.layout
    read = source.read(list(columns.positions.values()))
    cells = dict(zip(columns.positions, read, strict=True))
    n_rows = len(cells["item"])
    if not n_rows:
        raise PaneError(" ".join([f"{source.label} holds no ratings.", *source.notes]))
    if "user" not in cells:
        cells["user"] = pa.chunked_array([pa.repeat(one_user, n_rows)])
    id_types = {role: values.id_kind(cells[role]) for role in ("user", "item")}
    ids = {f"{role}_id": values.ids(source, cells[role], role) for role in id_types}
    rows = Rows(pd.DataFrame(ids).assign(rating=1.0), "likes", id_types)

    if "rating" in cells:
        decimal = values.decimal_mark(cells["rating"], layout.decimal, memory.decimal)
        rows.frame["rating"], are_words = values.ratings(source, cells["rating"], decimal)
        rows.kind = "words" if are_words else "ratings"
    else:
        rows.frame["sign"] = np.int8(LIKE)
    if "event" in cells:
        _read_events(rows, columns, cells["event"], memory)
    if "count" in cells:
        _read_counts(rows, columns, cells["count"], memory)
    if rows.is_log:
        rows.frame["rating"] = _as_ratings(rows.frame["sign"].to_numpy())
    if "time" in cells:
        times = _read_times(columns, cells, memory)
        rows.frame["timestamp"] = times.nanoseconds()
        rows.frame["file_time"] = times.plain_numbers()

    source.notes.append(f"Rows read: {n_rows:,}.")
    if source.is_bad is not None:
        rows.frame = rows.frame[~source.is_bad]
    if rows.is_log:
        is_ignored = (rows.frame["sign"] == IGNORED).to_numpy()
        rows.leave_out(is_ignored, columns, "events that are ignored")
    if "count" in cells:
        rows.leave_out((rows.frame["weight"] == 0).to_numpy(), columns, "rows whose count is 0")
    return rows


def _as_ratings(signs: np.ndarray) -> np.ndarray:
    """1 for a like, −1 for a dislike or a return, and 0 for the rest."""
    return np.where((signs == SEEN) | (signs == UNDO), 0.0, np.sign(signs))


def _read_events(rows: Rows, columns: Columns, column: pa.ChunkedArray, memory: Memory) -> None:
    source = columns.source
    codes, distinct = values.distinct(values.as_text(column))
    kinds = [kind.strip() for kind in distinct.to_pylist()]
    source.reject(np.equal(kinds, "")[codes], column, "event", "is blank.")
    counts: dict[str, int] = {}
    good_codes = codes if source.is_bad is None else codes[~source.is_bad]
    for kind, count in zip(kinds, np.bincount(good_codes, minlength=len(kinds)), strict=True):
        if count:
            counts[kind] = counts.get(kind, 0) + int(count)
    given = parse_events(columns.layout.events or {})
    rows.events = given | settle_events(source.label, counts, given, parse_events(memory.events))
    rows.kind = "events"
    rules = [rows.events.get(kind, EventRule("ignore")) for kind in kinds]
    rows.frame["sign"] = np.array([SIGN_OF_MEANING[rule.meaning] for rule in rules], np.int8)[codes]
    if any(rule.weight != 1 for rule in rules):
        rows.frame["weight"] = np.array([rule.weight for rule in rules])[codes]
        rows.frame["count"] = 1.0
    listed = ", ".join(
        f"{kind} = {rows.events[kind]} ({n:,})" for kind, n in sorted(counts.items())
    )
    source.notes.append(f"Events: {listed}.")


def _read_counts(rows: Rows, columns: Columns, column: pa.ChunkedArray, memory: Memory) -> None:
    decimal = values.decimal_mark(column, columns.layout.decimal, memory.decimal)
    counts = values.counts(columns.source, column, decimal)
    if rows.is_log:
        signs = rows.frame["sign"]
        rows.frame["sign"] = signs.mask((counts < 0) & (signs == LIKE), RETURN)
    else:
        why = "is negative, beside a rating. --count=none ignores the column."
        columns.source.reject(counts < 0, column, "count", why)
    counts = np.abs(counts)
    if rows.kind != "likes":
        # A thumbs-down after 0 minutes still happened.
        counts[counts == 0] = 1
    if "count" in rows.frame:
        rows.frame["count"] = counts
    rows.frame["weight"] = counts * rows.frame.get("weight", 1)


def _read_times(columns: Columns, cells: dict[str, pa.ChunkedArray], memory: Memory) -> Times:
    layout = columns.layout
    times = read_times(
        columns.source, cells["time"], layout.date_format, layout.decimal, memory.date_format
    )
    return with_clock(columns.source, times, cells["clock"]) if "clock" in cells else times
