"""A request's filters: its lists of items, and its conditions on the catalogue."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import PurePath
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
from recbole_pane.data.reading.tables import is_held_table
from recbole_pane.errors import PaneError, some_of
from recbole_pane.ranking.mask import Mask, UserLists
from recbole_pane.ranking.shaping import Shaping
from recbole_pane.serving.checks import Options, refuse
from recbole_pane.serving.item_attributes import ItemAttributes
from recbole_pane.serving.notices import warn, warn_of_skipped_rows
from recbole_pane.serving.served_model import ServedModel
from recbole_pane.serving.users import Group, Users

ItemList: TypeAlias = IdList | Mapping


@dataclass(frozen=True)
class OwnLists:
    """A list of items for each of some users, whose rows in `lists` count from 1."""

    name: str
    users: list[str]
    lists: ItemLists
    must_match: bool

    def of(self, model: ServedModel, users: Users) -> UserLists:
        """Whoever has no list gets row 0, which is empty."""
        rows = Ids.of(self.users).numbers(users.texts)
        if self.users and not rows.any() and not model.user_ids.numbers(self.users).any():
            fault = f"matches no user of the model or of this request: {some_of(self.users)}."
            if self.must_match:
                raise PaneError(f"--{self.name} {fault}")
            warn(f"The {self.name} list {fault}")
        n_unlisted = int((rows == 0).sum())
        if n_unlisted and self.name != "deny":
            warn(f"{n_unlisted:,} users are not in the {self.name} list, and get no items.")
        return UserLists(self.lists, model.tensor(rows))


@dataclass(frozen=True)
class ItemFilters:
    """What a request itself keeps out of its lists.

    Attributes:
        barred: Whether each item is kept from everyone. None bars nothing.
        denied: What is kept from each user.
        candidates: Each user gets only what is in all of these.
        shaping: The quotas and the kept places, if there are any.
    """

    barred: Tensor | None
    denied: list[OwnLists]
    candidates: list[OwnLists]
    shaping: Shaping | None

    @classmethod
    def read(cls, model: ServedModel, options: Options, k: int) -> "ItemFilters":
        """For lists of length `k`."""
        allowed = _read(model, "allow", options.get("allow"), options)
        denied = _read(model, "deny", options.get("deny"), options)
        candidates = _read(model, "candidates", options.get("candidates"), options)
        bars = [denied] if isinstance(denied, Tensor) else []
        bars += [~kept for kept in (allowed, _matching(model, options)) if isinstance(kept, Tensor)]
        return cls(
            reduce(torch.logical_or, bars) if bars else None,
            [denied] if isinstance(denied, OwnLists) else [],
            [lists for lists in (candidates, allowed) if isinstance(lists, OwnLists)],
            _shaping(model, options, k),
        )

    @property
    def users(self) -> list[str] | None:
        """Those who have candidates of their own, if any are given."""
        return self.candidates[0].users if self.candidates else None

    def applied_to(self, model: ServedModel, users: Users) -> list[Group]:
        """The groups of `users`, with these filters in their selections."""
        if self.barred is None and not (self.denied or self.candidates or self.shaping):
            return users.groups
        denied = [lists.of(model, users) for lists in self.denied]
        candidates = [lists.of(model, users) for lists in self.candidates]
        groups = []
        for group in users.groups:
            members = model.tensor(group.positions)
            own = group.selection
            selection = replace(
                own,
                mask=Mask((*own.mask.hidden, *(each.at(members) for each in denied)), self.barred),
                candidates=(*own.candidates, *(each.at(members) for each in candidates)),
                shaping=self.shaping,
            )
            groups.append(replace(group, selection=selection))
        return groups


def _attributes(model: ServedModel, option: str) -> ItemAttributes:
    if model.attributes is None:
        raise PaneError(
            f"--{option} needs a catalogue, and this model has none. Give it one with the --items "
            "of fit or update."
        )
    return model.attributes


def _matching(model: ServedModel, options: Options) -> Tensor | None:
    """Whether each item meets all the conditions, if there are any."""
    where = options.get("where", ())
    conditions = [where] if isinstance(where, str) else where
    if not conditions:
        return None
    matches = reduce(np.logical_and, map(_attributes(model, "where").matching, conditions))
    if not matches[1:].any():
        warn(f"No item meets all of the conditions {some_of(list(conditions))}.")
    return model.tensor(matches)


def _shaping(model: ServedModel, options: Options, k: int) -> Shaping | None:
    limits = options.get("at_most") or {}
    n_kept = options.get("new_items") or 0
    if not limits and not n_kept:
        return None
    quotas = _attributes(model, "at_most" if limits else "new_items").quotas(limits)
    if n_kept:
        if n_kept > k:
            refuse("new_items", n_kept, f"at most the list's length, {k}")
        if options.get("scenario") == "again":
            raise PaneError("--scenario=again lists the user's own items, so no --new_items.")
        if not model.is_unrated.any():
            warn("The model can list no item that nobody has rated, so no place is kept.")
    return Shaping(quotas, n_kept, model.is_unrated)


def _read(
    model: ServedModel, name: str, given: ItemList | None, options: Options
) -> Tensor | OwnLists | None:
    """Each user's own list, or else whether each item is listed."""
    if given is None:
        return None
    encoding = options["layout"].encoding
    remembered = model.contents.get("reading")
    if name == "candidates" and not isinstance(given, Mapping):
        layout = Layout(encoding=encoding) if "history" in options else options["layout"]
        frame = read_pairs(given, replace(layout, title=None), remembered)  # type: ignore[arg-type]
        warn_of_skipped_rows(frame.attrs["notes"])
    else:
        listed = [given] if isinstance(given, str) else given
        frame = read_items(listed, encoding, remembered, model.user_ids)
    if frame.empty and isinstance(given, os.PathLike):
        raise PaneError(f"{given} lists no item. If that is meant, leave out --{name}.")
    codes, distinct = pd.factorize(frame["item_id"])
    items = item_numbers(model, name, distinct, must_match(given))[codes]
    if "user_id" not in frame:
        is_listed = np.zeros(len(model.item_ids), dtype=bool)
        is_listed[items] = True
        return model.tensor(is_listed)
    codes, spellings = pd.factorize(frame["user_id"])
    _, texts = model.user_ids.as_known(spellings.tolist())
    users = list(dict.fromkeys(texts))
    lists = _lists_of_pairs(model, Ids.of(users).numbers(texts)[codes], items, len(users) + 1)
    return OwnLists(name, users, lists, must_match(given))


