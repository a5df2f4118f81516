"""A trained IGMC: all that it takes to predict a rating from any graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from recbole_pane.nn.igmc.calibration import Biases, Blend
from recbole_pane.nn.igmc.rating_scale import RatingScale
from recbole_pane.nn.igmc.rgcn import IGMCNetwork
from recbole_pane.nn.igmc.subgraphs import RatingGraph, Subgraphs

PAIRS_AT_ONCE = {"cpu": 128, "cuda": 1024}
_CALIBRATION_RATINGS = 2048


def build_network(settings: Mapping[str, Any], scale: RatingScale) -> IGMCNetwork:
    """An untrained network for IGMC's `settings`, with a relation for each level of `scale`."""
    hops, sizes, n_bases = (settings[name] for name in ("hops", "hidden_size_list", "n_bases"))
    return IGMCNetwork(len(scale.levels), hops, sizes, n_bases, settings["dropout_prob"])


@dataclass(frozen=True)
class Ensemble:
    """A network, and the sets of weights whose predictions are averaged."""

    network: IGMCNetwork
    checkpoints: Sequence[Mapping[str, Tensor]]
    scale: RatingScale
    hops: int
    max_nodes: int | None

    def subgraphs(self, graph: RatingGraph, users: Tensor, items: Tensor) -> Subgraphs:
        """What the network sees of `graph` for each pair of `users` and `items`."""
        return graph.enclosing(users, items, self.hops, self.max_nodes, at_random=False)

    def predict(self, graph: RatingGraph, users: Tensor, items: Tensor) -> Tensor:
        """The rating of each pair of `users` and `items`, given the ratings in `graph`."""
        return self.scale.ratings(self._outputs(graph, users, items))

    def predict_calibrated(
        self, graph: RatingGraph, ratings: Tensor, users: Tensor, items: Tensor
    ) -> Tensor:
        """Like `predict`, but blended with the biases as best predicts the graph's own `ratings`.

        A subgraph leaves its pair's rating out, so those are honest predictions.
        """
        edges = graph.some_edges(_CALIBRATION_RATINGS)
        whole = graph.graph
        biases = Biases.fit(whole, ratings)
        blend = Blend.fit(
            self._outputs(graph, whole.users[edges].long(), whole.items[edges].long()),
            ratings[edges] - biases.left_out_errors[edges],
            ratings[edges],
        )
        by_biases = biases.predict(users, items)
        correction = blend.correction(self._outputs(graph, users, items), by_biases)
        # The history says little of how the network does on a user or an item with no rating.
        is_rated = (whole.degrees[users] > 0) & (whole.degrees[whole.n_users + items] > 0)
        return self.scale.clamped(by_biases + is_rated * correction).float()

    @torch.no_grad()
    def _outputs(self, graph: RatingGraph, users: Tensor, items: Tensor) -> Tensor:
        self.network.eval()
        step = PAIRS_AT_ONCE[users.device.type]
        outputs = [torch.empty(0, device=users.device)]
        for start in range(0, len(users), step):
            pairs = slice(start, start + step)
            subgraphs = self.subgraphs(graph, users[pairs], items[pairs])
            outputs.append(self.network.averaged(subgraphs, self.checkpoints))
        return torch.cat(outputs)
