"""A held-out part on the device: whom to rank for, what to hide, and what counts."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists


@dataclass(frozen=True)
class HeldOut:
    rows: Interactions
    likes: ItemLists
    dislikes: ItemLists
    masked: ItemLists
    users: Tensor  # those with a held-out like or dislike

    @classmethod
    def of(cls, rows: Interactions, masked: ItemLists) -> "HeldOut":
        n_users = len(masked.sizes)
        likes = ItemLists(rows.likes, n_users)
        dislikes = ItemLists(rows.dislikes, n_users)
        users = (likes.sizes + dislikes.sizes).nonzero()[:, 0]
        return cls(rows, likes, dislikes, masked, users)

    def restricted(self, positions: Tensor | slice) -> "HeldOut":
        return replace(self, users=self.users[positions])

    def sample(self, n_users: int, seed: int) -> "HeldOut":
        """At most this many of the users, in order."""
        if n_users >= len(self.users):
            return self
        order = torch.randperm(len(self.users), generator=torch.Generator().manual_seed(seed))
        return self.restricted(order[:n_users].sort().values.to(self.users.device))

    @cached_property
    def signed(self) -> ItemLists:
        return ItemLists(self.rows[self.rows.is_signed], len(self.masked.sizes))

    @property
    def signed_rows(self) -> Interactions:
        """The likes and dislikes of `users`."""
        return self.signed.rows[self.signed.places(self.users)[1]]
