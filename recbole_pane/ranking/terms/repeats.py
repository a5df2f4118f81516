"""What is wanted again: how often, and how lately, the user and the others have had an item."""

from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor

from recbole_pane.data.accounts import account_weights
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.item_tables import ItemTables, by_user, like_counts, standing_likes
from recbole_pane.ranking.terms.base import LinkTerm, PriorTerm

if TYPE_CHECKING:
    from recbole_pane.ranking.pane_scorer import PaneScorer

_LEAST_AGE = 0.05
_DEMAND_HALF_LIFE = 0.08


class OwnItemTerm(LinkTerm):
    """Each item is linked to itself alone, so the term is its sources."""

    def table(self, tables: ItemTables) -> SparseMatrix:
        numbers = torch.arange(tables.data.n_items + 1, device=tables.data.rows.users.device)
        ones = torch.ones_like(numbers[1:], dtype=torch.float32)
        return SparseMatrix(SparsePattern(numbers, numbers[:-1]), ones)


class Repeats(OwnItemTerm):
    """ln(the number of times that the user liked it)."""

    name = "repeats"
    start: ClassVar = {"again": 0.6}

    def sources(self, scorer: "PaneScorer") -> SparseMatrix:
        counts = standing_likes(scorer.data).keys().unique(return_counts=True)[1]
        return by_user(scorer.data.rows.likes, counts.float().log(), scorer.n_users)


class Staple(PriorTerm):
    """The log of how many times the item is liked by each user who likes it."""

    name = "staple"
    start: ClassVar = {"again": 0.8}

    def table(self, tables: ItemTables) -> Tensor:
        likes = standing_likes(tables.data)
        weights = account_weights(likes.users, tables.settings.account_quantile)
        events = weights.new_zeros(tables.data.n_items).index_add_(0, likes.items, weights)
        return (events.log1p() - like_counts(tables.data).log1p())[:, None]


class Demand(PriorTerm):
    """ln(1 + the users who have liked the item of late, for the first time or again)."""

    name = "demand"
    start: ClassVar = {"again": 0.5}
    needs_times = True

    def table(self, tables: ItemTables) -> Tensor:
        likes = tables.data.rows.likes
        assert likes.times is not None
        weights = torch.exp2(-tables.age_of(likes.times) / _DEMAND_HALF_LIFE)
        counts = weights.new_zeros(tables.data.n_items).index_add_(0, likes.items, weights)
        return counts.log1p()[:, None]


class Recency(OwnItemTerm):
    """Minus the log of the age of the last time."""

    name = "recency"
    start: ClassVar = {"again": 0.15}
    needs_times = True
    may_be_negative = True

    def sources(self, scorer: "PaneScorer") -> SparseMatrix:
        likes = scorer.data.rows.likes
        assert likes.times is not None
        ages = scorer.items.tables.age_of(likes.times)
        return by_user(likes, -(ages + _LEAST_AGE).log(), scorer.n_users)