def must_match(given: object) -> bool:
    """A table that matches nothing was misread, while ids given inline may just be new.

    Text with a suffix is likely to be meant as a file's name.
    """
    if isinstance(given, str):
        return bool(PurePath(given).suffix)
    return isinstance(given, os.PathLike) or is_held_table(given)


def item_numbers(model: ServedModel, name: str, distinct: pd.Index, must_match: bool) -> np.ndarray:
    """The number of each of the `distinct` ids in the option `name`. Unknown ones are reported."""
    numbers = model.item_ids.numbers(distinct.tolist())
    unknown = distinct[numbers == UNKNOWN].tolist()
    if unknown and must_match and not numbers.any():
        raise PaneError(f"--{name} matches no item that the model knows: {some_of(unknown)}.")
    if unknown:
        warn(f"The {name} list has unknown items: {some_of(unknown)}.")
    return numbers


def _lists_of_pairs(
    model: ServedModel, rows: np.ndarray, items: np.ndarray, n_rows: int
) -> ItemLists:
    pairs = [model.tensor(side.astype(np.int32)) for side in (rows, items)]
    blank = torch.zeros_like(pairs[0], dtype=torch.int8)
    return ItemLists(Interactions(pairs[0], pairs[1], blank, blank).in_order(), n_rows)
