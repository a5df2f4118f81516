"""The one place where items are kept out of a list."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from recbole_pane.data.item_lists import ItemLists


@dataclass(frozen=True)
class Mask:
    """For some users in order. The padding item is always hidden.

    Attributes:
        hidden: Lists of items, such as those rated, each with the row in it of every user.
        barred: Whether each item is hidden from everyone.
    """

    hidden: tuple[tuple[ItemLists, Tensor], ...] = ()
    barred: Tensor | None = None

    @classmethod
    def of(cls, lists: ItemLists, users: Tensor) -> "Mask":
        return cls(((lists, users),))

    def __getitem__(self, positions: Tensor | slice) -> "Mask":
        return replace(self, hidden=tuple((lists, rows[positions]) for lists, rows in self.hidden))

    def apply_(self, scores: Tensor) -> Tensor:
        """Put −inf on the hidden cells of the users' scores for all items."""
        scores[:, 0] = -torch.inf
        for lists, rows in self.hidden:
            scores[lists.of(rows)] = -torch.inf
        return scores if self.barred is None else scores.masked_fill_(self.barred, -torch.inf)

    def hides(self, items: Tensor) -> Tensor:
        """For a matrix with a row of items for each user."""
        is_hidden = items == 0
        for lists, rows in self.hidden:
            is_hidden |= lists.has(rows, items)
        return is_hidden if self.barred is None else is_hidden | self.barred[items]
