"""Vectors for users' histories, under the objective that the model was trained with."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions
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
_STEPS = 20
# There the latest likes decide a list, and somebody is waiting for it.
_STEPS_FOR_NEXT = 8


@dataclass(frozen=True)
class FoldIn:
    """`most_keys` has the softmax run over only so many items, evenly spread by popularity."""

    items: Items
    scenario: str
    most_keys: int | None = None

    @torch.no_grad()
    def __call__(self, histories: Interactions, n_users: int) -> Vectors:
        """A user with no row gets zeros, and no bias."""
        rows = histories.for_training(sign_aware=True, uses_seen=True)
        users, places, sizes = rows.users.unique_consecutive(True, True)
        rows = replace(rows, users=places)
        offsets = [0, *sizes.cumsum(0).tolist()]
        keys = self._keys()
        items = self.items.vectors
        interest = keys.new_zeros(n_users, keys.shape[1])
        disinterest = None
        if items.disinterest is not None:
            disinterest = keys.new_zeros(n_users, items.disinterest.shape[1])
            disinterest[:, -1] = self.items.losses.disinterest_loss != "bpr"
        step = users_at_once(len(keys), keys.device)
        for first in range(0, len(users), step):
            span = range(first, min(first + step, len(users)))
            block = rows[offsets[first] : offsets[span.stop]]
            own = users[first : span.stop]
            interest[own] = self._interest(block, span, keys)
            if disinterest is not None and items.disinterest is not None:
                disinterest[own] = self._disinterest(block, span, items.disinterest)
        return Vectors(interest, disinterest)

    @property
    def _n_steps(self) -> int:
        return _STEPS_FOR_NEXT if self.scenario == "next" else _STEPS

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
        # Over weeks, a dislike shows what the user meets. It must not steer what comes next.
        dislike_weight = 0.0 if self.scenario == "next" else losses.dislike_weight
        weights = interest_weights(rows, dislike_weight, losses.seen_weight).clamp(min=1e-6)
        totals = weights.new_zeros(len(users), 1)
        totals.index_add_(0, rows.users - users.start, weights[:, None])
        target = rated.multiply(weights, items) / totals.clamp(min=1e-12)
        expected = losses.saturation * totals.clamp(min=1) * (len(keys) / len(self.items.rated))
        return SoftmaxFit(
            target, keys, expected if losses.saturation else None, self.items.radius
        ).solve(self._n_steps)

    def _disinterest(self, rows: Interactions, users: range, items: Tensor) -> Tensor:
        losses = self.items.losses
        rows = rows[rows.is_signed]
        rated = _pattern(rows, users)
        disliked = rows.signs == DISLIKE
        if losses.disinterest_loss != "bpr":
            bounds = self.items.levels.bounds(rows.ratings, disliked)
            return OrdinalFit(rated, bounds, items, losses.disinterest_reg).solve(self._n_steps)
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
