"""How near an item lies to the user's likes: all of them, or the latest."""

from typing import TYPE_CHECKING, ClassVar

from torch import Tensor

from recbole_pane.nn.layers import unit
from recbole_pane.ranking.terms.base import ColumnTerm

if TYPE_CHECKING:
    from recbole_pane.ranking.pane_scorer import PaneScorer


class TasteTerm(ColumnTerm):
    """Meets the items' interest vectors. The penalty for a likely dislike is set against these."""

    def item_columns(self, scorer: "PaneScorer") -> Tensor:
        return scorer.items.vectors.interest


class Interest(TasteTerm):
    """s, as far as the user's history is long enough to be trusted."""

    name = "interest"
    start: ClassVar = {"timeless": 1.0, "discover": 0.6, "next": 0.6, "again": 0.15}
    plain_weight = 1.0

    def user_columns(self, scorer: "PaneScorer", users: Tensor) -> Tensor:
        return scorer.users.interest.index_select(0, users) * scorer.trust.index_select(0, users)


class RecentTaste(TasteTerm):
    """As s, for a user whose vector points at their latest likes."""

    name = "recent_taste"
    start: ClassVar = {"discover": 0.0, "next": 0.3}
    needs_times = True

    def user_columns(self, scorer: "PaneScorer", users: Tensor) -> Tensor:
        latest = scorer.latest_likes.select(users)
        mean = latest.pattern.multiply(latest.values, self.item_columns(scorer))
        return unit(mean) * scorer.items.radius
