"""The last step of a list: few items of one value, and places kept for unrated items.

The result is that of two greedy passes down the user's whole ranking. The first takes the unrated
items, and the second fills the list. Each passes over an item that would break a quota.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from recbole_pane.nn.blocks import top_k

_SPARE_ITEMS = 24  # looked at in one round, besides twice the list's length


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
    """`n_kept` places are kept for the items that `is_unrated` marks."""

    quotas: tuple[Quota, ...]
    n_kept: int
    is_unrated: Tensor

    def top(
        self, items: Tensor | None, is_filtered: Tensor, scores: Tensor, k: int
    ) -> tuple[Tensor, Tensor]:
        """As `scores.topk(k)`, with −inf in the places that are left empty.

        Args:
            items: Each cell's item; None where a row has all items, in order.
            is_filtered: The cells that must not get a kept place.
            scores: A row for each user. −inf hides a cell.
            k: The length of a list.
        """
        lists = [_GrowingList(self.quotas) for _ in range(len(scores))]
        if self.n_kept:
            is_unrated = self.is_unrated if items is None else self.is_unrated[items]
            is_barred = is_filtered | ~is_unrated
            _fill(lists, scores.masked_fill(is_barred, -torch.inf), items, min(self.n_kept, k))
        _fill(lists, scores, items, k)
        padded = [[*each.columns, *[-1] * (k - len(each.columns))] for each in lists]
        columns = torch.tensor(padded, device=scores.device)
        chosen = scores.gather(1, columns.clamp(min=0)).masked_fill(columns < 0, -torch.inf)
        best, order = chosen.sort(descending=True, stable=True)
        return best, columns.gather(1, order).clamp(min=0)


class _GrowingList:
    """One user's list, as the columns of its items' scores."""

    def __init__(self, quotas: tuple[Quota, ...]) -> None:
        self.columns: dict[int, None] = {}  # a set that keeps its order
        self._quotas = quotas
        self._counts: Counter[tuple[int, int]] = Counter()  # by quota and value
        self._full: set[tuple[int, int]] = set()

    def take(self, offers: list[list[int]], length: int) -> None:
        """Add each column and item that breaks no quota, until the list has this `length`."""
        for column, item in offers:
            if len(self.columns) == length:
                return
            values = [
                (number, value)
                for number, quota in enumerate(self._quotas)
                for value in _row(quota.values, item).tolist()
            ]
            if column in self.columns or not self._full.isdisjoint(values):
                continue
            self.columns[column] = None
            for number, value in values:
                self._counts[number, value] += 1
                if self._counts[number, value] == self._quotas[number].most:
                    self._full.add((number, value))

    def hide_full_values(self, scores: np.ndarray) -> None:
        """In a row of all items' `scores`."""
        for number, value in self._full:
            scores[_row(self._quotas[number].holders, value)] = -np.inf


def _fill(lists: list[_GrowingList], scores: Tensor, items: Tensor | None, length: int) -> None:
    """In rounds. Each offers the best items, and then hides all that the quotas have ruled out."""
    scores = scores.cpu()
    width = scores.shape[1]
    depth = min(2 * length + _SPARE_ITEMS, width) if items is None else width
    while lists:
        best, columns = top_k(scores, depth)
        offered = columns if items is None else items.cpu().gather(1, columns)
        offers = torch.stack([columns, offered], dim=2).numpy()
        n_offered = best.isfinite().sum(1).tolist()
        unfinished = []
        for row, (own, n) in enumerate(zip(lists, n_offered, strict=True)):
            own.take(offers[row, :n].tolist(), length)
            if len(own.columns) < length and n == depth < width:
                unfinished.append(row)
        lists = [lists[row] for row in unfinished]
        scores = scores[unfinished].scatter_(1, columns[unfinished], -torch.inf)
        for own, row_scores in zip(lists, scores.numpy(), strict=True):
            own.hide_full_values(row_scores)


def _row(matrix: sparse.csr_array, row: int) -> np.ndarray:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
