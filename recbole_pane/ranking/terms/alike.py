"""How much an item's features resemble those of the user's likes."""

from typing import TYPE_CHECKING, ClassVar

import torch

from recbole_pane.data.order import in_sequence
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import row_offsets
from recbole_pane.ranking.item_tables import ItemTables, by_user
from recbole_pane.ranking.links import positive_links
from recbole_pane.ranking.terms.base import LinkTerm

if TYPE_CHECKING:
    from recbole_pane.ranking.pane_scorer import PaneScorer

_MOST_LIKES = 100


class Alike(LinkTerm):
    """The sum of the item's cosines with the user's latest likes, over the root of their number."""

    name = "alike"
    start: ClassVar = {"timeless": 0.3, "discover": 0.3, "next": 0.3}
    needs_catalogue = True

    def table(self, tables: ItemTables) -> SparseMatrix:
        return positive_links(*tables.most_alike())

    def sources(self, scorer: "PaneScorer") -> SparseMatrix:
        likes = scorer.data.rows.likes
        likes = likes[in_sequence(likes)]
        offsets = row_offsets(likes.users, scorer.n_users)
        n_left = offsets[1:][likes.users] - torch.arange(len(likes), device=offsets.device)
        likes = likes[n_left <= _MOST_LIKES]
        sizes = offsets.diff().clamp(max=_MOST_LIKES)
        return by_user(likes, sizes[likes.users].rsqrt(), scorer.n_users)
