"""The lists that any model has to beat."""

from recbole_pane.data.dataset import Dataset
from recbole_pane.ranking.item_tables import ItemTables, TermSettings, like_counts
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import PopularityScorer


def popularity(data: Dataset) -> Ranker:
    """By each item's number of likes."""
    return Ranker(PopularityScorer(data, like_counts(data)), Rule())


def recent_popularity(
    data: Dataset, half_life: float = TermSettings.trend_half_life
) -> Ranker | None:
    """None where the rows have no times."""
    if data.rows.times is None:
        return None
    counts = ItemTables(data, TermSettings()).recent_counts(half_life)
    return Ranker(PopularityScorer(data, counts), Rule())
