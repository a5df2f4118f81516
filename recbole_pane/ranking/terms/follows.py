"""What follows what, in the users' likes."""

from typing import TYPE_CHECKING, ClassVar

import torch

from recbole_pane.data.accounts import account_weights
from recbole_pane.data.order import in_sequence
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.item_tables import DECAY, REACH, ItemTables, standing_likes
from recbole_pane.ranking.links import LINKS_AN_ITEM
from recbole_pane.ranking.terms.base import LinkTerm

if TYPE_CHECKING:
    from recbole_pane.ranking.pane_scorer import PaneScorer

_BACKWARD_SHARE = 0.5
_SMOOTHING = 3.0
_SCALE = 10.0


class Follows(LinkTerm):
    """How often the item came soon after the user's latest likes, or just before them."""

    name = "follows"
    start: ClassVar = {"discover": 0.4, "next": 0.8, "again": 0.0}
    needs_times = True
    is_logarithmic = True

    def table(self, tables: ItemTables) -> SparseMatrix:
        from recbole_pane.ranking.kernels.strongest_links import strongest_successors

        likes = standing_likes(tables.data).to("cpu")
        likes = likes[in_sequence(likes)]
        forward = DECAY ** torch.arange(REACH)
        by_distance = torch.cat([_BACKWARD_SHARE * forward.flip(0), torch.zeros(1), forward])
        weights = account_weights(likes.users, tables.settings.account_quantile)
        links = strongest_successors(
            likes, weights, by_distance, tables.data.n_items, _SMOOTHING, LINKS_AN_ITEM
        )
        device = tables.data.rows.users.device
        pattern = SparsePattern(links.pattern.offsets.to(device), links.pattern.columns.to(device))
        return SparseMatrix(pattern, _SCALE * links.values.to(device))

    def sources(self, scorer: "PaneScorer") -> SparseMatrix:
        return scorer.latest_likes
