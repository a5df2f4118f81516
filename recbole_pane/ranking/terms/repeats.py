"""How often, and how lately, the user has had an item."""

from typing import TYPE_CHECKING, ClassVar

import torch

from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.item_tables import ItemTables, by_user, standing_likes
from recbole_pane.ranking.terms.base import LinkTerm

if TYPE_CHECKING:
    from recbole_pane.ranking.pane_scorer import PaneScorer

_LEAST_AGE = 0.05


class OwnItemTerm(LinkTerm):
    """Each item is linked to itself alone, so the term is its sources."""

    def table(self, tables: ItemTables) -> SparseMatrix:
        numbers = torch.arange(tables.data.n_items + 1, device=tables.data.rows.users.device)
        ones = torch.ones_like(numbers[1:], dtype=torch.float32)
        return SparseMatrix(SparsePattern(numbers, numbers[:-1]), ones)


class Repeats(OwnItemTerm):
    """ln(the number of times that the user liked it)."""

    name = "repeats"
    start: ClassVar = {"again": 1.0}

    def sources(self, scorer: "PaneScorer") -> SparseMatrix:
        counts = standing_likes(scorer.data).keys().unique(return_counts=True)[1]
        return by_user(scorer.data.rows.likes, counts.float().log(), scorer.n_users)


class Recency(OwnItemTerm):
    """Minus the log of the age of the last time."""

    name = "recency"
    start: ClassVar = {"again": 0.3}
    needs_times = True
    may_be_negative = True

    def sources(self, scorer: "PaneScorer") -> SparseMatrix:
        likes = scorer.data.rows.likes
        assert likes.times is not None
        ages = scorer.items.tables.age_of(likes.times)
        return by_user(likes, -(ages + _LEAST_AGE).log(), scorer.n_users)
