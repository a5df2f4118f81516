"""PANE-GNN (Liu et al. 2023): interest from the likes, disinterest from the dislikes."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import torch
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.model.general_recommender.lightgcn import LightGCN
from recbole.utils import InputType
from torch import Tensor, nn

from recbole_pane.data.signs import DISLIKE, NEUTRAL
from recbole_pane.models.base import CachingModel, DataSize
from recbole_pane.models.panegnn_objective import Objective
from recbole_pane.models.panegnn_settings import PANEGNNSettings
from recbole_pane.models.siren import batch_pairs, xavier_table
from recbole_pane.nn.layers import unit
from recbole_pane.nn.pane.disinterest import DisinterestEncoder, distorted, starting_bias
from recbole_pane.nn.pane.feedback import RatedPairs
from recbole_pane.nn.pane.interest import InterestEncoder
from recbole_pane.nn.sparse.graph import Adjacency
from recbole_pane.nn.sparse.spectral import spectral_table
from recbole_pane.ranking.rule import Filter, Scores, Vectors, with_bias

_INITIAL_SCALE = 0.1


class PANEGNN(CachingModel, LightGCN):
    settings_class = PANEGNNSettings
    input_type = InputType.POINTWISE
    sign_aware = True
    trains_on_whole_passes = True

    def __init__(self, config: Any, dataset: Any) -> None:
        # LightGCN's constructor would build one graph and tables that this model has no use for.
        GeneralRecommender.__init__(self, config, dataset)
        self.settings = settings = PANEGNNSettings.read(config)
        rows = dataset.rows.to(self.device)
        rows = rows[rows.signs != NEUTRAL] if settings.has_disinterest else rows.likes
        rated = RatedPairs(self.graph_of(rows), rows.signs == DISLIKE)
        self.objective = Objective(settings, rows, rated, whole=config["train_batch_size"] is None)
        self.filter = self._starting_filter()
        if settings.has_interest:
            self._add_interest(rated)
        if settings.has_disinterest:
            self._add_disinterest(rated, config["seed"])

    def _add_interest(self, rated: RatedPairs) -> None:
        settings, n_nodes = self.settings, self.n_users + self.n_items
        size = settings.embedding_size
        self.norm_adj_matrix = rated.graph.subgraph(~rated.disliked).normalised()
        if settings.initialisation == "spectral":
            table = spectral_table(self.norm_adj_matrix, self.n_users, size, _INITIAL_SCALE)
        else:
            table = xavier_table(n_nodes, size)
        dense_table = xavier_table(n_nodes, size) if settings.dense_table else None
        self.interest = InterestEncoder(
            table, dense_table, settings.n_layers, settings.dropout_prob, self.objective.is_reduced
        )
        if settings.initialisation == "spectral":
            self.interest.quieten_dense_branch()

    def _add_disinterest(self, rated: RatedPairs, seed: int) -> None:
        settings, shape = (
            self.settings,
            (self.n_users + self.n_items, self.settings.disinterest_size),
        )
        dislikes = rated.graph.subgraph(rated.disliked)
        self.dislikes = dislikes.normalised()
        if settings.has_contrast:
            self.distorted = distorted(dislikes, settings.distortion, seed).normalised()
        if settings.initialisation == "spectral":
            table = torch.randn(shape, device=self.device) * _INITIAL_SCALE
        else:
            table = xavier_table(*shape)
        bias = starting_bias(rated.graph, rated.disliked) if settings.is_calibrated else None
        self.disinterest = DisinterestEncoder(table, bias, settings.disinterest_layers)

    def _starting_filter(self) -> Filter:
        settings = self.settings
        if settings.variant != "full":
            # Variant A has no interest score, and ranks by the lack of disinterest alone.
            return Filter(float(settings.variant == "A"), None, settings.is_calibrated)
        gamma = float(settings.is_calibrated) if settings.gamma == "auto" else settings.gamma
        return Filter(
            gamma, None if settings.delta == "auto" else settings.delta, settings.is_calibrated
        )

    @property
    def open_choices(self) -> list[str]:
        """The filter's settings that are left for validation to choose."""
        names = ["gamma", "delta"] if self.settings.variant == "full" else []
        return [name for name in names if getattr(self.settings, name) == "auto"]

    @property
    def has_tunable_filter(self) -> bool:
        return self.settings.variant == "full" and self.settings.is_calibrated

    def describe(self) -> str:
        settings = self.settings
        interest = ("sampled " if self.objective.sampled else "") + settings.interest_loss
        return (
            f"Recipe: {settings.recipe}, variant {settings.variant} "
            f"(interest loss: {interest}; disinterest loss: {settings.disinterest_loss})."
        )

    @classmethod
    def memory_needed(cls, config: Any, size: DataSize) -> tuple[int, str]:
        per_node = 4 * (24 * config["embedding_size"] + 12 * config["disinterest_size"])
        per_rating = 130
        if config["train_batch_size"] is None and "bpr" in (
            config["interest_loss"],
            config["disinterest_loss"],
        ):
            per_rating += 80 * config["n_negatives"]
        needed = per_node * (size.users + size.items) + per_rating * size.ratings
        return needed, "Lower embedding_size or disinterest_size."

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        named = dict(self.named_parameters())
        tables = [name for name in named if name.endswith(("table", "disinterest.bias"))]
        dense = [parameter for name, parameter in named.items() if name not in tables]
        return [([named[name] for name in tables], 1.0), (dense, self.settings.dense_rate)]

    def _in_precision(self, graph: Adjacency) -> Adjacency:
        return graph.reduced if self.training and self.objective.is_reduced else graph

    def embed_interest(self) -> Tensor:
        nodes = self.interest(self._in_precision(self.norm_adj_matrix))
        if self.settings.interest_loss == "bpr":
            return nodes
        return unit(nodes) * self.settings.temperature**-0.5

    def forward(self) -> tuple[Tensor, ...]:
        return self.embed_interest().split([self.n_users, self.n_items])

    def calculate_loss(self, interaction: Any) -> Tensor:
        self._final = None
        objective, losses = self.objective, []
        pairs = (
            batch_pairs(self, interaction) if self.ITEM_ID in interaction else objective.whole_pass
        )
        unrated = objective.draw_unrated(pairs)
        if self.settings.has_disinterest:
            nodes = self.disinterest(self._in_precision(self.dislikes))
            losses.append(objective.disinterest(nodes, self.disinterest, pairs, unrated))
            if self.settings.has_contrast:
                other = self.disinterest(self._in_precision(self.distorted))
                losses.append(objective.contrast(nodes, other, pairs))
        if self.settings.has_interest:
            losses.append(objective.interest(self.embed_interest(), pairs, unrated))
        return sum(losses[1:], losses[0])

    def compute_final(self) -> list[Vectors]:
        sizes = [self.n_users, self.n_items]
        interest = nodes = torch.zeros(sum(sizes), 1, device=self.device)
        bias = nodes[:, 0]
        if self.settings.has_interest:
            interest = self.embed_interest()
        if self.settings.has_disinterest:
            nodes = self.disinterest(self.dislikes)
            bias = bias if self.disinterest.bias is None else self.disinterest.bias
        sides = zip(
            interest.split(sizes), nodes.split(sizes), bias.split(sizes), (True, False), strict=True
        )
        return [Vectors(z, with_bias(v, b, of_users=of_users)) for z, v, b, of_users in sides]

    def other_parameter(self) -> dict[str, Any]:
        users, items = ([side.interest, side.disinterest] for side in self.final)
        return {
            "users": users,
            "items": items,
            "filter": asdict(self.filter),
        }

    def load_other_parameter(self, saved: Mapping[str, Any]) -> None:
        self._final = [Vectors(*saved["users"]), Vectors(*saved["items"])]
        self.filter = replace(
            self.filter, **{name: saved["filter"][name] for name in self.open_choices}
        )

    def scores(self, users: Tensor, items: Tensor | None = None) -> Scores:
        return Scores(self.final[0][users], self.final[1], items)

    def predict(self, interaction: Any) -> Tensor:
        scores = self.scores(interaction[self.USER_ID], interaction[self.ITEM_ID])
        return scores.ranking(self.filter).view(-1)

    def full_sort_predict(self, interaction: Any) -> Tensor:
        return self.scores(interaction[self.USER_ID]).ranking(self.filter).view(-1)

    def predict_disinterest(self, interaction: Any) -> Tensor:
        if not self.settings.has_disinterest:
            return -self.predict(interaction)
        return self.scores(interaction[self.USER_ID], interaction[self.ITEM_ID]).disinterest.view(
            -1
        )
