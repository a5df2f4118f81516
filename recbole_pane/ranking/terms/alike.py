"""How much an item's features resemble those of the user's likes."""

from typing import TYPE_CHECKING, ClassVar

from torch import Tensor

from recbole_pane.data.order import counted_back
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.ranking.item_tables import ItemTables, by_user
from recbole_pane.ranking.links import positive_links
from recbole_pane.ranking.terms.base import LinkTerm

if TYPE_CHECKING:
    from recbole_pane.ranking.pane_scorer import PaneScorer

_MOST_LIKES = 100
_EMPHASIS_OF_UNRATED = 5.0


class Alike(LinkTerm):
    """The sum of the item's cosines with the user's latest likes, over the root of their number."""

    name = "alike"
    start: ClassVar = {"timeless": 0.3, "discover": 0.3, "next": 0.3}
    needs_catalogue = True

    def table(self, tables: ItemTables) -> SparseMatrix:
        cosines, items = tables.most_alike()
        return positive_links(cosines * _emphasis(tables)[items], items)

    def cosines(self, tables: ItemTables) -> SparseMatrix:
        """Its links, without their emphasis."""
        links = tables.of(self)
        return SparseMatrix(links.pattern, links.values / _emphasis(tables)[links.pattern.columns])

    def sources(self, scorer: "PaneScorer") -> SparseMatrix:
        likes, n_after = counted_back(scorer.data.rows.likes)
        likes = likes[n_after < _MOST_LIKES]
        sizes = likes.users.bincount(minlength=scorer.n_users)
        return by_user(likes, sizes[likes.users].rsqrt(), scorer.n_users)


def _emphasis(tables: ItemTables) -> Tensor:
    """Features count for more, the fewer rows an item has to speak for it."""
    return 1 + (_EMPHASIS_OF_UNRATED - 1) / (1 + tables.row_counts[:, 0])
