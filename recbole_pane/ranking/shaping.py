"""The last step of a list: few items of one value, and places kept for unrated items.

The result is that of two greedy passes down the user's whole ranking. The first takes the unrated
items, and the second fills the list. Each passes over an item that would break a quota. Only the
head of a ranking is fetched. Where that is not enough a deeper one is, and then the user is ranked
again without the items that the quotas have ruled out.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from recbole_pane.ranking.kernels import numba_pays
from recbole_pane.ranking.kernels.quotas import compiled_extend_lists, extend_lists
from recbole_pane.ranking.lists import TopLists

# From some users' positions, a length and the items to bar: their lists, and the filtered places.
Rank: TypeAlias = Callable[[Tensor, int, Tensor | None], tuple[TopLists, Tensor]]

# A head has spare items. In a large catalogue, many more cost less than a second ranking.
_SPARE_SHARE = 0.001
_FEWEST_SPARE = 20
_MOST_SPARE = 300
_DEEPENING = 3
_FEWEST_TO_DEEPEN = 8  # users; fewer are as soon ranked again one by one


class Quotas(NamedTuple):
    """Of the items in a list, only so many may share a value.

    Attributes:
        values: A row for each item, with a column for each value that it has.
        most: For each value.
    """

    values: sparse.csr_array
    most: np.ndarray


@dataclass(frozen=True)
class Shaping:
    """`n_kept` places are kept for the items that `is_unrated` marks, unless they are filtered."""

    quotas: Quotas
    n_kept: int
    is_unrated: Tensor

    def top(self, rank: Rank, n_users: int, k: int) -> TopLists:
        lists = _GrowingLists(self, rank, n_users, k)
        if self.n_kept:
            lists.fill(min(self.n_kept, k), only_unrated=True)
        lists.fill(k, only_unrated=False)
        return lists.in_order()


class _GrowingLists:
    """Each user's items so far, each with its cell among all the heads that were fetched."""

    def __init__(self, shaping: Shaping, rank: Rank, n_users: int, k: int) -> None:
        self._quotas = shaping.quotas
        self._is_unrated = shaping.is_unrated
        self._rank = rank
        self._heads: list[TopLists] = []
        self._n_cells = 0
        self._items = np.zeros((n_users, k), np.int64)
        self._cells = np.full((n_users, k), -1)
        self._sizes = np.zeros(n_users, np.int64)
        is_large = numba_pays(n_users * len(self._is_unrated), torch.device("cpu"))
        self._extend = compiled_extend_lists() if is_large else extend_lists

    def fill(self, length: int, only_unrated: bool) -> None:
        """Up to `length`. Users for whom the same values are full are ranked again together."""
        n_spare = int(len(self._is_unrated) * _SPARE_SHARE)
        n_spare = length + min(max(n_spare, _FEWEST_SPARE), _MOST_SPARE)
        depth = length + (n_spare if len(self._quotas.most) else 0)
        waiting = self._take(np.arange(len(self._sizes)), depth, length, only_unrated)
        for _ in range(2):
            if len(waiting) >= _FEWEST_TO_DEEPEN:
                depth *= _DEEPENING
                waiting = self._take(waiting, depth, length, only_unrated)
        while len(waiting):
            by_full_values = defaultdict(list)
            for row in waiting:
                by_full_values[self._full_values(row)].append(row)
            left = [
                self._take(np.array(rows), depth, length, only_unrated, full)
                for full, rows in by_full_values.items()
            ]
            waiting = np.concatenate(left)

    def in_order(self) -> TopLists:
        scores, items, disinterest = TopLists.joined(self._heads)
        cells = torch.from_numpy(self._cells).to(items.device)
        best, order = scores.take(cells).masked_fill(cells < 0, -torch.inf).sort(descending=True)
        cells = cells.gather(1, order)
        return TopLists(
            best, items.take(cells), None if disinterest is None else disinterest.take(cells)
        )

    def _take(
        self,
        rows: np.ndarray,
        depth: int,
        length: int,
        only_unrated: bool,
        full_values: tuple[int, ...] = (),
    ) -> np.ndarray:
        """Fetch heads, and add what fits. Returns the users who need more, and may have more."""
        barred = self._holders(full_values) if full_values else None
        if only_unrated:
            barred = ~self._is_unrated if barred is None else barred | ~self._is_unrated
        positions = torch.from_numpy(rows).to(self._is_unrated.device)
        head, is_filtered = self._rank(positions, min(depth, len(self._is_unrated)), barred)
        is_offered = head.scores.isfinite()
        if only_unrated:
            is_offered &= ~is_filtered
        offers = (head.items * is_offered).cpu().numpy()
        values, most = self._quotas
        quotas = np.asarray(values.indptr, np.int32), np.asarray(values.indices, np.int32), most
        lists = self._items, self._cells, self._sizes
        self._extend(rows, offers, self._n_cells, length, quotas, lists)
        self._heads.append(head.flattened())
        self._n_cells += offers.size
        return rows[(offers[:, -1] > 0) & (self._sizes[rows] < length)]

    def _full_values(self, row: int) -> tuple[int, ...]:
        values, most = self._quotas
        spans = (slice(*values.indptr[item : item + 2]) for item in self._items[row])
        counts = Counter(value for span in spans for value in values.indices[span].tolist())
        return tuple(sorted(value for value, count in counts.items() if count >= most[value]))

    def _holders(self, values: tuple[int, ...]) -> Tensor:
        """Whether each item has any of `values`."""
        is_wanted = np.zeros(len(self._quotas.most), dtype=bool)
        is_wanted[list(values)] = True
        return torch.from_numpy(self._quotas.values @ is_wanted).to(self._is_unrated.device)
