"""Which items are liked close together, in the users' sequences of likes."""

from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor

from recbole_pane.data.accounts import account_weights
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.item_tables import DECAY, REACH, ItemTables, by_user
from recbole_pane.ranking.links import LINKS_AN_ITEM
from recbole_pane.ranking.terms.base import LinkTerm

if TYPE_CHECKING:
    from recbole_pane.ranking.pane_scorer import PaneScorer

_SMOOTHING = 3.0
_TOGETHER_REACH = 50


class Follows(LinkTerm):
    """How often the item came soon after the user's latest likes."""

    name = "follows"
    start: ClassVar = {"discover": 0.2, "next": 1.0}
    needs_times = True
    is_logarithmic = True
    scale: ClassVar[float] = 10.0
    n_links: ClassVar[int] = LINKS_AN_ITEM

    def by_distance(self) -> Tensor:
        """What a like counts at each place around the source, which is in the middle."""
        return torch.cat([torch.zeros(REACH + 1), DECAY ** torch.arange(REACH)])

    def table(self, tables: ItemTables) -> SparseMatrix:
        from recbole_pane.ranking.kernels.strongest_links import strongest_successors

        likes = tables.likes_in_sequence
        weights = account_weights(likes.users, tables.settings.account_quantile)
        links = strongest_successors(
            likes, weights, self.by_distance(), tables.data.n_items, _SMOOTHING, self.n_links
        )
        device = tables.data.rows.users.device
        pattern = SparsePattern(links.pattern.offsets.to(device), links.pattern.columns.to(device))
        return SparseMatrix(pattern, self.scale * links.values.to(device))

    def sources(self, scorer: "PaneScorer") -> SparseMatrix:
        return scorer.latest_likes


class Precedes(Follows):
    """How often it came just before them. In a basket that says as much; in a series, nothing."""

    name = "precedes"
    start: ClassVar = {"discover": 0.2, "next": 0.3}

    def by_distance(self) -> Tensor:
        return super().by_distance().flip(0)


class Together(Follows):
    """How often it was liked by those who liked the user's items, in any order."""

    name = "together"
    start: ClassVar = {"timeless": 0.0}
    needs_times = False
    scale = 300.0
    n_links = 20

    def by_distance(self) -> Tensor:
        return torch.full((2 * _TOGETHER_REACH + 1,), 1 / _TOGETHER_REACH)

    def sources(self, scorer: "PaneScorer") -> SparseMatrix:
        likes = scorer.data.rows.likes
        counts = likes.users.bincount(minlength=scorer.n_users)
        return by_user(likes, counts[likes.users].rsqrt(), scorer.n_users)
