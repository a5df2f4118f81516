"""A trained IGMC: all that it takes to predict a rating from any graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from recbole_pane.nn.igmc.rating_scale import RatingScale
from recbole_pane.nn.igmc.rgcn import IGMCNetwork
from recbole_pane.nn.igmc.subgraphs import RatingGraph, Subgraphs

_PAIRS_AT_ONCE = {"cpu": 128, "cuda": 1024}
# The output's own scale counts for as many ratings as this, so a short history changes it little.
_CALIBRATION_RATINGS, _PRIOR_RATINGS = 2048, 100


def build_network(settings: Mapping[str, Any], scale: RatingScale) -> IGMCNetwork:
    hops, sizes, n_bases = (settings[name] for name in ("hops", "hidden_size_list", "n_bases"))
    return IGMCNetwork(len(scale.levels), hops, sizes, n_bases, settings["dropout_prob"])


@dataclass(frozen=True)
class Ensemble:
    network: IGMCNetwork
    checkpoints: Sequence[Mapping[str, Tensor]]
    scale: RatingScale
    hops: int
    max_nodes: int | None

    def subgraphs(self, graph: RatingGraph, users: Tensor, items: Tensor) -> Subgraphs:
        return graph.enclosing(users, items, self.hops, self.max_nodes, at_random=False)

    def predict(self, graph: RatingGraph, users: Tensor, items: Tensor) -> Tensor:
        return self.scale.ratings(self._outputs(graph, users, items))

    def calibrated(self, graph: RatingGraph, ratings: Tensor) -> "Ensemble":
        """With the output rescaled by the line that best predicts the graph's own `ratings`.

        A subgraph leaves its pair's rating out, so these are honest predictions.
        """
        edges, scale = graph.some_edges(_CALIBRATION_RATINGS), self.scale
        outputs = self._outputs(
            graph, graph.graph.users[edges].long(), graph.graph.items[edges].long()
        )
        inputs = torch.stack([outputs, torch.ones_like(outputs)])
        errors = scale.standardised(ratings[edges]) - outputs
        moments = inputs @ inputs.T
        prior = (moments.diagonal() / len(edges)).clamp(min=0.01).diag() * _PRIOR_RATINGS
        slope, shift = (
            torch.linalg.solve(moments + prior, inputs @ errors) * scale.spread
        ).tolist()
        return replace(
            self, scale=replace(scale, mean=scale.mean + shift, spread=scale.spread + slope)
        )

    @torch.no_grad()
    def _outputs(self, graph: RatingGraph, users: Tensor, items: Tensor) -> Tensor:
        self.network.eval()
        step = _PAIRS_AT_ONCE[users.device.type]
        outputs = [torch.empty(0, device=users.device)]
        for start in range(0, len(users), step):
            subgraphs = self.subgraphs(
                graph, users[start : start + step], items[start : start + step]
            )
            outputs.append(self.network.averaged(subgraphs, self.checkpoints))
        return torch.cat(outputs)
