"""A user's table of items, or RecBole's `.item` file, as a catalogue or as titles."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from recbole_pane.data.catalogue import Catalogue, Kind
from recbole_pane.data.ids import Ids, as_id
from recbole_pane.data.reading import looks, values
from recbole_pane.data.reading.columns import Columns
from recbole_pane.data.reading.item_columns import ItemColumn
from recbole_pane.data.reading.layout import Column, Layout, Table
from recbole_pane.data.reading.lists import id_texts, take_ids
from recbole_pane.data.reading.names import plain
from recbole_pane.data.reading.saved_layout import Remembered
from recbole_pane.errors import PaneError
from recbole_pane.system.endings import refusal_without_memory

_KIND_OF_FIELD: dict[str, Kind] = {
    "token": "category",
    "token_seq": "category",
    "float": "number",
    "float_seq": "vector",
}
_TOTAL = r"(?i)(grand )?totals?:?"


@refusal_without_memory()
def read_catalogue(
    table: Table, layout: Layout, remembered: Remembered = None, older: Catalogue | None = None
) -> Catalogue:
    """Read a table with a row for each item.

    Args:
        table: What to read.
        layout: What the user said about this table. `item` and `title` name its columns.
        remembered: How the ratings were read, for the name of the item column.
        older: A catalogue that the table updates.
    """
    columns = _locate_items(table, layout, remembered)
    if not columns.are_named:
        _take_unnamed_title(columns)
    source = columns.source
    ids = values.ids(source, columns["item"], "item")
    _reject_total(columns)
    rows = source.good(np.arange(len(ids)))
    codes = ids.indices.to_numpy()
    _, first_places, places = np.unique(codes[rows], return_index=True, return_inverse=True)
    kept = rows[np.sort(first_places)]
    items = ids.dictionary.take(codes[kept])
    older_kinds = {} if older is None else older.shown_kinds
    kinds: dict[str, Kind] = {}
    typed = {}
    title = None
    used = {*columns.free(), *columns.positions.values()}
    for position in sorted(used - {columns.positions["item"]}):
        name, field = _name_and_field(source.names[position])
        if name in kinds:
            raise PaneError(f"{source.label} has two columns named {name!r}.")
        cells = source.column(position, may_be_nested=True).combine_chunks()
        _confirm_agreement(columns, name, cells, rows, rows[first_places][places])
        stated_kind = _KIND_OF_FIELD.get(field)
        if position == columns.positions.get("title"):
            title = name
            stated_kind = "text"
        elif field == "token_seq":
            cells = compute.replace_substring(cells, " ", "|")
        column = ItemColumn(name, cells.take(kept), items, layout.decimal)
        kinds[name] = older_kinds.get(name) or stated_kind or column.kind()
        typed[name] = column.as_kind(kinds[name])
    if len(kept) < len(rows):
        source.notes.append(f"Repeated rows, which count once: {len(rows) - len(kept):,}.")
    item_ids = Ids.of(items.to_pylist(), values.id_kind(columns["item"]))
    catalogue = Catalogue(item_ids, pa.table(typed), kinds, title, notes=source.notes)
    return catalogue if older is None else older.updated(catalogue)


def _reject_total(columns: Columns) -> None:
    """A spreadsheet's last row of sums would be recommended as a new item."""
    items = columns["item"]
    if len(items) > 1 and re.fullmatch(_TOTAL, str(items[-1])):
        is_last = np.arange(len(items)) == len(items) - 1
        why = "seems to be a row of sums. If it is an item, move it up."
        columns.source.reject(is_last, items, "item", why)


def _name_and_field(heading: str) -> tuple[str, str]:
    """A column's name, and RecBole's type if its `heading` gives one."""
    name, _, field = heading.rpartition(":")
    return (name, field) if field in _KIND_OF_FIELD else (heading, "")


def _confirm_agreement(
    columns: Columns, name: str, cells: pa.Array, rows: np.ndarray, first_rows: np.ndarray
) -> None:
    """Each of `rows` must have the same cell as the first row of its item."""
    repeats = rows[rows != first_rows]
    firsts = first_rows[rows != first_rows]
    pairs = zip(cells.take(repeats).to_pylist(), cells.take(firsts).to_pylist(), strict=True)
    for row, (cell, first) in zip(repeats, pairs, strict=True):
        if repr(cell) != repr(first):
            raise PaneError(
                f"{columns.source.where(int(row))}: the item {columns['item'][row].as_py()!r} is "
                f"listed again, with another {name!r}: {str(cell)[:60]!r} after "
                f"{str(first)[:60]!r}. Keep one row for each item, with | between several values."
            )


def _locate_items(table: Table, layout: Layout, remembered: Remembered) -> Columns:
    """Find the item and title columns of a `table` of items."""
    columns = Columns(table, layout, remembered, is_list=True)
    columns.take_given("item", "title")
    columns.take_remembered("item")
    columns.take_named("title")
    is_pair = len(columns.free()) + len(columns.positions) == 2
    if is_pair and "title" not in columns and plain(columns.source.names[0]) == "id":
        columns.take_next("item")
    take_ids(columns, "item")
    if (is_pair and 0 in columns.free()) or not columns.are_named:
        columns.take_next("item")
    columns.require("item", "Give it a header that names one item_id.")
    return columns


@refusal_without_memory()
def read_titles(
    given: Table | Mapping[object, object] | pd.Series,
    encoding: str | None = None,
    title: Column | None = None,
    remembered: Remembered = None,
) -> pd.Series:
    """Titles by item id, as text. Match the ids with `Ids.numbers`, which knows 216.0 for 216.

    Args:
        given: A table, or a dict or Series of titles by id. Without a header, the id is the first
            column and the title the second.
        encoding: The encoding of a file that is not UTF-8.
        title: The column of titles: its name, or its position from 1.
        remembered: How a model's own file was read, for the names of its columns.
    """
    if isinstance(given, Mapping | pd.Series):
        items = [as_id(item) for item, _ in given.items()]
        texts = ["" if pd.isna(text) is True else str(text) for _, text in given.items()]
    else:
        columns = _locate_items(given, Layout(title=title, encoding=encoding), remembered)
        _take_unnamed_title(columns)
        columns.require("title")
        items = id_texts(columns, "item")
        texts = values.as_text(columns["title"]).to_pandas().array
    titles = pd.Series(texts, pd.Index(items, dtype="str"), dtype="str")
    return titles[~titles.index.duplicated()]


def _take_unnamed_title(columns: Columns) -> None:
    """Take the next of `columns` for titles, given two signs of three that it holds them."""
    free = list(columns.free())
    if free and columns.is_open("title"):
        are_words = looks.share(columns.cells(free[0]), looks.NUMBER) < 1
        if sum((len(free) == 1, not columns.are_named, are_words)) > 1:
            columns.take_next("title")
