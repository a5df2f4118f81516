"""EASE (Steck 2019) with dislikes among its inputs."""

from typing import Any, ClassVar

import torch
from pydantic import PositiveFloat
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType, ModelType
from torch import Tensor

from recbole_pane.data.signs import LIKE, NEUTRAL
from recbole_pane.models.base import DataSize, PaneModel
from recbole_pane.nn.baselines.ease import ease_weights
from recbole_pane.nn.blocks import users_at_once
from recbole_pane.settings.schema import Settings


class EASESettings(Settings):
    reg_weight: PositiveFloat


class SignedEASESettings(EASESettings):
    dislike_weight: float


class SignedEASE(PaneModel):
    """With likes P and dislikes N, regresses P on X = P + dislike_weight·N."""

    settings_class: ClassVar[Any] = SignedEASESettings
    type = ModelType.TRADITIONAL
    input_type = InputType.POINTWISE
    sign_aware = True

    def __init__(self, config: Any, dataset: Any) -> None:
        GeneralRecommender.__init__(self, config, dataset)
        rows = (
            dataset.rows[dataset.rows.signs != NEUTRAL] if self.sign_aware else dataset.rows.likes
        )
        liked = (rows.signs == LIKE).to(self.device)
        self.graph = self.graph_of(rows)
        self.inputs = torch.where(liked, 1.0, config["dislike_weight"] if self.sign_aware else 0.0)
        self.item_similarity = ease_weights(
            self.graph, self.inputs, liked.float(), config["reg_weight"]
        )
        # RecBole's trainer builds an optimiser for every model.
        self.dummy_param = torch.nn.Parameter(torch.zeros(1))

    @classmethod
    def memory_needed(cls, config: Any, size: DataSize) -> tuple[int, str]:
        return 16 * size.items**2, "Drop rare items with item_inter_num_interval."

    def other_parameter(self) -> dict[str, Any]:
        return {"item_similarity": self.item_similarity}

    def calculate_loss(self, interaction: Any) -> Tensor:
        return self.dummy_param.sum() * 0

    def _scores(self, users: Tensor) -> Tensor:
        rows, entries = self.graph.user_rows.select(users)
        return rows.multiply(self.inputs[entries], self.item_similarity)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        return self._scores(interaction[self.USER_ID]).view(-1)

    def predict(self, interaction: Any) -> Tensor:
        users, rows = interaction[self.USER_ID].unique(return_inverse=True)
        items, step = interaction[self.ITEM_ID], users_at_once(self.n_items, users.device)
        scores = self.inputs.new_empty(len(rows))
        for start in range(0, len(users), step):
            here = (rows >= start) & (rows < start + step)
            scores[here] = self._scores(users[start : start + step])[
                rows[here] - start, items[here]
            ]
        return scores
