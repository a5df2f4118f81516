"""LR-GCCF (Chen et al. 2020): linear propagation with self-loops, and the layers concatenated."""

import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_pane.models.base import LikesGraphModel
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.settings.schema import GraphSettings


class LRGCCF(LikesGraphModel):
    settings_class = GraphSettings
    replayable = True

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        super().__init__(config, dataset)
        self.add_tables(self.settings.embedding_size)
        self.adjacency = self.graph.normalised(self_loops=1)
        self.self_weights = 1 / (self.graph.degrees[:, None] + 1)

    def embed(self) -> Tensor:
        layers = [self.get_ego_embeddings()]
        for _ in range(self.settings.n_layers):
            layers.append(torch.addcmul(self.adjacency @ layers[-1], self.self_weights, layers[-1]))
        return torch.cat(layers, dim=1)

    def loss(self, interaction: Interaction) -> Tensor:
        nodes = self.embed()
        return self._penalised_bpr(nodes, nodes, interaction, squared=True)
