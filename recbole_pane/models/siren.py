"""SiReN (Seo et al. 2022): the interest half of PANE-GNN's paper recipe."""

from typing import Any, Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from recbole.utils import InputType
from torch import Tensor, nn

from recbole_pane.data.loaders import DISLIKED_FIELD
from recbole_pane.data.rows import Rows
from recbole_pane.data.signs import NEUTRAL
from recbole_pane.models.base import EmbeddingModel
from recbole_pane.nn.losses.sampling import UnratedSampler, popularity
from recbole_pane.nn.pane.feedback import RatedPairs, feedback_bpr
from recbole_pane.nn.pane.interest import InterestEncoder
from recbole_pane.nn.precision import reduces_layers
from recbole_pane.settings.schema import DropRate, GraphSettings


class SiReNSettings(GraphSettings):
    dropout_prob: DropRate
    n_negatives: PositiveInt
    feedback_factor: PositiveFloat
    precision: Literal["auto", "float32"]


def xavier_table(n_nodes: int, size: int) -> Tensor:
    return nn.init.xavier_normal_(torch.empty(n_nodes, size))


def unrated_sampler(rows: Rows, n_users: int, n_items: int) -> UnratedSampler:
    """Draws in proportion to (training count)^0.75, as both papers do."""
    return UnratedSampler(rows.users, rows.items, n_users, popularity(rows.items, n_items, 0.75))


def batch_pairs(model: Any, interaction: Any) -> RatedPairs:
    columns = (interaction[field] for field in (model.USER_ID, model.ITEM_ID, DISLIKED_FIELD))
    users, items, disliked = columns
    return RatedPairs.one_a_row(users, items, disliked, model.n_items)


class SiReN(EmbeddingModel):
    settings_class = SiReNSettings
    input_type = InputType.POINTWISE
    sign_aware = True

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.settings = settings = SiReNSettings.read(config)
        rows = dataset.rows[dataset.rows.signs != NEUTRAL].to(self.device)
        self.likes = self.graph_of(rows.likes).normalised()
        self.unrated = unrated_sampler(rows, self.n_users, self.n_items)
        table, dense_table = (
            xavier_table(self.n_users + self.n_items, settings.embedding_size) for _ in range(2)
        )
        self.interest = InterestEncoder(
            table,
            dense_table,
            settings.n_layers,
            settings.dropout_prob,
            reduces_layers(settings.precision, self.device),
        )

    def embed(self) -> Tensor:
        return self.interest(self.likes)

    def loss(self, interaction: Any) -> Tensor:
        pairs = batch_pairs(self, interaction)
        unrated = pairs.paired_with(self.unrated.draw(pairs.users, self.settings.n_negatives))
        factors = torch.where(pairs.disliked, self.settings.feedback_factor, 1.0)
        loss, norms = feedback_bpr(self.embed(), pairs, unrated, factors, rated_first=True)
        return loss + self.settings.reg_weight * norms
