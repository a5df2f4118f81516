"""Top lists."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from recbole_pane.nn.blocks import top_k
from recbole_pane.ranking.rule import Scores

TopK = Callable[[Tensor, int], tuple[Tensor, ...]]


class TopLists(NamedTuple):
    """A row for each user, best first. A score of −inf marks a place that no item was left for."""

    scores: Tensor
    items: Tensor
    disinterest: Tensor | None

    @classmethod
    def of(cls, scores: Scores, k: int, pick: TopK = top_k) -> Self:
        """The best `k` columns of each row."""
        best, columns = pick(scores.total, k)
        disinterest = None if scores.disinterest is None else scores.disinterest.gather(1, columns)
        return cls(best, columns, disinterest)

    @classmethod
    def joined(cls, blocks: Sequence[Self], dim: int = 0) -> Self:
        if len(blocks) == 1:
            return blocks[0]
        scores, items, parts = zip(*blocks, strict=True)
        disinterest = None if parts[0] is None else torch.cat(parts, dim)
        return cls(torch.cat(scores, dim), torch.cat(items, dim), disinterest)

    def flattened(self) -> "TopLists":
        disinterest = None if self.disinterest is None else self.disinterest.flatten()
        return TopLists(self.scores.flatten(), self.items.flatten(), disinterest)

    def at(self, places: Tensor) -> "TopLists":
        """Each list's entries at its row of `places`."""
        disinterest = None if self.disinterest is None else self.disinterest.gather(1, places)
        return TopLists(self.scores.gather(1, places), self.items.gather(1, places), disinterest)
