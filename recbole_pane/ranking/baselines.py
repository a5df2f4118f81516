"""The lists that any model has to beat."""

from recbole_pane.ranking.priors import ages, like_counts, recent_counts
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import Known, PopularityScorer
from recbole_pane.ranking.stage import Ranker


def popularity(known: Known) -> Ranker:
    """By each item's number of likes."""
    return Ranker(PopularityScorer(known, like_counts(known.rows, known.n_items)), Rule())


def recent_popularity(known: Known, half_life: float = Rule.trend_half_life) -> Ranker | None:
    """None where the rows have no times."""
    if known.rows.times is None:
        return None
    counts = recent_counts(known.rows, ages(known.rows.times), known.n_items, half_life)
    return Ranker(PopularityScorer(known, counts), Rule())
