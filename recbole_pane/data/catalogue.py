"""What is known of the items, whether or not anybody has rated them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
from pyarrow import compute

from recbole_pane.data.ids import Ids
from recbole_pane.errors import PaneError, suggestion

Kind: TypeAlias = Literal["text", "category", "number", "flag", "vector"]
_USUAL_FEATURES = ("text", "category", "vector")
_PLAIN_TYPES = {"text": pa.string(), "number": pa.float64(), "flag": pa.bool_()}


@dataclass(frozen=True, eq=False)
class Catalogue:
    """A table of items.

    Attributes:
        ids: Each item once. Number 0 is padding, so number n has row n − 1.
        table: A column for each of `kinds`, with null for a blank. Text is string, a category
            list<string>, a number float64, a flag bool, and a vector a fixed list of float32.
        kinds: What each column holds.
        title: The column of titles.
        named_features: The features, if the user has named them.
        notes: What was skipped in reading the table.
    """

    ids: Ids
    table: pa.Table
    kinds: dict[str, Kind]
    title: str | None = None
    named_features: list[str] | None = None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.ids) - 1

    @property
    def features(self) -> list[str]:
        """The columns that describe an item to a model."""
        if self.named_features is not None:
            return self.named_features
        return [name for name, kind in self.kinds.items() if kind in _USUAL_FEATURES]

    def with_features(self, names: str | Sequence[str] | None) -> "Catalogue":
        """With exactly these `names` as its features. None changes nothing."""
        if names is None:
            return self
        listed = list(map(str, names)) if isinstance(names, list | tuple) else [str(names)]
        for name in listed:
            if name not in self.kinds:
                raise PaneError(
                    f"--features names {name!r}, which the items lack."
                    f"{suggestion(name, self.kinds)} Their columns are {list(self.kinds)[:30]}."
                )
        return replace(self, named_features=list(dict.fromkeys(listed)))

    def has_same_features(self, other: "Catalogue") -> bool:
        """Whether it has the items of `other`, and describes them alike."""
        features = (each.table.select(each.features) for each in (self, other))
        return self.ids.text_array.equals(other.ids.text_array) and pa.Table.equals(*features)

    def rows_of(self, item_ids: Ids) -> np.ndarray:
        """The row of each number of `item_ids`, or −1 for the padding and for an unlisted item."""
        texts = item_ids.text_array[1:]
        rows = compute.index_in(texts, self.ids.text_array[1:]).fill_null(-1).to_numpy().copy()
        if len(unmatched := np.flatnonzero(rows < 0)):
            rows[unmatched] = self.ids.numbers(texts.take(unmatched).to_pylist()) - 1
        return np.append(-1, rows)

    @property
    def shown_kinds(self) -> dict[str, Kind]:
        """The kinds of the columns that are not wholly blank, which a newer table must keep."""
        kinds = self.kinds.items()
        return {name: kind for name, kind in kinds if self.table[name].null_count < len(self)}

    def updated(self, newer: "Catalogue") -> "Catalogue":
        """With the cells of `newer`, which has its `shown_kinds`, over and after these."""
        ids, numbers = self.ids.extended(newer.ids)
        rows = np.arange(len(ids) - 1)
        own_rows = pa.array(rows, mask=rows >= len(self))
        columns = {name: self.table[name].take(own_rows) for name in self.kinds}
        latest_rows = rows.copy()
        latest_rows[numbers[1:] - 1] = len(self) + np.arange(len(newer))
        for name in newer.kinds:
            cells = newer.table[name].combine_chunks()
            older = pa.nulls(len(self), cells.type)
            if name in self.shown_kinds:
                older = self.table[name].combine_chunks()
            columns[name] = _joined(name, older, cells).take(latest_rows)
        kinds = self.kinds | newer.kinds
        title = self.title or newer.title
        return Catalogue(ids, pa.table(columns), kinds, title, self.named_features, newer.notes)

    def account(self) -> list[str]:
        """Lines that tell the user what was understood."""
        columns = ", ".join(f"{name!r} ({kind})" for name, kind in self.kinds.items())
        return [
            *self.notes,
            f"Catalogue: {len(self):,} items, with {columns or 'no other column'}.",
            f"Features: {', '.join(map(repr, self.features)) or 'none'}.",
        ]

    def state(self) -> dict[str, Any]:
        """Its part of a model file."""
        return {
            "ids": self.ids.text_array,
            "id_type": self.ids.kind,
            "kinds": self.kinds,
            "title": self.title,
            "named_features": self.named_features,
            "columns": {
                name: _stored(self.table[name].combine_chunks(), kind)
                for name, kind in self.kinds.items()
            },
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Catalogue":
        """From its `state` in a model file."""
        try:
            ids = Ids(state["ids"], state["id_type"])
            kinds = state["kinds"]
            columns = {name: _restored(state["columns"][name], kinds[name]) for name in kinds}
            table = pa.table(columns)
            table.validate(full=True)
            if kinds and len(table) != len(ids) - 1:
                raise ValueError("the rows do not fit the ids")
        except (pa.ArrowException, LookupError, TypeError, ValueError, AttributeError) as error:
            raise PaneError("The model's catalogue is damaged.") from error
        return cls(ids, table, kinds, state["title"]).with_features(state["named_features"])


def _joined(name: str, older: pa.Array, newer: pa.Array) -> pa.Array:
    if newer.null_count == len(newer):
        newer = pa.nulls(len(newer), older.type)
    if older.type != newer.type:
        raise PaneError(
            f"The vectors in {name!r} have {newer.type.list_size} numbers, but the model's have "
            f"{older.type.list_size}."
        )
    return pa.concat_arrays([older, newer])


def _stored(column: pa.Array, kind: Kind) -> dict[str, object]:
    """The filled cells of `column` as texts and arrays, and where they belong."""
    filled = column.drop_null()
    stored: dict[str, object] = {"is_filled": column.is_valid().to_numpy(False)}
    if kind == "category":
        sizes = filled.value_lengths().to_numpy()
        return stored | {"values": filled.flatten(), "sizes": sizes}
    if kind == "vector":
        return stored | {"values": filled.flatten().to_numpy().reshape(-1, column.type.list_size)}
    return stored | {"values": filled if kind == "text" else filled.to_numpy(False)}


def _restored(stored: Mapping[str, Any], kind: Kind) -> pa.Array:
    values = stored["values"]
    if kind == "category":
        offsets = np.append(0, stored["sizes"].cumsum())
        filled = pa.ListArray.from_arrays(offsets, values.cast(pa.string()))
        filled.validate(full=True)
    elif kind == "vector":
        filled = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    else:
        filled = pa.array(values).cast(_PLAIN_TYPES[kind])
    is_filled = stored["is_filled"]
    return filled.take(pa.array(is_filled.cumsum() - 1, mask=~is_filled))
