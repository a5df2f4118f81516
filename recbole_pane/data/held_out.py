"""A held-out part on the device: whom to rank for, what to hide, and what counts."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from recbole_pane.data.rows import Rows
from recbole_pane.nn.sparse.pattern import contains, pair_keys, row_offsets, spread


class ItemLists:
    """Each user's items, from rows that are in order of user."""

    def __init__(self, rows: Rows, n_users: int) -> None:
        self.rows = rows
        self.offsets = row_offsets(rows.users, n_users)

    def counts(self, users: Tensor) -> Tensor:
        return self.offsets[users + 1] - self.offsets[users]

    def places(self, users: Tensor) -> tuple[Tensor, Tensor]:
        """For each row of these users: the user's position in `users`, and the row's number."""
        return spread(self.offsets[users], self.counts(users))

    def of(self, users: Tensor) -> tuple[Tensor, Tensor]:
        """The users' items as an index into a matrix with a row for each of `users`."""
        positions, places = self.places(users)
        return positions, self.rows.items.index_select(0, places).long()

    def has(self, users: Tensor, items: Tensor) -> Tensor:
        """Whether each user's list holds each item in that user's row of `items`."""
        return contains(self._keys, pair_keys(users[:, None], items))

    @cached_property
    def _keys(self) -> Tensor:
        return self.rows.keys()


@dataclass(frozen=True)
class HeldOut:
    rows: Rows
    likes: ItemLists
    dislikes: ItemLists
    masked: ItemLists
    users: Tensor  # those with a held-out like

    @classmethod
    def of(cls, rows: Rows, masked: Rows, n_users: int, device: torch.device) -> "HeldOut":
        rows, masked = rows.to(device), masked.to(device)
        likes, dislikes = ItemLists(rows.likes, n_users), ItemLists(rows.dislikes, n_users)
        users = likes.offsets.diff().nonzero()[:, 0]
        return cls(rows, likes, dislikes, ItemLists(masked, n_users), users)
