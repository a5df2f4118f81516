"""Which pairs of a block of users and the items to score: all of them, or listed ones."""

from functools import cached_property

import torch
from torch import Tensor

from recbole_pane.nn.sparse.pattern import SparsePattern


class Pairs:
    """All items, for each user of a block. Results are matrices."""

    def dots(self, users: Tensor, items: Tensor) -> Tensor:
        return users @ items.T

    def of_users(self, values: Tensor) -> Tensor:
        return values[:, None]

    def of_items(self, values: Tensor) -> Tensor:
        return values[None]

    def of_block(self, block: Tensor) -> Tensor:
        return block


class ListedPairs(Pairs):
    """The items that `pattern` lists for each user of a block. Results are flat."""

    def __init__(self, pattern: SparsePattern) -> None:
        self.pattern = pattern

    @classmethod
    def in_rows(cls, items: Tensor) -> "ListedPairs":
        """From a matrix with a row of items for each user."""
        offsets = torch.arange(len(items) + 1, device=items.device) * items.shape[1]
        return cls(SparsePattern(offsets, items.flatten()))

    @cached_property
    def _rows(self) -> Tensor:
        pattern = self.pattern
        return torch.repeat_interleave(pattern.offsets.diff(), output_size=len(pattern.columns))

    def dots(self, users: Tensor, items: Tensor) -> Tensor:
        return self.pattern.dots(users, items)

    def of_users(self, values: Tensor) -> Tensor:
        return values.index_select(0, self._rows)

    def of_items(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.pattern.columns)

    def of_block(self, block: Tensor) -> Tensor:
        return block[self._rows, self.pattern.columns]


ALL_PAIRS = Pairs()
