"""The one place where items are kept out of a list."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.data.item_lists import ItemLists


class UserLists(NamedTuple):
    """A list of items for each of some users in order: their one of `rows` in `lists`."""

    lists: ItemLists
    rows: Tensor

    def at(self, positions: Tensor | slice) -> "UserLists":
        return UserLists(self.lists, self.rows[positions])

    def has(self, items: Tensor) -> Tensor:
        """For a matrix with a row of items for each user."""
        return self.lists.has(self.rows, items)


@dataclass(frozen=True)
class Mask:
    """For some users in order. The padding item is always hidden.

    Attributes:
        hidden: Lists of items, such as those rated.
        barred: Whether each item is hidden from everyone.
    """

    hidden: tuple[UserLists, ...] = ()
    barred: Tensor | None = None

    @classmethod
    def of(cls, lists: ItemLists, users: Tensor) -> "Mask":
        return cls((UserLists(lists, users),))

    def __getitem__(self, positions: Tensor | slice) -> "Mask":
        return replace(self, hidden=tuple(lists.at(positions) for lists in self.hidden))

    def barring(self, more: Tensor | None) -> "Mask":
        if more is None:
            return self
        return replace(self, barred=more if self.barred is None else self.barred | more)

    def apply_(self, scores: Tensor) -> Tensor:
        """Put −inf on the hidden cells of the users' scores for all items."""
        scores[:, 0] = -torch.inf
        for lists, rows in self.hidden:
            scores[lists.of(rows)] = -torch.inf
        return scores if self.barred is None else scores.masked_fill_(self.barred, -torch.inf)

    def as_lists(self, n_users: int) -> tuple[Tensor, Tensor, Tensor]:
        """For a CPU kernel: where each user's hidden items start, those items, and `barred`."""
        nothing = torch.zeros(0, dtype=torch.long)
        barred = nothing.bool() if self.barred is None else self.barred
        if len(self.hidden) == 1:
            lists, rows = self.hidden[0]
            items = lists.joined(rows)
        else:
            pairs = [lists.of(rows) for lists, rows in self.hidden] or [(nothing, nothing)]
            users, items = (torch.cat(side) for side in zip(*pairs, strict=True))
            items = items[users.argsort()]
        sizes = sum((lists.sizes[rows] for lists, rows in self.hidden), nothing.new_zeros(n_users))
        return functional.pad(sizes.cumsum(0), (1, 0)), items, barred

    def hides(self, items: Tensor) -> Tensor:
        """For a matrix with a row of items for each user."""
        is_hidden = items == 0
        for lists in self.hidden:
            is_hidden |= lists.has(items)
        return is_hidden if self.barred is None else is_hidden | self.barred[items]
