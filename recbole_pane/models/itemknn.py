"""RecBole's ItemKNN, scored a block of users at a time."""

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from recbole.config import Config
from recbole.model.general_recommender import itemknn

from recbole_pane.models.base import ScoringModel
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.ranking.item_scorers import SparseItemScorer
from recbole_pane.ranking.scorer import Scorer
from recbole_pane.settings.schema import Settings


class ItemKNNSettings(Settings):
    k: PositiveInt
    shrink: NonNegativeFloat


class ItemKNN(ScoringModel, itemknn.ItemKNN):
    settings_class = ItemKNNSettings
    # It would also hold every user's scores.
    runs_stock_constructor = False

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        super().__init__(config, dataset)
        likes = dataset.inter_matrix(form="csr").astype(np.float32)
        similarity = itemknn.ComputeSimilarity(likes, self.settings.k, self.settings.shrink)
        _, self.w = similarity.compute_similarity("item")
        self.fake_loss = torch.nn.Parameter(torch.zeros(1))

    def build_scorer(self) -> Scorer:
        return SparseItemScorer(self.data, self.w)
