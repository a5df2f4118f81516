"""The one data set: who did what, to which items, and the pairs that follow from it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from recbole_pane.data.catalogue import Catalogue
from recbole_pane.data.events import Standing, order_of, standing_of
from recbole_pane.data.ids import Ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.data.overlap import with_newer
from recbole_pane.data.signs import Thresholds
from recbole_pane.nn.sparse.pattern import spread


@dataclass(frozen=True, eq=False)
class Dataset:
    """What `fit`, `update`, a history and RecBole's loader all hand to a model.

    Attributes:
        users: Their ids. Number 0 is padding.
        items: Likewise. An item with no event is in the catalogue alone.
        events: By user, then time, then arrival. A pair may repeat.
        thresholds: What gave the ratings their signs. None where every row counts as a like.
        catalogue: A table of items, by id.
    """

    users: Ids
    items: Ids
    events: Interactions
    thresholds: Thresholds | None = None
    catalogue: Catalogue | None = None

    @property
    def n_users(self) -> int:
        """With the padding."""
        return len(self.users)

    @property
    def n_items(self) -> int:
        """With the padding."""
        return len(self.items)

    @cached_property
    def standing(self) -> Standing:
        """Which event stands for each of `rows`."""
        return standing_of(self.events)

    @cached_property
    def rows(self) -> Interactions:
        """What each pair's events amount to, in order of user and item."""
        twin = vars(self).get("_twin")
        return self.standing.rows_of(self.events) if twin is None else twin.rows

    @cached_property
    def events_by_user(self) -> ItemLists:
        """Where each user's events lie."""
        return ItemLists(self.events, self.n_users)

    @cached_property
    def item_counts(self) -> Tensor:
        """The number of each item's `rows`, which this does not have to build."""
        items = self.events.items.index_select(0, self.standing.places)
        return items.bincount(minlength=self.n_items)

    @cached_property
    def latest_time(self) -> int | None:
        """That of the latest event, if there are times."""
        times = self.events.times
        return None if times is None or not len(times) else int(times.max())

    def to(self, device: torch.device | str) -> "Dataset":
        """The same data set on `device`."""
        events = self.events.to(device)
        if events.users is self.events.users:
            return self
        places, weights = self.standing
        moved = Standing(places.to(device), None if weights is None else weights.to(device))
        return self.with_events(events)._knowing(moved)

    def with_events(self, events: Interactions, users: Ids | None = None) -> "Dataset":
        """Other `events` of the same items, and perhaps of other `users`."""
        return replace(self, events=events, users=self.users if users is None else users)

    def with_unrated_items(self, texts: pa.Array | None = None) -> "Dataset":
        """With the catalogue's other items, numbered after these. `texts` spares their search."""
        if texts is None:
            assert self.catalogue is not None
            is_unrated = np.ones(len(self.catalogue.ids), dtype=bool)
            is_unrated[self.catalogue.rows_of(self.items) + 1] = False
            texts = self.catalogue.ids.text_array.filter(is_unrated)
        texts = pa.concat_arrays([self.items.text_array, texts.cast(pa.large_string())])
        return self.with_items(Ids(texts, self.items.kind))

    def with_items(self, items: Ids) -> "Dataset":
        """The same events, among `items` that give theirs the same numbers."""
        return self._with_same_rows(replace(self, items=items))

    def without_catalogue(self) -> "Dataset":
        """All that training reads."""
        if self.catalogue is None:
            return self
        return self._with_same_rows(replace(self, catalogue=None))

    def with_rows(self, is_kept: Tensor) -> "Dataset":
        """Only the standing events of the `rows` that `is_kept` marks."""
        places, weights = self.standing
        places = places[is_kept]
        is_left = torch.zeros_like(self.events.signs, dtype=torch.bool)
        is_left[places] = True
        new_places = (is_left.cumsum(0, dtype=torch.int32) - 1)[places]
        standing = Standing(new_places, None if weights is None else weights[is_kept])
        return self.with_events(self.events[is_left])._knowing(standing)

    def events_of(self, users: Tensor) -> Interactions:
        """The events of `users`, each of whom is numbered by their place there."""
        starts, ends = self._spans_of(users)
        positions, places = spread(starts, ends - starts)
        return replace(self.events[places], users=positions.int())

    def only(self, users: Tensor) -> "Dataset":
        """The data set of `users`, numbered by their places there. It reads no one else's rows."""
        starts, ends = self._spans_of(users)
        places, weights = self.standing
        # The places are not in order, but each user's come after all those of earlier users.
        first, last = (torch.searchsorted(places, each.to(places)) for each in (starts, ends))
        owners, rows = spread(first, last - first)
        shifts = ends - (ends - starts).cumsum(0)
        own = Standing(
            (places[rows] - shifts[owners]).int(), None if weights is None else weights[rows]
        )
        return self.with_events(
            self.events_of(users), self.users.take(users.cpu().numpy())
        )._knowing(own)

    def _spans_of(self, users: Tensor) -> tuple[Tensor, Tensor]:
        """Where the events of each of `users` start and end."""
        everyone = self.events.users
        users = users.to(everyone).contiguous()
        return torch.searchsorted(everyone, users), torch.searchsorted(everyone, users, right=True)

    def renumbering(self, other: "Dataset") -> "Dataset":
        """The events of `other`, under this one's numbers. New ids get the next ones."""
        users, user_numbers = self.users.extended(other.users)
        items, item_numbers = self.items.extended(other.items)
        events = _renumbered(other.events, user_numbers, item_numbers)
        return replace(self, users=users, items=items, events=events[order_of(events)])

    def with_newer(self, newer: "Dataset") -> "Dataset":
        """With those events of `newer` that this lacks, and their ids."""
        new = self.renumbering(newer)
        return new.with_events(with_newer(self.events, new.events, self.latest_time))

    def keeping(self, is_kept: Tensor) -> "Dataset":
        """The events that `is_kept` marks. Ids that have none left go, and the rest close up."""
        events = self.events[is_kept]
        if events is self.events:
            return self
        users, user_numbers = _in_use(self.users, events.users)
        items, item_numbers = _in_use(self.items, events.items)
        events = _renumbered(events, user_numbers, item_numbers)
        return replace(self, users=users, items=items, events=events)

    def state(self) -> dict[str, Any]:
        """Its part of a model file. The standing events are named, which spares a sort."""
        return {
            "users": self.users.text_array,
            "items": self.items.text_array,
            "id_types": {"user": self.users.kind, "item": self.items.kind},
            "thresholds": self.thresholds and asdict(self.thresholds),
            "events": self.events.columns(),
            "standing": self.standing._asdict(),
            "catalogue": None if self.catalogue is None else self.catalogue.state(),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Dataset":
        """From the contents of a model file, which hold its `state`."""
        users, items = (
            Ids(state[f"{side}s"], state["id_types"][side]) for side in ("user", "item")
        )
        thresholds = state["thresholds"] and Thresholds(**state["thresholds"])
        stored = state.get("catalogue")
        catalogue = None if stored is None else Catalogue.from_state(stored)
        data = cls(users, items, Interactions(**state["events"]), thresholds, catalogue)
        return data._knowing(Standing(**state["standing"]))

    def _with_same_rows(self, other: "Dataset") -> "Dataset":
        vars(other)["_twin"] = self
        return other._knowing(self.standing)

    def _knowing(self, standing: Standing) -> "Dataset":
        vars(self)["standing"] = standing
        return self


def _renumbered(events: Interactions, users: np.ndarray, items: np.ndarray) -> Interactions:
    """`users` and `items` give the new number for each old one."""
    return replace(
        events,
        users=torch.from_numpy(users).to(events.users)[events.users],
        items=torch.from_numpy(items).to(events.items)[events.items],
    )


def _in_use(ids: Ids, column: Tensor) -> tuple[Ids, np.ndarray]:
    """The padding and the ids that `column` holds; and the new number for each old one."""
    is_used = (column.bincount(minlength=len(ids)) > 0).cpu().numpy()
    is_used[0] = True
    return ids.take(np.flatnonzero(is_used)), is_used.cumsum() - 1
