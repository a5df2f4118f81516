"""PANE-GNN's losses over rated pairs. Each takes the embeddings of all nodes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from recbole_pane.nn.losses.embedding import preference_loss
from recbole_pane.nn.losses.precomputed import with_gradients
from recbole_pane.nn.losses.sampled_softmax import SampledPartition
from recbole_pane.nn.losses.softmax import log_partition
from recbole_pane.nn.pane.ordinal import Bounds
from recbole_pane.nn.sparse.graph import Graph


@dataclass(frozen=True)
class RatedPairs:
    """Ratings, as a graph between rows and all items. Each row stands for a user."""

    graph: Graph
    disliked: Tensor
    row_users: Tensor | None = None  # None where row n is user n

    @classmethod
    def one_a_row(
        cls, users: Tensor, items: Tensor, disliked: Tensor, n_items: int
    ) -> "RatedPairs":
        rows = torch.arange(len(users), device=users.device)
        return cls(Graph(rows, items, len(users), n_items), disliked, users)

    @cached_property
    def users(self) -> Tensor:
        """The user of each rating."""
        return self.graph.users if self.row_users is None else self.row_users[self.graph.users]

    def sides(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """The rows' embeddings, and the items'."""
        users, items = nodes.split([len(nodes) - self.graph.n_items, self.graph.n_items])
        return users if self.row_users is None else users.index_select(0, self.row_users), items

    def narrowed(self, n_users: int) -> tuple[Tensor | None, "RatedPairs"]:
        """The nodes that a batch's losses read, and the pairs over a table of those alone."""
        if self.row_users is None or len(self.row_users) >= n_users:
            return None, self
        items = torch.arange(n_users, n_users + self.graph.n_items, device=self.row_users.device)
        return torch.cat([self.row_users, items]), replace(self, row_users=None)

    def paired_with(self, items: Tensor) -> Graph:
        """Each rating's row, joined to every item in that rating's row of `items`."""
        rows = self.graph.users[:, None].expand_as(items).flatten()
        return Graph(rows, items.flatten(), self.graph.n_users, self.graph.n_items)


class SoftmaxWeights(NamedTuple):
    of_ratings: Tensor
    by_item: Tensor  # the same, in order of item
    of_rows: Tensor  # the sum over the row's ratings
    expected: Tensor | None  # for each row, as `log_partition` takes it


def softmax_loss(
    interest: Tensor,
    pairs: RatedPairs,
    weights: SoftmaxWeights,
    dtype: torch.dtype,
    sampled: SampledPartition | None = None,
) -> Tensor:
    """−Σ_(u,i) weight · ln softmax(z_u · z_j over all items j)[i]."""
    users, items = pairs.sides(interest)
    partition, keys = (sampled, items) if sampled else (log_partition, items[1:])
    normaliser = partition(users, keys, weights.of_rows, dtype, weights.expected)
    # The rated pairs' scores are linear in each side, so their gradient gives their sum too.
    graph, low = pairs.graph, weights.of_ratings.dtype
    to_users = graph.user_rows.multiply(weights.of_ratings, items.to(low)).to(users.dtype)
    to_items = graph.item_rows.multiply(weights.by_item, users.to(low)).to(items.dtype)
    rated = users.detach().flatten() @ to_users.flatten()
    return normaliser - with_gradients(rated, (users, to_users), (items, to_items))


def ordinal_loss(disinterest: Tensor, bias: Tensor, pairs: RatedPairs, bounds: Bounds) -> Tensor:
    """The summed loss of t = v_u · v_i + b_u + b_i, for ratings that lie within `bounds`."""
    user_bias, item_bias = pairs.graph.at_ends(*pairs.sides(bias))
    scores = pairs.graph.pair_scores(*pairs.sides(disinterest)) + user_bias + item_bias
    return bounds.loss(scores)


def feedback_bpr(
    nodes: Tensor, pairs: RatedPairs, unrated: Graph, factors: Tensor, *, rated_first: bool
) -> tuple[Tensor, Tensor]:
    """One half of the dual feedback-aware BPR loss, and the squared norms of the batch.

    The loss is −Σ_j ln σ(c·x_u·x_i − x_u·x_j), or with the difference reversed. `factors` holds
    each rating's c, and `unrated` each rating's items j.
    """
    users, items = pairs.sides(nodes)
    rated = (factors * pairs.graph.pair_scores(users, items))[:, None]
    others = unrated.pair_scores(users, items).view(len(rated), len(unrated) // max(1, len(rated)))
    loss = preference_loss(rated, others) if rated_first else preference_loss(others, rated)
    item_uses = (pairs.graph.item_rows.offsets + unrated.item_rows.offsets).diff()
    uses = pairs.graph.user_rows.offsets.diff(), item_uses
    norms = [(side.square().sum(1) * n).sum() for side, n in zip((users, items), uses, strict=True)]
    return loss, norms[0] + norms[1]
