"""A column of a table of items: the kind of value that it holds, and its cells as that kind."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import compute, types

from recbole_pane.data.catalogue import Kind
from recbole_pane.data.reading import looks, values
from recbole_pane.data.reading.names import is_id_name
from recbole_pane.errors import PaneError

_FLAG_NAME = re.compile(r"(?i)(is|has|in)[_ ].*")
_NUMBERS = r"[\[(]?\s*[-+.\deE]+([\s,|]+[-+.\deE]+)+\s*[\])]?"
_SHORTEST_WHOLE_VECTOR = 8  # fewer whole numbers are taken for the codes of categories
_NAME_BYTES = 24  # on average, of a value such as a brand
_PHRASE_BYTES = 60  # on average, of a value that repeats or is one of several in its cell


@dataclass(frozen=True)
class ItemColumn:
    """A column as it was read.

    Attributes:
        name: Its name.
        cells: One for each item.
        items: The items' ids, which name a bad cell.
        decimal: The decimal mark that the user gave.
    """

    name: str
    cells: pa.Array
    items: pa.Array
    decimal: str | None = None

    def kind(self) -> Kind:
        """What the cells hold, judged by their type or else by all of them."""
        cells = self.cells
        if types.is_boolean(cells.type):
            return "flag"
        if types.is_nested(cells.type):
            return "vector" if self._are_vectors() else "category"
        distinct = pa.chunked_array([cells.unique()]).cast(pa.string())
        distinct = distinct.filter(~values.gaps(distinct))
        if not len(distinct):
            return "text"
        bare = values.bare_numbers(distinct)
        n_others = round((1 - looks.share(bare, looks.NUMBER)) * len(bare))
        if looks.are_flags(distinct) and (n_others or _FLAG_NAME.fullmatch(self.name)):
            return "flag"
        if not n_others:
            are_codes = is_id_name(self.name) or looks.share(distinct, r"0\d+") > 0
            return "category" if are_codes else "number"
        # A stray word among prices is a fault to be named, and does not make them categories.
        if n_others <= max(1, len(bare) / 10) and looks.share(bare, r"\d+[.,]\d+") > 0:
            return "number"
        if looks.share(distinct, _NUMBERS) == 1 and self._are_vectors():
            return "vector"
        return "category" if looks.are_times(distinct) or self._are_categories() else "text"

    def as_kind(self, kind: Kind) -> pa.Array:
        """The cells as values of `kind`, with null for a blank."""
        if kind == "category":
            return self._categories()
        if kind == "vector":
            return self._vectors()
        column = pa.chunked_array([self._text()])
        if kind == "text":
            return compute.if_else(compute.equal(column, ""), None, column).combine_chunks()
        is_gap = values.gaps(column)
        if kind == "flag":
            is_set, is_bad = values.flags(column)
            self._refuse_any(is_bad, "is neither yes nor no")
            return pa.array(is_set, mask=is_gap)
        numbers, _ = values.parse_numbers(column, self.decimal)
        why = "is not a number, or needs its decimal mark as --decimal"
        self._refuse_any(~np.isfinite(numbers) & ~is_gap, why)
        return pa.array(numbers, mask=is_gap)

    def _text(self) -> pa.Array:
        """The cells as text, with | between the values of a list."""
        if not types.is_nested(self.cells.type):
            return compute.utf8_trim_whitespace(self.cells.cast(pa.string()))
        try:
            return compute.binary_join(self.cells.cast(pa.list_(pa.string())), "|")
        except pa.ArrowException as error:
            raise PaneError(
                f"The items' column {self.name!r} holds neither plain values nor lists of them."
            ) from error

    def _categories(self) -> pa.Array:
        text = self._text()
        if looks.share(pa.chunked_array([text]), r"\[.*\]") == 1:
            text = pa.array([cell and _unbracketed(cell) for cell in text.to_pylist()], pa.string())
        return _split(text, r"\s*\|[\s|]*", " |")

    def _are_categories(self) -> bool:
        lists = self._categories()
        parts = lists.flatten()
        size = compute.mean(compute.binary_length(parts)).as_py() or 0
        n_spaces = compute.mean(compute.count_substring(parts, " ")).as_py() or 0
        are_several = len(parts) > 1.1 * (len(lists) - lists.null_count)
        if size <= _NAME_BYTES and n_spaces <= 1:
            return True
        return size <= _PHRASE_BYTES and (are_several or 2 * len(parts.unique()) <= len(parts))

    def _number_lists(self) -> pa.Array:
        """Each cell's values, which may still be text."""
        cells = self.cells
        if types.is_nested(cells.type) and not types.is_struct(cells.type):
            with suppress(pa.ArrowException):
                lists = cells.cast(pa.list_(pa.float32()), safe=False)
                return compute.if_else(compute.equal(lists.value_lengths(), 0), None, lists)
        text = self._text()
        text = compute.if_else(values.gaps(pa.chunked_array([text])), None, text)
        return _split(text, r"[\s,|]+", "[]() \n")

    def _are_vectors(self) -> bool:
        lists = self._number_lists()
        numbers = values.cast_or_none(lists.flatten(), pa.float32())
        if not numbers:
            return False
        sizes = lists.value_lengths().drop_null().unique().to_pylist()
        has_fractions = bool((numbers.to_numpy(False) % 1).any())
        return has_fractions or (len(sizes) == 1 and sizes[0] >= _SHORTEST_WHOLE_VECTOR)

    def _vectors(self) -> pa.Array:
        lists = self._number_lists()
        sizes = lists.value_lengths().fill_null(0).to_numpy()
        size = int(np.bincount(sizes[sizes > 0], minlength=1).argmax()) or 1
        self._refuse_any((sizes != size) & (sizes > 0), f"does not have the others' {size} numbers")
        vectors = np.zeros((len(lists), size), np.float32)
        numbers, _ = values.parse_numbers(pa.chunked_array([lists.flatten()]), ".")
        with np.errstate(all="ignore"):
            vectors[sizes > 0] = numbers.reshape(-1, size)
            is_bad = ~np.isfinite(vectors.sum(axis=1, dtype=np.float64))
        self._refuse_any(is_bad, "holds something other than finite numbers")
        return pa.FixedSizeListArray.from_arrays(vectors.ravel(), size, mask=pa.array(sizes == 0))

    def _refuse_any(self, is_bad: np.ndarray, why: str) -> None:
        if is_bad.any():
            row = int(is_bad.argmax())
            item = self.items[row].as_py()
            cell = str(self.cells[row].as_py())[:60]
            raise PaneError(f"The {self.name!r} of item {item!r}, {cell!r}, {why}.")


def _split(text: pa.Array, between: str, around: str) -> pa.Array:
    text = compute.utf8_trim(text, around)
    text = compute.if_else(compute.equal(text, ""), None, text)
    return compute.split_pattern_regex(text, between)


def _unbracketed(cell: str) -> str:
    """A list as JSON or Python writes it, with | between its values."""
    with suppress(ValueError, RecursionError):
        return "|".join(map(str, json.loads(cell)))
    return re.sub(r"""['"], *['"]""", "|", cell[1:-1].strip("'\""))
