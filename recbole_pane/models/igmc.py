"""IGMC (Zhang and Chen 2020): a rating from the subgraph around the user and the item."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict
from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.utils import InputType
from torch import Tensor
from torch.nn import functional

from recbole_pane.models.base import PaneModel
from recbole_pane.models.hooks import DataSize, MemoryNeed
from recbole_pane.nn.igmc.ensemble import PAIRS_AT_ONCE, Ensemble, build_network
from recbole_pane.nn.igmc.rating_scale import MOST_RELATIONS, RatingScale
from recbole_pane.nn.igmc.subgraphs import RatingGraph
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.settings.schema import DropRate, Settings, Width

_RECENCY = 9


class IGMCSettings(Settings):
    hops: Annotated[int, Field(ge=1, le=16)]
    max_nodes_per_hop: PositiveInt | None
    hidden_size_list: Annotated[list[Width], Field(min_length=1)]
    n_bases: Width
    edge_dropout: DropRate
    dropout_prob: DropRate
    adjacent_rating_weight: NonNegativeFloat
    averaged_checkpoints: PositiveInt
    checkpoint_step: PositiveInt
    train_batch_size: PositiveInt


class IGMC(PaneModel):
    settings_class = IGMCSettings
    input_type = InputType.POINTWISE
    predicts_ratings = True
    takes_whole_batch = False

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        super().__init__(config, dataset)
        self.RATING = dataset.rating_field
        ratings = dataset.rows.ratings
        self.scale = RatingScale.of(ratings)
        self.graph = RatingGraph(
            self.graph_of(dataset.rows), self.scale.relations(ratings.to(self.device))
        )
        self.network = build_network(self.settings.model_dump(), self.scale)
        self.smoothed = deepcopy(self.network).requires_grad_(False)
        self.steps = torch.nn.Buffer(torch.zeros(()))
        self.earlier_weights: list[Mapping[str, Tensor]] = []

    @classmethod
    def memory_needed(
        cls, settings: IGMCSettings, size: DataSize, device: torch.device
    ) -> MemoryNeed:
        reach = (settings.max_nodes_per_hop or size.users + size.items) * settings.hops
        users = min(reach, size.users)
        items = min(reach, size.items)
        widths = settings.hidden_size_list
        per_node = 12 * (MOST_RELATIONS // 4 * max(widths) + sum(widths))
        per_pair = per_node * (users + items) + 100 * users * size.ratings // size.users
        # Evaluation keeps nothing for gradients, so a pair costs it a third as much.
        pairs = max(settings.train_batch_size, PAIRS_AT_ONCE[device.type] // 3)
        advice = "Lower --max_nodes_per_hop or --train_batch_size."
        return MemoryNeed(per_pair * pairs + 80 * size.ratings, advice)

    def begin_epoch(self, epoch: int) -> None:
        if epoch and epoch % self.settings.checkpoint_step == 0:
            self.earlier_weights = self._checkpoints()

    def _checkpoints(self) -> list[Mapping[str, Tensor]]:
        current = {name: value.clone() for name, value in self.smoothed.state_dict().items()}
        return [*self.earlier_weights, current][-self.settings.averaged_checkpoints :]

    def other_parameter(self) -> dict[str, Any]:
        return {"checkpoints": self._checkpoints(), "scale": asdict(self.scale)}

    def load_other_parameter(self, saved: Mapping[str, Any]) -> None:
        self.earlier_weights = saved["checkpoints"][:-1]

    @torch.no_grad()
    def _smooth(self) -> None:
        """A running mean of the weights, over about the last tenth of the steps so far."""
        share = _RECENCY / (_RECENCY + self.steps)
        for mean, weight in zip(self.smoothed.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weight, share)
        self.steps.add_(1)

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        self._smooth()
        settings = self.settings
        pairs = interaction[self.USER_ID], interaction[self.ITEM_ID]
        subgraphs = self.graph.enclosing(
            *pairs, settings.hops, settings.max_nodes_per_hop, at_random=True
        )
        if settings.edge_dropout:
            subgraphs = subgraphs.thinned(settings.edge_dropout)
        error = functional.mse_loss(
            self.network(subgraphs), self.scale.standardised(interaction[self.RATING])
        )
        return error + settings.adjacent_rating_weight * self.network.adjacent_rating_penalty()

    def predict(self, interaction: Interaction) -> Tensor:
        settings = self.settings
        ensemble = Ensemble(
            self.network, self._checkpoints(), self.scale, settings.hops, settings.max_nodes_per_hop
        )
        return ensemble.predict(self.graph, interaction[self.USER_ID], interaction[self.ITEM_ID])
