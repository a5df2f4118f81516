"""Each user's items."""

from functools import cached_property

from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import SEEN
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern, contains, pair_keys, row_offsets, spread


class ItemLists:
    """From rows that are in order of user and then item."""

    def __init__(self, rows: Interactions, n_users: int) -> None:
        self.rows = rows
        self.offsets = row_offsets(rows.users, n_users)
        self.sizes = self.offsets.diff()

    def places(self, users: Tensor) -> tuple[Tensor, Tensor]:
        """For each row of these users: the user's position in `users`, and the row's number."""
        return spread(self.offsets.index_select(0, users), self.sizes.index_select(0, users))

    def of(self, users: Tensor) -> tuple[Tensor, Tensor]:
        """The users' items as an index into a matrix with a row for each of `users`."""
        positions, places = self.places(users)
        return positions, self.rows.items.index_select(0, places).long()

    def joined(self, users: Tensor) -> Tensor:
        """The users' lists, one after the other."""
        items = self.rows.items
        return SparseMatrix(SparsePattern(self.offsets, items), items).select(users).values.long()

    def has(self, users: Tensor, items: Tensor) -> Tensor:
        """Whether each user's list holds each item in that user's row of `items`."""
        return contains(self._keys, pair_keys(users[:, None], items))

    @cached_property
    def masked(self) -> "ItemLists":
        return self._of_rows(self.rows.masked)

    @cached_property
    def likes(self) -> "ItemLists":
        return self._of_rows(self.rows.likes)

    @cached_property
    def dislikes(self) -> "ItemLists":
        return self._of_rows(self.rows.dislikes)

    @cached_property
    def seen(self) -> "ItemLists":
        return self._of_rows(self.rows[self.rows.signs == SEEN])

    def _of_rows(self, rows: Interactions) -> "ItemLists":
        return ItemLists(rows, len(self.sizes))

    @cached_property
    def _keys(self) -> Tensor:
        return self.rows.keys()
