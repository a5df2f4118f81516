"""What is liked most, and what is on the rise."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from torch import Tensor

from recbole_pane.ranking.item_tables import ItemTables, like_counts
from recbole_pane.ranking.terms.base import PriorTerm
from recbole_pane.ranking.terms.taste import Interest

if TYPE_CHECKING:
    from recbole_pane.ranking.pane_scorer import PaneScorer

# The interest favours popular items too. At a novelty of 1, popularity takes off this share of it.
_POPULARITY_IN_INTEREST = 0.5


class Popularity(PriorTerm):
    """ln(1 + the item's likes)."""

    name = "popularity"
    start: ClassVar = {"timeless": 0.0, "discover": 0.1, "next": 0.1, "again": -0.2, "cold": 0.0}
    is_popularity = True
    may_be_negative = True

    def table(self, tables: ItemTables) -> Tensor:
        return like_counts(tables.data).log1p()[:, None]

    def weight_at(self, novelty: float, weights: Mapping[str, float]) -> float:
        in_interest = _POPULARITY_IN_INTEREST * weights.get(Interest.name, 0.0)
        return super().weight_at(novelty, weights) - novelty * in_interest


class Newcomer(PriorTerm):
    """Popularity again, as far as the user's history is too short to be trusted."""

    name = "newcomer"
    start: ClassVar = {"timeless": 1.0, "discover": 1.0, "next": 1.0, "cold": 1.0}
    plain_weight = 1.0
    is_popularity = True

    def applies(self, tables: ItemTables) -> bool:
        return tables.settings.prior_strength > 0 or tables.settings.personal_limit < 1

    def user_columns(self, scorer: "PaneScorer", users: Tensor) -> Tensor:
        return 1 - scorer.trust.index_select(0, users)

    def item_columns(self, scorer: "PaneScorer") -> Tensor:
        return scorer.items.tables.of(Popularity())


class Trend(PriorTerm):
    """The log of how far the item's recent count exceeds what its overall count would give."""

    name = "trend"
    start: ClassVar = {"discover": 0.3, "next": 0.3}
    needs_times = True
    half_lives: ClassVar[float] = 1  # times the setting trend_half_life

    def table(self, tables: ItemTables) -> Tensor:
        recent = tables.recent_counts(self.half_lives * tables.settings.trend_half_life)
        overall = tables.recent_counts(float("inf"))
        return (recent.log1p() - (overall * recent.sum() / overall.sum()).log1p())[:, None]

    def user_columns(self, scorer: "PaneScorer", users: Tensor) -> Tensor:
        if scorer.is_current is None:
            return super().user_columns(scorer, users)
        return scorer.is_current[users, None].float()


class ShortTrend(Trend):
    name = "short_trend"
    start: ClassVar = {"discover": 0.2, "next": 0.2}
    half_lives = 1 / 4


class LongTrend(Trend):
    name = "long_trend"
    start: ClassVar = {"discover": 0.6, "next": 0.6}
    half_lives = 4
