"""RecBole's Pop, counting every training like."""

from recbole.data.interaction import Interaction
from recbole.model.general_recommender import pop
from torch import Tensor

from recbole_pane.models.base import ScoringModel
from recbole_pane.ranking.item_tables import like_counts
from recbole_pane.ranking.scorer import PopularityScorer, Scorer


class Pop(ScoringModel, pop.Pop):
    def calculate_loss(self, interaction: Interaction) -> Tensor:
        return self.fake_loss.sum() * 0

    def build_scorer(self) -> Scorer:
        counts = like_counts(self.data)
        return PopularityScorer(self.data, counts / counts.max())
