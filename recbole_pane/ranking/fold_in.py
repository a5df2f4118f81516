"""Vectors for users' histories, under the objective that the model was trained with."""

from dataclasses import dataclass

import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.data.signs import DISLIKE
from recbole_pane.data.weights import interest_weights
from recbole_pane.nn.blocks import users_at_once
from recbole_pane.nn.losses.sampling import popularity
from recbole_pane.nn.pane.fold_in import FeedbackFit, OrdinalFit, SoftmaxFit
from recbole_pane.nn.pane.vectors import Vectors
from recbole_pane.nn.sparse.pattern import SparsePattern, row_offsets
from recbole_pane.ranking.item_tables import like_counts
from recbole_pane.ranking.items import Items

_UNRATED_ITEMS = 256


@dataclass(frozen=True)
class FoldIn:
    """`most_keys` has the softmax run over only so many items, evenly spread by popularity."""

    items: Items
    most_keys: int | None = None

    @torch.no_grad()
    def __call__(self, histories: Interactions, n_users: int) -> Vectors:
        rows = histories.for_training(sign_aware=True, uses_seen=True)
        offsets = ItemLists(rows, n_users).offsets.tolist()
        keys = self._keys()
        step = users_at_once(len(keys), keys.device)
        interest, disinterest = [], []
        for first in range(0, max(1, n_users), step):
            last = min(first + step, n_users)
            block = rows[offsets[first] : offsets[last]]
            interest.append(self._interest(block, range(first, last), keys))
            if self.items.vectors.disinterest is not None:
                items = self.items.vectors.disinterest
                disinterest.append(self._disinterest(block, range(first, last), items))
        return Vectors(torch.cat(interest), torch.cat(disinterest) if disinterest else None)

    def _keys(self) -> Tensor:
        items = self.items.vectors.interest
        rated = self.items.rated
        if self.most_keys is None or len(rated) < self.most_keys:
            return self.items.rated_interest
        order = rated[like_counts(self.items.tables.data)[rated].argsort(stable=True)]
        return items[order[:: (len(rated) + 1) // self.most_keys]]

    def _interest(self, rows: Interactions, users: range, keys: Tensor) -> Tensor:
        losses = self.items.losses
        items = self.items.vectors.interest
        if losses.interest_loss == "bpr":
            rows = rows[rows.is_signed] if losses.dislike_weight else rows.likes
            factors = torch.where(rows.signs == DISLIKE, losses.feedback_factor, 1.0)
            return self._feedback(_pattern(rows, users), factors, items, losses.n_negatives)
        rated = _pattern(rows, users)
        weights = interest_weights(rows, losses.dislike_weight, losses.seen_weight).clamp(min=1e-6)
        totals = rated.multiply(weights, items.new_ones(len(items), 1))
        target = rated.multiply(weights, items) / totals.clamp(min=1e-12)
        expected = losses.saturation * totals.clamp(min=1) * (len(keys) / len(self.items.rated))
        return SoftmaxFit(
            target, keys, expected if losses.saturation else None, self.items.radius
        ).solve()

    def _disinterest(self, rows: Interactions, users: range, items: Tensor) -> Tensor:
        losses = self.items.losses
        rows = rows[rows.is_signed]
        rated = _pattern(rows, users)
        disliked = rows.signs == DISLIKE
        if losses.disinterest_loss != "bpr":
            bounds = self.items.levels.bounds(rows.ratings, disliked)
            return OrdinalFit(rated, bounds, items, losses.disinterest_reg).solve()
        factors = torch.where(disliked, 1.0, losses.feedback_factor)
        weight = losses.n_negatives / (losses.train_batch_size or len(self.items.tables.data.rows))
        # The last two columns are for biases, which this loss does not have.
        vectors = self._feedback(rated, factors, items[:, :-2], -weight)
        return torch.nn.functional.pad(vectors, (0, 2))

    def _feedback(
        self, rated: SparsePattern, factors: Tensor, items: Tensor, weight: float
    ) -> Tensor:
        ends = popularity(self.items.tables.data.rows.items, len(items), 0.75).cumsum(0)
        shares = (torch.arange(_UNRATED_ITEMS, device=ends.device) + 0.5) / _UNRATED_ITEMS
        others = torch.searchsorted(ends, shares * ends[-1])
        return FeedbackFit(
            rated, factors, items, others, weight, self.items.losses.reg_weight
        ).solve()


def _pattern(rows: Interactions, users: range) -> SparsePattern:
    return SparsePattern(row_offsets(rows.users - users.start, len(users)), rows.items)
