"""A user's table of items, or RecBole's `.item` file, as a catalogue."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyarrow import compute

from recbole_pane.data.catalogue import Catalogue
from recbole_pane.data.ids import Ids
from recbole_pane.data.reading import values
from recbole_pane.data.reading.columns import Columns
from recbole_pane.data.reading.item_columns import ItemColumn, Kind
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.lists import locate_items, take_unnamed_title
from recbole_pane.data.reading.opening import within_memory
from recbole_pane.data.reading.saved_layout import Remembered, SavedLayout
from recbole_pane.errors import PaneError

_KIND_OF_FIELD: dict[str, Kind] = {
    "token": "category",
    "token_seq": "category",
    "float": "number",
    "float_seq": "vector",
}


@within_memory()
def read_catalogue(
    table: Table,
    options: Layout,
    features: str | Sequence[str] | None = None,
    remembered: Remembered = None,
) -> Catalogue:
    """Read a table with a row for each item.

    Args:
        table: What to read.
        options: What the user said about this table. `item` and `title` name its columns.
        features: The columns that describe an item to a model, in place of the usual ones.
        remembered: How the ratings were read, for the name of the item column.
    """
    columns = locate_items(table, options, SavedLayout.of(remembered))
    if not columns.are_named:
        take_unnamed_title(columns)
    source = columns.source
    ids = values.ids(source, columns["item"], "item")
    rows = np.arange(len(ids)) if source.is_bad is None else np.flatnonzero(~source.is_bad)
    codes = ids.indices.to_numpy()
    _, first_places, places = np.unique(codes[rows], return_index=True, return_inverse=True)
    kept = rows[np.sort(first_places)]
    items = ids.dictionary.take(codes[kept])
    as_read = {}
    kinds: dict[str, Kind] = {}
    title = None
    for position in sorted({*columns.free(), *columns.positions.values()}):
        if position == columns.positions["item"]:
            continue
        name, field = _name_and_field(source.names[position])
        if name in kinds:
            raise PaneError(f"{source.label} has two columns named {name!r}.")
        cells = source.column(position, may_be_nested=True).combine_chunks()
        _confirm_agreement(columns, name, cells, rows, rows[first_places][places])
        is_title = position == columns.positions.get("title")
        if field == "token_seq" and not is_title:
            cells = compute.replace_substring(cells, " ", "|")
        as_read[name] = ItemColumn(name, cells.take(kept), items, options.decimal)
        kinds[name] = "text" if is_title else _KIND_OF_FIELD.get(field) or as_read[name].kind()
        title = name if is_title else title
    catalogue = Catalogue(
        Ids.of(items.to_pylist(), values.id_kind(columns["item"])),
        pa.table({name: column.as_kind(kinds[name]) for name, column in as_read.items()}),
        kinds,
        title,
    )
    if len(kept) < len(rows):
        source.notes.append(f"Repeated rows, which count once: {len(rows) - len(kept):,}.")
    return replace(catalogue, notes=source.notes, as_read=as_read).with_features(features)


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
