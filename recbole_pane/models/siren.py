"""SiReN (Seo et al. 2022): the interest half of PANE-GNN's paper recipe."""

from typing import Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.utils import InputType
from torch import Tensor, nn

from recbole_pane.data.interactions import Interactions
from recbole_pane.models.base import EmbeddingModel
from recbole_pane.nn.losses.sampling import UnratedSampler, popularity
from recbole_pane.nn.pane.feedback import RatedPairs, feedback_bpr
from recbole_pane.nn.pane.interest import InterestEncoder
from recbole_pane.nn.precision import reduces_layers
from recbole_pane.nn.shard import Shard
from recbole_pane.protocol.dataset import DISLIKED_FIELD, SignedDataset
from recbole_pane.settings.schema import DropRate, GraphSettings


class SiReNSettings(GraphSettings):
    dropout_prob: DropRate
    n_negatives: PositiveInt
    feedback_factor: PositiveFloat
    precision: Literal["auto", "float32"]


def xavier_table(n_nodes: int, size: int) -> Tensor:
    return nn.init.xavier_normal_(torch.empty(n_nodes, size))


def unrated_sampler(rows: Interactions, n_users: int, n_items: int) -> UnratedSampler:
    """Draws in proportion to (training count)^0.75, as both papers do."""
    return UnratedSampler(rows.users, rows.items, n_users, popularity(rows.items, n_items, 0.75))


class SiReN(EmbeddingModel):
    settings_class = SiReNSettings
    input_type = InputType.POINTWISE
    sign_aware = True
    replayable = True

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        super().__init__(config, dataset)
        settings = self.settings
        rows = dataset.training_rows.to(self.device)
        self.likes = self.graph_of(rows.likes).normalised()
        self.unrated = unrated_sampler(rows, self.n_users, self.n_items)
        table = xavier_table(self.n_users + self.n_items, settings.embedding_size)
        dense_table = xavier_table(*table.shape)
        self.is_reduced = reduces_layers(settings.precision, self.device)
        self.interest = InterestEncoder(
            table, dense_table, settings.n_layers, settings.dropout_prob, self.is_reduced
        )

    def embed(self) -> Tensor:
        return self.interest(self.likes)

    def loss(self, interaction: Interaction) -> Tensor:
        shard = Shard.current()
        own = shard.of(len(interaction))
        drawn = self.unrated.draw(interaction[self.USER_ID], self.settings.n_negatives)
        columns = (
            interaction[field][own] for field in (self.USER_ID, self.ITEM_ID, DISLIKED_FIELD)
        )
        users, items, disliked = columns
        pairs = RatedPairs.one_a_row(users, items, disliked, self.n_items)
        factors = torch.where(disliked, self.settings.feedback_factor, 1.0)
        unrated = pairs.paired_with(drawn[own])
        nodes, pairs = pairs.narrowed(self.n_users)
        interest = self.interest(self.likes.reduced if self.is_reduced else self.likes, nodes)
        loss, norms = feedback_bpr(interest, pairs, unrated, factors, rated_first=True)
        return shard.count * (loss + self.settings.reg_weight * norms)
