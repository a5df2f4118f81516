"""EASE (Steck 2019) with dislikes among its inputs."""

from typing import ClassVar

import torch
from pydantic import PositiveFloat
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.utils import InputType, ModelType
from torch import Tensor

from recbole_pane.models.base import ScoringModel
from recbole_pane.models.hooks import DataSize, MemoryNeed
from recbole_pane.nn.ease import ease_weights
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.ranking.item_scorers import DenseItemScorer, input_values
from recbole_pane.ranking.scorer import Scorer
from recbole_pane.settings.schema import Settings


class EASESettings(Settings):
    reg_weight: PositiveFloat


class SignedEASESettings(EASESettings):
    dislike_weight: float


class SignedEASE(ScoringModel):
    """With likes P and dislikes N, regresses P on X = P + dislike_weight·N."""

    settings_class: ClassVar[type[Settings]] = SignedEASESettings
    type = ModelType.TRADITIONAL
    input_type = InputType.POINTWISE
    sign_aware = True
    runs_stock_constructor = False

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        super().__init__(config, dataset)
        rows = dataset.training_rows.to(self.device)
        self.dislike_weight = self.settings.dislike_weight if self.sign_aware else 0.0
        inputs = input_values(rows.signs, self.dislike_weight)
        targets = input_values(rows.signs, 0.0)
        graph = self.graph_of(rows)
        self.item_similarity = ease_weights(graph, inputs, targets, self.settings.reg_weight)
        # RecBole's trainer builds an optimiser for every model.
        self.dummy_param = torch.nn.Parameter(torch.zeros(1))

    @classmethod
    def memory_needed(cls, settings: Settings, size: DataSize, device: torch.device) -> MemoryNeed:
        return MemoryNeed(16 * size.items**2, "Drop rare items with item_inter_num_interval.")

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        return self.dummy_param.sum() * 0

    def build_scorer(self) -> Scorer:
        return DenseItemScorer(self.data, self.item_similarity, self.dislike_weight)
