"""A trained IGMC: all that it takes to predict a rating from any graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from recbole_pane.nn.rating_scale import RatingScale
from recbole_pane.nn.rgcn import IGMCNetwork
from recbole_pane.nn.subgraphs import RatingGraph, Subgraphs

_PAIRS_AT_ONCE = {"cpu": 128, "cuda": 1024}


def build_network(settings: Mapping[str, Any], scale: RatingScale) -> IGMCNetwork:
    names = ("hops", "hidden_size_list", "n_bases", "edge_dropout")
    return IGMCNetwork(len(scale.levels), *(settings[name] for name in names))


@dataclass(frozen=True)
class Ensemble:
    network: IGMCNetwork
    checkpoints: Sequence[Mapping[str, Tensor]]
    scale: RatingScale
    hops: int
    max_nodes: int | None

    def subgraphs(self, graph: RatingGraph, users: Tensor, items: Tensor) -> Subgraphs:
        return graph.enclosing(users, items, self.hops, self.max_nodes, at_random=False)

    @torch.no_grad()
    def predict(self, graph: RatingGraph, users: Tensor, items: Tensor) -> Tensor:
        self.network.eval()
        step = _PAIRS_AT_ONCE[users.device.type]
        outputs = [torch.empty(0, device=users.device)]
        for start in range(0, len(users), step):
            subgraphs = self.subgraphs(
                graph, users[start : start + step], items[start : start + step]
            )
            outputs.append(self.network.averaged(subgraphs, self.checkpoints))
        return self.scale.ratings(torch.cat(outputs))
