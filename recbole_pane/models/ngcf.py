"""RecBole's NGCF (Wang et al. 2019) on our propagation."""

import torch
from pydantic import NonNegativeFloat
from recbole.data.interaction import Interaction
from recbole.model.general_recommender import ngcf
from torch import Tensor
from torch.nn import functional

from recbole_pane.models.base import LikesGraphModel
from recbole_pane.nn.layers import dropout, unit
from recbole_pane.nn.sparse.graph import Adjacency
from recbole_pane.settings.schema import DropRate, EmbeddingSettings, Width


class NGCFSettings(EmbeddingSettings):
    hidden_size_list: list[Width]
    node_dropout: DropRate
    message_dropout: DropRate
    reg_weight: NonNegativeFloat


class NGCF(LikesGraphModel, ngcf.NGCF):
    settings_class = NGCFSettings
    replayable = True

    def get_eye_mat(self) -> Tensor:
        """RecBole builds an identity matrix that its layers never read."""
        return torch.empty(0)

    def _adjacency(self) -> Adjacency:
        if not (self.training and self.node_dropout):
            return self.norm_adj_matrix
        weights = self.norm_adj_matrix.values[: len(self.graph)]
        return self.graph.directed(*(dropout(weights, self.node_dropout, True) for _ in range(2)))

    def embed(self) -> Tensor:
        adjacency = self._adjacency()
        layers = [self.get_ego_embeddings()]
        for gnn in self.GNNlayers:
            own = layers[-1]
            around = adjacency @ own
            mixed = gnn.linear(own + around) + gnn.interActTransform(own * around)
            active = functional.leaky_relu(mixed, 0.2)
            layers.append(unit(dropout(active, self.message_dropout, self.training)))
        return torch.cat(layers, dim=1)

    def loss(self, interaction: Interaction) -> Tensor:
        nodes = self.embed()
        return self._penalised_bpr(nodes, nodes, interaction)
