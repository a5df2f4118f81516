"""The last step of a list: few items of one value, and places kept for unrated items.

The result is that of two greedy passes down the user's whole ranking. The first takes the unrated
items, and the second fills the list. Each passes over an item that would break a quota. Only the
head of a ranking is fetched. Where that is not enough, the user is ranked again without the items
that the quotas have ruled out.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from recbole_pane.ranking.lists import TopLists

# From some users' positions, a length and the items to bar: their lists, and the filtered places.
Rank: TypeAlias = Callable[[Tensor, int, Tensor | None], tuple[TopLists, Tensor]]
Value: TypeAlias = tuple[int, int]  # a quota's place, and the number of one of its values

# A head has spare items. In a large catalogue, many more cost less than a second ranking.
_SPARE_SHARE = 0.001
_FEWEST_SPARE = 10
_MOST_SPARE = 300


class Quota(NamedTuple):
    """At most `most` items of a list may share a value.

    Attributes:
        values: A row for each item, with a column for each value that it has.
        holders: The transpose.
    """

    values: sparse.csr_array
    holders: sparse.csr_array
    most: int


@dataclass(frozen=True)
class Shaping:
    """`n_kept` places are kept for the items that `is_unrated` marks, unless they are filtered."""

    quotas: tuple[Quota, ...]
    n_kept: int
    is_unrated: Tensor

    def top(self, rank: Rank, n_users: int, k: int) -> TopLists:
        lists = _GrowingLists(self, rank, n_users, k)
        first = lists.fetch(list(range(n_users)), None)
        if self.n_kept:
            lists.fill(first, min(self.n_kept, k), only_unrated=True)
        lists.fill(first, k, only_unrated=False)
        return lists.in_order(k)


class _Head(NamedTuple):
    """The best items of the users in `rows`. Its cells are numbered from `first_cell`."""

    rows: list[int]
    lists: TopLists
    is_filtered: Tensor
    first_cell: int


class _GrowingLists:
    """Each user's items so far, each with its cell among all the heads that were fetched."""

    def __init__(self, shaping: Shaping, rank: Rank, n_users: int, k: int) -> None:
        self._quotas = shaping.quotas
        self._is_unrated = shaping.is_unrated
        self._rank = rank
        n_items = len(shaping.is_unrated)
        n_spare = min(max(int(n_items * _SPARE_SHARE), _FEWEST_SPARE), _MOST_SPARE)
        self._depth = min(2 * k + n_spare, n_items)
        self._heads: list[TopLists] = []
        self._n_cells = 0
        self._values: dict[int, list[Value]] = {}
        self._cells: list[dict[int, int]] = [{} for _ in range(n_users)]
        self._counts: list[dict[Value, int]] = [{} for _ in range(n_users)]
        self._full: list[set[Value]] = [set() for _ in range(n_users)]

    def fetch(self, rows: list[int], barred: Tensor | None) -> _Head:
        positions = torch.tensor(rows, device=self._is_unrated.device)
        head = _Head(rows, *self._rank(positions, self._depth, barred), self._n_cells)
        self._heads.append(head.lists)
        self._n_cells += len(rows) * self._depth
        return head

    def fill(self, first: _Head, length: int, only_unrated: bool) -> None:
        """Up to `length`. Users for whom the same values are full are ranked again together."""
        waiting = self._take(first, length, only_unrated)
        while waiting:
            by_full_values = defaultdict(list)
            for row in waiting:
                by_full_values[frozenset(self._full[row])].append(row)
            waiting = []
            for full, rows in by_full_values.items():
                barred = self._holders(full)
                head = self.fetch(rows, barred | ~self._is_unrated if only_unrated else barred)
                waiting += self._take(head, length, only_unrated)

    def in_order(self, k: int) -> TopLists:
        scores, items, disinterest = TopLists.joined(self._heads)
        padded = [[*own.values(), *[-1] * (k - len(own))] for own in self._cells]
        cells = torch.from_numpy(np.array(padded)).to(items.device)
        best, order = scores.take(cells).masked_fill(cells < 0, -torch.inf).sort(descending=True)
        cells = cells.gather(1, order)
        return TopLists(
            best, items.take(cells), None if disinterest is None else disinterest.take(cells)
        )

    def _take(self, head: _Head, length: int, only_unrated: bool) -> list[int]:
        """Add what fits. The result is the users who need more, and may have more."""
        is_offered = head.lists.scores.isfinite()
        if only_unrated:
            is_offered &= ~head.is_filtered
        has_more = is_offered[:, -1].tolist()
        if only_unrated:
            is_offered &= self._is_unrated[head.lists.items]
        offers = (head.lists.items * is_offered).tolist()
        for place, (row, items) in enumerate(zip(head.rows, offers, strict=True)):
            self._extend(row, items, head.first_cell + place * self._depth, length)
        rows = zip(head.rows, has_more, strict=True)
        return [row for row, more in rows if more and len(self._cells[row]) < length]

    def _extend(self, row: int, items: list[int], first_cell: int, length: int) -> None:
        """An item of 0 stands for none."""
        cells = self._cells[row]
        counts = self._counts[row]
        full = self._full[row]
        for cell, item in enumerate(items, first_cell):
            if len(cells) == length:
                return
            if not item or item in cells:
                continue
            values = self._values_of(item)
            if full.isdisjoint(values):
                cells[item] = cell
                for value in values:
                    counts[value] = counts.get(value, 0) + 1
                    if counts[value] == self._quotas[value[0]].most:
                        full.add(value)

    def _values_of(self, item: int) -> list[Value]:
        if item not in self._values:
            self._values[item] = [
                (place, value)
                for place, quota in enumerate(self._quotas)
                for value in _row(quota.values, item).tolist()
            ]
        return self._values[item]

    def _holders(self, values: frozenset[Value]) -> Tensor:
        """Whether each item has any of `values`."""
        has_any = np.zeros(len(self._is_unrated), dtype=bool)
        for place, value in values:
            has_any[_row(self._quotas[place].holders, value)] = True
        return torch.from_numpy(has_any).to(self._is_unrated.device)


def _row(matrix: sparse.csr_array, row: int) -> np.ndarray:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
