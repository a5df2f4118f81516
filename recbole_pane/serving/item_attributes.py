"""What the catalogue says of each of a model's items: its title, and the conditions it meets."""

import math
import operator
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute
from scipy import sparse

from recbole_pane.data.catalogue import Catalogue
from recbole_pane.data.ids import Ids
from recbole_pane.errors import PaneError, suggestion
from recbole_pane.ranking.shaping import Quotas

_SIGN = re.compile("(<=|>=|!=|==?|<|>)")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_DATE = r"^\d{4}-\d\d(-\d\d|$)"
_MOST_CACHED = 64  # conditions, at a byte an item each
_MOST_LISTED = 30
_MOST_SEARCHED = 10_000  # for a value that is spelt nearly alike


class _Values(NamedTuple):
    """A column's distinct values, and which of them each item has."""

    names: pa.Array
    of_items: sparse.csr_array


class ItemAttributes:
    """The `catalogue`, by the numbers of `items`. An item that it lacks has only blank cells."""

    def __init__(self, catalogue: Catalogue, items: Ids) -> None:
        self._catalogue = catalogue
        self._items = items
        self._values: dict[str, _Values] = {}
        self._matches: dict[str, np.ndarray] = {}

    @cached_property
    def titles(self) -> pa.Array | None:
        title = self._catalogue.title
        return None if title is None else self._cells(title).cast(pa.large_string())

    def matching(self, condition: str) -> np.ndarray:
        """Whether each item meets `condition`, such as "price<20"."""
        matches = self._matches.get(condition)
        if matches is None:
            if len(self._matches) >= _MOST_CACHED:
                self._matches.clear()
            matches = self._matches[condition] = self._match(condition)
        return matches

    def quotas(self, limits: Mapping[str, int]) -> Quotas:
        """From the most items of one value, for each of some columns."""
        for column in limits:
            self._check_column("at_most", column)
        parts = [self._values_of(column).of_items for column in limits]
        n_items = len(self._items)
        most = np.array([min(each, n_items) for each in limits.values()], np.int64)
        most = most.repeat([part.shape[1] for part in parts]) if parts else most
        parts = parts or [self._no_values]
        return Quotas(sparse.hstack(parts, "csr") if len(parts) > 1 else parts[0], most)

    @cached_property
    def _no_values(self) -> sparse.csr_array:
        return sparse.csr_array((len(self._items), 0), dtype=bool)

    def _match(self, condition: str) -> np.ndarray:
        parts = [part.strip() for part in _SIGN.split(condition, maxsplit=1)]
        if len(parts) != 3 or not all(parts):
            raise PaneError(
                f"--where is {condition!r}, but must be a column, one of = != < <= > >=, and a "
                "value. In a shell, put it in quotes."
            )
        column, sign, value = parts
        self._check_column("where", column)
        is_numeric = self._catalogue.kinds[column] in ("number", "flag")
        match = self._match_number if is_numeric else self._match_text
        matches = match(column, sign, value)
        return ~matches if sign == "!=" else matches

    def _match_number(self, column: str, sign: str, value: str) -> np.ndarray:
        number = _FLAGS.get(value.lower(), math.nan)
        with suppress(ValueError):
            number = float(value)
        is_flag = self._catalogue.kinds[column] == "flag"
        if not math.isfinite(number) or (is_flag and number not in (0, 1)):
            expected = "true or false" if is_flag else "a number, such as 19.99"
            raise PaneError(f"--where compares {column!r} with {value!r}, but needs {expected}.")
        cells = self._cells(column).cast(pa.float64()).to_numpy(False)
        matches = _ORDERS.get(sign, operator.eq)(cells, number)
        if sign in ("=", "==") and not is_flag and not matches.any():
            raise _unknown_value(column, value, self._values_of(column).names.sort())
        return matches

    def _match_text(self, column: str, sign: str, value: str) -> np.ndarray:
        values = self._values_of(column)
        if sign in _ORDERS:
            chosen = _dates_in_order(column, values.names, sign, value)
        else:
            is_category = self._catalogue.kinds[column] == "category"
            wanted = [part.strip() for part in value.split("|")] if is_category else [value]
            chosen = [_place_of(column, values.names, part) for part in wanted]
        is_chosen = np.zeros(len(values.names), dtype=bool)
        is_chosen[chosen] = True
        return values.of_items @ is_chosen

    def _check_column(self, option: str, column: str) -> None:
        usable = [name for name, kind in self._catalogue.kinds.items() if kind != "vector"]
        if column not in usable:
            raise PaneError(
                f"--{option} names the column {column!r}, and the catalogue has none such to "
                f"filter by.{suggestion(str(column), usable)} It has {_listed(pa.array(usable))}."
            )

    @cached_property
    def _rows(self) -> np.ndarray:
        return self._catalogue.rows_of(self._items)

    def _cells(self, column: str) -> pa.Array:
        rows = pa.array(self._rows, mask=self._rows < 0)
        return self._catalogue.table[column].combine_chunks().take(rows)

    def _values_of(self, column: str) -> _Values:
        if column not in self._values:
            cells = self._catalogue.table[column].combine_chunks()
            if self._catalogue.kinds[column] == "category":
                owners = compute.list_parent_indices(cells).to_numpy()
                encoded = cells.flatten().dictionary_encode()
            else:
                owners = np.flatnonzero(cells.is_valid().to_numpy(False))
                encoded = cells.drop_null().dictionary_encode()
            entries = np.ones(len(owners), dtype=bool), (owners, encoded.indices.to_numpy())
            # The last row is blank, for the items that the catalogue lacks.
            shape = len(cells) + 1, len(encoded.dictionary)
            of_items = sparse.csr_array(entries, shape)[self._rows]
            self._values[column] = _Values(encoded.dictionary, of_items)
        return self._values[column]


def _place_of(column: str, names: pa.Array, value: str) -> int:
    place = -1
    with suppress(UnicodeEncodeError):
        place = names.index(value).as_py()
    if place < 0:
        raise _unknown_value(column, value, names)
    return place


def _dates_in_order(column: str, names: pa.Array, sign: str, value: str) -> list[int]:
    """The places of the `names` that stand so to `value`. Such dates sort as their text does."""
    are_dates = compute.all(compute.match_substring_regex(names, _DATE)).as_py()
    if not (are_dates and re.match(_DATE, value)):
        raise PaneError(
            f"--where has {sign} for {column!r}, but only numbers and dates such as 2024-05-31 "
            "have an order. Use = or !=."
        )
    # A whole day or month is one moment, if that is all that the value names.
    dates = compute.utf8_slice_codeunits(names, 0, len(value)).to_numpy(False)
    return np.flatnonzero(_ORDERS[sign](dates, value)).tolist()


def _unknown_value(column: str, value: str, names: pa.Array) -> PaneError:
    hint = suggestion(value, map(str, names[:_MOST_SEARCHED].to_pylist()))
    return PaneError(
        f"--where asks for {value!r}, which no item has as its {column!r}.{hint} The values are "
        f"{_listed(names)}."
    )


def _listed(names: pa.Array) -> str:
    shown = [repr(name[:60]) for name in names[:_MOST_LISTED].cast(pa.string()).to_pylist()]
    more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
    return (", ".join(shown) or "none") + more
