"""PANE-GNN's training objective, for both recipes and any mix of their losses."""

from typing import Any

import torch
from torch import Tensor

from recbole_pane.data.rows import Rows
from recbole_pane.data.shard import Shard
from recbole_pane.models.base import DataSize
from recbole_pane.models.panegnn_settings import PANEGNNSettings
from recbole_pane.models.siren import unrated_sampler
from recbole_pane.nn.losses.sampled_softmax import SampledPartition
from recbole_pane.nn.losses.sampling import popularity
from recbole_pane.nn.pane.disinterest import contrast_views
from recbole_pane.nn.pane.feedback import (
    RatedPairs,
    SoftmaxWeights,
    feedback_bpr,
    logistic_loss,
    softmax_loss,
)
from recbole_pane.nn.precision import product_dtype, reduces_layers
from recbole_pane.nn.sparse.graph import Graph

# The exact softmax takes most of a pass once it has this many scores for each rating's worth
# of other work. A GPU gets through a few billion scores before that matters.
_SCORES_PER_WORK = 100
_FEW_SCORES = {"cpu": 0, "cuda": 2 * 10**9}


def samples_softmax(settings: PANEGNNSettings, size: DataSize, device: torch.device) -> bool:
    if settings.softmax != "auto":
        return settings.softmax == "sampled"
    return size.users * size.items > max(
        _SCORES_PER_WORK * size.pass_work, _FEW_SCORES[device.type]
    )


class Objective:
    """Losses are scaled so that their mean over the shards of a run is the whole loss."""

    def __init__(
        self, settings: PANEGNNSettings, rows: Rows, rated: RatedPairs, whole: bool
    ) -> None:
        self.settings, graph, shard = settings, rated.graph, Shard.current()
        self.n_users, self.n_items, self.n_ratings = graph.n_users, graph.n_items, len(graph)
        self.dtype = product_dtype(settings.precision, graph.users.device)
        self.is_reduced = reduces_layers(settings.precision, graph.users.device)
        if "bpr" in (settings.interest_loss, settings.disinterest_loss):
            self.unrated = unrated_sampler(rows, graph.n_users, graph.n_items)

        weights = self._sign_weights(rated)
        self.activity = graph.user_sums(weights).clamp(min=1)
        self.user_weights = self.activity**-settings.activity_power
        self.user_weights /= (weights * self.user_weights[graph.users]).mean()
        self.whole_pass = rated if shard.count == 1 else rated.of_users(shard.of(graph.n_users))
        self.pass_size = len(graph) / shard.count
        self.pass_weights = self._softmax_weights(self.whole_pass, self.pass_size)
        self.sampled = None
        size = DataSize(graph.n_users, graph.n_items, len(graph))
        if (
            whole
            and settings.interest_loss == "softmax"
            and samples_softmax(settings, size, graph.users.device)
        ):
            guide = popularity(graph.items, graph.n_items, 0.75)
            self.sampled = SampledPartition(
                self.whole_pass.graph.n_users, guide, settings.softmax_samples
            )

    def _sign_weights(self, pairs: RatedPairs) -> Tensor:
        return torch.where(pairs.disliked, self.settings.dislike_weight, 1.0)

    def _softmax_weights(self, pairs: RatedPairs, size: float) -> SoftmaxWeights:
        weights = self._sign_weights(pairs) * self.user_weights[pairs.users] / size
        activity = self.activity if pairs.row_users is None else self.activity[pairs.row_users]
        expected = self.settings.saturation * activity if self.settings.saturation else None
        of_ratings = weights.bfloat16() if self.is_reduced else weights
        by_item = of_ratings.index_select(0, pairs.graph.by_item)
        of_rows = pairs.graph.user_sums(of_ratings.to(weights.dtype))
        return SoftmaxWeights(of_ratings, by_item, of_rows, expected)

    def size(self, pairs: RatedPairs) -> float:
        return self.pass_size if pairs is self.whole_pass else max(1, len(pairs.graph))

    def draw_unrated(self, pairs: RatedPairs) -> Graph | None:
        if not hasattr(self, "unrated"):
            return None
        return pairs.paired_with(self.unrated.draw(pairs.users, self.settings.n_negatives))

    def interest(self, nodes: Tensor, pairs: RatedPairs, unrated: Any) -> Tensor:
        settings = self.settings
        if settings.interest_loss == "bpr":
            factors = torch.where(pairs.disliked, settings.feedback_factor, 1.0)
            loss, norms = feedback_bpr(nodes, pairs, unrated, factors, rated_first=True)
            return loss + settings.reg_weight * norms
        weights = (
            self.pass_weights
            if pairs is self.whole_pass
            else self._softmax_weights(pairs, self.size(pairs))
        )
        return softmax_loss(nodes, pairs, weights, self.dtype, self.sampled)

    def disinterest(self, nodes: Tensor, encoder: Any, pairs: RatedPairs, unrated: Any) -> Tensor:
        settings = self.settings
        if settings.disinterest_loss == "bpr":
            factors = torch.where(pairs.disliked, 1.0, settings.feedback_factor)
            loss, norms = feedback_bpr(nodes, pairs, unrated, factors, rated_first=False)
            return loss / self.size(pairs) + settings.reg_weight * norms
        table, bias = encoder.table.flatten(), encoder.bias
        penalty = (table @ table + 2 * bias @ bias) * (settings.disinterest_reg / self.n_ratings)
        return logistic_loss(nodes, bias, pairs) / self.size(pairs) + penalty

    def contrast(self, view: Tensor, other: Tensor, pairs: RatedPairs) -> Tensor:
        settings, users, items = self.settings, pairs.row_users, pairs.graph.items
        if pairs is self.whole_pass or users is None:
            # All nodes against all would cost more than the rest of the pass.
            users, items = (
                torch.randint(1, n, (min(n - 1, settings.contrastive_nodes),), device=view.device)
                for n in (self.n_users, self.n_items)
            )
        groups = [users, items + self.n_users]
        return settings.contrastive_weight * contrast_views(
            view, other, groups, settings.contrastive_temperature, self.dtype
        )
