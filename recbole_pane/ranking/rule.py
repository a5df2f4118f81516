"""PANE-GNN's ranking rule.

With interest s and disinterest t, and p = σ(t), the score is s + γ·ln(1 − p). An item whose t
reaches the cut is filtered: it scores below every kept item, but stays finite and in order.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.nn.sparse.pattern import SparsePattern


@dataclass(frozen=True)
class Vectors:
    """Of users or of items. Both s and t are plain dot products of these."""

    interest: Tensor
    disinterest: Tensor

    def __len__(self) -> int:
        return len(self.interest)

    def __getitem__(self, index: Tensor) -> "Vectors":
        return Vectors(
            self.interest.index_select(0, index), self.disinterest.index_select(0, index)
        )

    @cached_property
    def longest_interest(self) -> Tensor:
        return torch.linalg.vector_norm(self.interest, dim=1).max()


def with_bias(vectors: Tensor, bias: Tensor, *, of_users: bool) -> Tensor:
    """Two more columns, so that the dot product of a user and an item adds both their biases."""
    columns = [bias, torch.ones_like(bias)]
    return torch.cat([vectors, torch.stack(columns if of_users else columns[::-1], dim=1)], dim=1)


@dataclass(frozen=True)
class Filter:
    gamma: float
    delta: float | None  # None filters nothing
    calibrated: bool  # whether δ is a probability, rather than a value of t

    @property
    def cut(self) -> float:
        if self.delta is None or (self.calibrated and self.delta >= 1):
            return math.inf
        return math.log(self.delta / (1 - self.delta)) if self.calibrated else self.delta


class Scores:
    """s and t for some users, against all items or against one item each."""

    def __init__(self, users: Vectors, items: Vectors, paired: Tensor | None = None) -> None:
        self.users, self.items, self._paired = users, items, paired

    @cached_property
    def interest(self) -> Tensor:
        return self._dot(lambda vectors: vectors.interest)

    @cached_property
    def disinterest(self) -> Tensor:
        return self._dot(lambda vectors: vectors.disinterest)

    def disinterest_at(self, items: Tensor) -> Tensor:
        """t for each user's row of `items`, without the whole matrix unless that is at hand."""
        if "disinterest" in vars(self):
            return self.disinterest.gather(1, items)
        offsets = torch.arange(len(items) + 1, device=items.device) * items.shape[1]
        lists = SparsePattern(offsets, items.flatten())
        return lists.dots(self.users.disinterest, self.items.disinterest).view_as(items)

    @cached_property
    def _penalty(self) -> Tensor:
        return functional.softplus(self.disinterest)

    def _dot(self, side: Callable[[Vectors], Tensor]) -> Tensor:
        users, items = side(self.users), side(self.items)
        if self._paired is None:
            return users @ items.T
        return (users * items.index_select(0, self._paired)).sum(1, keepdim=True)

    def ranking(self, rule: Filter) -> Tensor:
        if rule.gamma:
            scores = torch.sub(self.interest, self._penalty, alpha=rule.gamma)
        else:
            scores = self.interest.clone()
        if rule.cut < math.inf:
            filtered = torch.ge(self.disinterest, rule.cut, out=torch.empty_like(scores))
            scores.addcmul_(filtered, self.demotion(), value=-1)
        return scores

    def demotion(self) -> Tensor:
        # The smallest that is sure to be enough, since a large one costs float32 the order.
        # A filtered item's penalty is the larger, so only the range of s has to be covered.
        lengths = torch.linalg.vector_norm(self.users.interest, dim=1, keepdim=True)
        return 2 * lengths * self.items.longest_interest + 1
