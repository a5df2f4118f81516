"""A request's lists of items: to allow, to deny, or to choose among."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_pane.data.ids import UNKNOWN, Ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.reading.lists import IdList, read_items, read_pairs
from recbole_pane.errors import PaneError, some_of
from recbole_pane.nn.sparse.pattern import contains, pair_keys
from recbole_pane.serving.notices import warn, warn_of_skipped_rows
from recbole_pane.serving.served_model import ServedModel
from recbole_pane.serving.users import Users

ItemList: TypeAlias = IdList | Mapping


@dataclass(frozen=True)
class OwnLists:
    """A list of items for each of some users, whose rows in `lists` count from 1."""

    name: str
    users: list[str]
    lists: ItemLists

    def rows_of(self, model: ServedModel, users: Users) -> Tensor:
        """Each one's row in `lists`. Row 0 is empty."""
        rows = Ids.of(self.users).numbers(users.texts)
        if self.users and not rows.any() and not model.user_ids.numbers(self.users).any():
            raise PaneError(
                f"--{self.name} matches no user of the model or of this request: "
                f"{some_of(self.users)}."
            )
        return model.tensor(rows)

    def within(self, other: "OwnLists", model: ServedModel) -> "OwnLists":
        """Only the pairs that are in `other` too."""
        rows = self.lists.rows
        in_other = model.tensor(np.append(0, Ids.of(other.users).numbers(self.users)))
        is_shared = contains(other.lists.rows.keys(), pair_keys(in_other[rows.users], rows.items))
        return OwnLists(self.name, self.users, ItemLists(rows[is_shared], len(self.users) + 1))


@dataclass(frozen=True)
class ItemFilters:
    """None restricts nothing.

    Attributes:
        barred: Whether each item is kept from everyone.
        denied: What is kept from each user.
        candidates: All that each user may get.
    """

    barred: Tensor | None = None
    denied: OwnLists | None = None
    candidates: OwnLists | None = None

    @classmethod
    def read(
        cls,
        model: ServedModel,
        allow: ItemList | None,
        deny: ItemList | None,
        candidates: ItemList | None,
        layout: Layout,
    ) -> "ItemFilters":
        """`layout` describes the table of `candidates`. Its encoding holds for every file."""
        allowed = _read(model, "allow", allow, layout)
        denied = _read(model, "deny", deny, layout)
        own = _read(model, "candidates", candidates, layout)
        assert not isinstance(own, Tensor)
        barred = denied if isinstance(denied, Tensor) else None
        if isinstance(allowed, Tensor):
            barred = ~allowed if barred is None else barred | ~allowed
        elif allowed is not None:
            own = allowed if own is None else own.within(allowed, model)
        return cls(barred, denied if isinstance(denied, OwnLists) else None, own)


def _read(
    model: ServedModel, name: str, given: ItemList | None, layout: Layout
) -> Tensor | OwnLists | None:
    """Each user's own list, or else whether each item is listed."""
    if given is None:
        return None
    if name == "candidates" and not isinstance(given, Mapping):
        frame = read_pairs(given, layout)  # type: ignore[arg-type]
        warn_of_skipped_rows(frame.attrs["notes"])
    else:
        frame = read_items([given] if isinstance(given, str) else given, layout.encoding)
    if frame.empty and isinstance(given, os.PathLike):
        raise PaneError(f"{given} lists no item. If that is meant, leave out --{name}.")
    items = _known_items(model, name, frame["item_id"])
    if "user_id" in frame:
        return _own_lists(model, name, frame["user_id"], items)
    is_listed = np.zeros(len(model.item_ids), dtype=bool)
    is_listed[items] = True
    return model.tensor(is_listed)


def _known_items(model: ServedModel, name: str, column: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(column)
    numbers = model.item_ids.numbers(distinct.tolist())
    unknown = distinct[numbers == UNKNOWN].tolist()
    if unknown and not numbers.any():
        raise PaneError(f"--{name} matches no item that the model knows: {some_of(unknown)}.")
    if unknown:
        warn(f"The {name} list has unknown items: {some_of(unknown)}.")
    return numbers[codes]


def _own_lists(model: ServedModel, name: str, column: pd.Series, items: np.ndarray) -> OwnLists:
    codes, spellings = pd.factorize(column)
    _, texts = model.user_ids.as_known(spellings.tolist())
    users = list(dict.fromkeys(texts))
    rows = model.tensor(Ids.of(users).numbers(texts)[codes].astype(np.int32))
    blank = torch.zeros_like(rows, dtype=torch.int8)
    pairs = Interactions(rows, model.tensor(items.astype(np.int32)), blank, blank)
    return OwnLists(name, users, ItemLists(pairs.in_order(), len(users) + 1))
