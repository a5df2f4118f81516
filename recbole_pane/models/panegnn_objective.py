"""PANE-GNN's training objective, for both recipes and any mix of their losses."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import DISLIKE
from recbole_pane.data.weights import interest_weights
from recbole_pane.models.hooks import DataSize
from recbole_pane.models.panegnn_settings import PANEGNNSettings
from recbole_pane.models.siren import unrated_sampler
from recbole_pane.nn.losses.sampled_softmax import SampledPartition
from recbole_pane.nn.losses.sampling import popularity
from recbole_pane.nn.pane.disinterest import DisinterestEncoder, contrast_views
from recbole_pane.nn.pane.feedback import (
    RatedPairs,
    SoftmaxWeights,
    feedback_bpr,
    ordinal_loss,
    softmax_loss,
)
from recbole_pane.nn.pane.ordinal import Bounds, Levels
from recbole_pane.nn.precision import product_dtype, reduces_layers
from recbole_pane.nn.sparse.graph import Graph
from recbole_pane.nn.sparse.pattern import pair_keys

# The exact softmax takes most of an epoch once it has this many scores for each rating's worth
# of other work. A GPU gets through a few billion scores before that matters.
_SCORES_PER_WORK = 100
_FEW_SCORES_ON_A_GPU = 2 * 10**9


def samples_softmax(settings: PANEGNNSettings, size: DataSize, device: torch.device) -> bool:
    if settings.interest_loss != "softmax" or settings.train_batch_size is not None:
        return False
    if settings.softmax != "auto":
        return settings.softmax == "sampled"
    few = 0 if device.type == "cpu" else _FEW_SCORES_ON_A_GPU
    return size.users * size.items > max(_SCORES_PER_WORK * size.epoch_work, few)


@dataclass(frozen=True)
class Step:
    """This worker's share of one step's ratings, with what each loss needs of them."""

    pairs: RatedPairs
    size: float  # of the whole step, over the number of workers
    softmax_weights: SoftmaxWeights
    bounds: Bounds
    contrasted: list[Tensor] | None = None  # the whole batch's users and items
    unrated: Graph | None = None


class Objective:
    """Losses are scaled so that their mean over the workers of a run is the whole loss.

    Where the graph's users are divided among the workers, their sum is.

    Args:
        settings: The model's.
        rows: The rows that it learns from.
        graph: Their graph.
    """

    def __init__(self, settings: PANEGNNSettings, rows: Interactions, graph: Graph) -> None:
        device = graph.users.device
        self.settings = settings
        self.graph = graph
        self.dtype = product_dtype(settings.precision, device)
        self.is_reduced = reduces_layers(settings.precision, device)
        division = graph.division
        self._shard = division.replicas
        self._size = DataSize(graph.n_users, graph.n_items, len(graph)).of_all_workers(division)
        self._disliked = rows.signs == DISLIKE
        self._is_signed = rows.is_signed
        self._n_signed = max(1, division.total(int(self._is_signed.sum())))
        self._unrated = None
        if settings.uses_bpr:
            self._unrated = unrated_sampler(rows, graph.n_users, graph.n_items)

        self.levels = Levels()
        if settings.disinterest_loss == "ordinal":
            ratings = division.concatenate(rows.ratings[self._is_signed])
            self.levels = Levels.of(ratings, division.concatenate(self._disliked[self._is_signed]))
        self._bounds = self.levels.bounds(rows.ratings, self._disliked).only(self._is_signed)

        losses = settings.losses()
        weights = interest_weights(rows, losses.dislike_weight, losses.seen_weight)
        self._activity = graph.user_sums(weights).clamp(min=1)
        user_weights = self._activity**-settings.activity_power
        user_weights /= division.mean(weights * user_weights[graph.users])
        self._weights = weights * user_weights[graph.users]

        self.sampled = None
        if samples_softmax(settings, self._size, device):
            guide = division.add_up_(popularity(graph.items, graph.n_items, 1.0)) ** 0.75
            n_users = self._whole_pass.pairs.graph.n_users
            self.sampled = SampledPartition(n_users, guide, settings.softmax_samples)

    @cached_property
    def _keys(self) -> Tensor:
        return pair_keys(self.graph.users, self.graph.items)

    @cached_property
    def _whole_pass(self) -> Step:
        graph = self.graph
        if self._shard.count == 1:
            return self._step(RatedPairs(graph, self._disliked), slice(None), self._size.ratings)
        users = self._shard.of(graph.n_users)
        own = slice(*graph.user_rows.offsets[[users.start, users.stop]].tolist())
        row_users = torch.arange(users.start, users.stop, device=graph.users.device)
        rows = Graph(
            graph.users[own] - users.start, graph.items[own], len(row_users), graph.n_items
        )
        return self._step(RatedPairs(rows, self._disliked[own], row_users), own, len(graph))

    def _step(self, pairs: RatedPairs, own: Tensor | slice, n_ratings: int) -> Step:
        size = n_ratings / self._shard.count
        weights = self._weights[own] / size
        activity = self._activity if pairs.row_users is None else self._activity[pairs.row_users]
        expected = self.settings.saturation * activity if self.settings.saturation else None
        of_ratings = weights.bfloat16() if self.is_reduced else weights
        by_item = of_ratings.index_select(0, pairs.graph.by_item)
        of_rows = pairs.graph.user_sums(of_ratings.to(weights.dtype))
        bounds = Bounds(self._bounds.lower[own], self._bounds.upper[own])
        return Step(pairs, size, SoftmaxWeights(of_ratings, by_item, of_rows, expected), bounds)

    def whole_pass(self) -> Step:
        return self._with_unrated(self._whole_pass, self._whole_pass.pairs.users, slice(None))

    def batch(self, users: Tensor, items: Tensor) -> Step:
        """For some of the training pairs. Every worker makes the same draws."""
        batch = torch.searchsorted(self._keys, pair_keys(users, items))
        own = self._shard.of(len(batch))
        disliked = self._disliked[batch[own]]
        pairs = RatedPairs.one_a_row(users[own], items[own], disliked, self.graph.n_items)
        step = replace(self._step(pairs, batch[own], len(batch)), contrasted=[users, items])
        return self._with_unrated(step, users, own)

    def _with_unrated(self, step: Step, users: Tensor, own: slice) -> Step:
        if self._unrated is None:
            return step
        drawn = self._unrated.draw(users, self.settings.n_negatives)
        return replace(step, unrated=step.pairs.paired_with(drawn[own]))

    def interest(self, nodes: Tensor, step: Step) -> Tensor:
        settings = self.settings
        if settings.interest_loss == "softmax" or step.unrated is None:
            return softmax_loss(nodes, step.pairs, step.softmax_weights, self.dtype, self.sampled)
        factors = torch.where(step.pairs.disliked, settings.feedback_factor, 1.0)
        loss, norms = feedback_bpr(nodes, step.pairs, step.unrated, factors, rated_first=True)
        return self._shard.count * (loss + settings.reg_weight * norms)

    def disinterest(self, nodes: Tensor, encoder: DisinterestEncoder, step: Step) -> Tensor:
        settings = self.settings
        if encoder.bias is None:
            assert step.unrated is not None
            factors = torch.where(step.pairs.disliked, 1.0, settings.feedback_factor)
            loss, norms = feedback_bpr(nodes, step.pairs, step.unrated, factors, rated_first=False)
            return loss / step.size + self._shard.count * settings.reg_weight * norms
        table = self.graph.division.owned(encoder.table).flatten()
        bias = self.graph.division.owned(encoder.bias)
        penalty = table @ table + 2 * bias @ bias
        loss = ordinal_loss(nodes, encoder.bias, step.pairs, step.bounds)
        signed_size = step.size * self._n_signed / self._size.ratings
        return loss / signed_size + penalty * (settings.disinterest_reg / self._n_signed)

    def contrast(self, view: Tensor, other: Tensor, step: Step) -> Tensor:
        settings = self.settings
        # All nodes against all would cost more than the rest of the epoch.
        users, items = step.contrasted or (
            torch.randint(1, n, (min(n - 1, settings.contrastive_nodes),), device=view.device)
            for n in (self._size.users, self._size.items)
        )
        division = self.graph.division
        groups = [division.of_first(users), division.of_first(items) + self._size.users]
        loss = contrast_views(
            view, other, groups, settings.contrastive_temperature, self.dtype, division
        )
        return settings.contrastive_weight * loss
