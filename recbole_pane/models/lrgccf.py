"""LR-GCCF (Chen et al. 2020): linear propagation with self-loops, and the layers concatenated."""

from typing import Any

import torch
from torch import Tensor

from recbole_pane.models.base import LikesGraphModel
from recbole_pane.settings.schema import GraphSettings


class LRGCCF(LikesGraphModel):
    settings_class = GraphSettings

    def __init__(self, config: Any, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.n_layers, self.reg_weight = config["n_layers"], config["reg_weight"]
        self.add_tables(config["embedding_size"])
        self.adjacency = self.graph.normalised(self_loops=1)
        self.self_weights = 1 / (self.graph.degrees[:, None] + 1)

    def embed(self) -> Tensor:
        layers = [self.get_ego_embeddings()]
        for _ in range(self.n_layers):
            layers.append(torch.addcmul(self.adjacency @ layers[-1], self.self_weights, layers[-1]))
        return torch.cat(layers, dim=1)

    def loss(self, interaction: Any) -> Tensor:
        nodes = self.embed()
        return self.penalised_bpr(nodes, nodes, interaction, squared=True)
