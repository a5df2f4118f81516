"""RecBole's SGL (Wu et al. 2021), with its views drawn on the device."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.model.general_recommender import sgl
from torch import Tensor

from recbole_pane.models.base import LikesGraphModel, shared_contrast
from recbole_pane.models.lightgcn import LightGCNSettings
from recbole_pane.nn.losses.embedding import embedding_penalty
from recbole_pane.nn.sparse.graph import Adjacency
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.settings.schema import DropRate, Temperature


class SGLSettings(LightGCNSettings):
    type: Literal["ED", "ND", "RW"]
    ssl_tau: Temperature
    ssl_weight: NonNegativeFloat
    drop_ratio: DropRate


class SGL(LikesGraphModel, sgl.SGL):
    """A view is the whole graph with weight 0 on the dropped edges, so its shape never changes."""

    settings_class = SGLSettings
    replayable = True

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        super().__init__(config, dataset)
        n_graphs = self.n_layers if self.type == "RW" else 1
        self.views = [[self.graph.normalised() for _ in range(n_graphs)] for _ in range(2)]

    def create_adjust_matrix(self, is_sub: bool) -> Adjacency:
        return self.graph.normalised(self._kept_edges() if is_sub else None)

    def csr2tensor(self, matrix: Adjacency) -> Adjacency:
        return matrix

    def begin_epoch(self, epoch: int) -> None:
        for view in self.views:
            for adjacency in view:
                adjacency.values.copy_(self.create_adjust_matrix(is_sub=True).values)

    def _kept_edges(self) -> Tensor:
        def keep(n_kept: int, size: int) -> Tensor:
            return (torch.randperm(size, device=self.device) < n_kept).float()

        if self.type != "ND":
            return keep(int(len(self.graph) * (1 - self.drop_ratio)), len(self.graph))
        nodes = (keep(n - int(n * self.drop_ratio), n) for n in (self.n_users, self.n_items))
        return torch.mul(*self.graph.at_ends(*nodes))

    def embed(self) -> Tensor:
        return self.train_graph.propagate(self.get_ego_embeddings(), self.n_layers)

    def _embed_view(self, view: list[Adjacency], table: Tensor) -> Tensor:
        if self.type != "RW":
            return view[0].propagate(table, self.n_layers)
        total = table
        layer = table
        for adjacency in view:
            layer = adjacency @ layer
            total = total + layer
        return total / (self.n_layers + 1)

    def loss(self, interaction: Interaction) -> Tensor:
        table = self.get_ego_embeddings()
        loss = self.bpr_sum(self.train_graph.propagate(table, self.n_layers), interaction)
        squared = self.settings.require_pow
        penalty = embedding_penalty(*self.triples(table, interaction), squared=squared)
        # The authors sum their squared penalty, as they do every term. RecBole divides its norm by
        # the batch's size, which leaves next to nothing of it.
        loss = loss + self.reg_weight * penalty * (len(interaction) if squared else 1)
        first, second = (self.split(self._embed_view(view, table)) for view in self.views)
        for side, field in enumerate((self.USER_ID, self.ITEM_ID)):
            contrast = shared_contrast(first[side], second[side], interaction[field], self.ssl_tau)
            loss = loss + self.ssl_weight * contrast
        return loss
