"""An estimate of the softmax's normaliser whose cost follows the number of ratings.

    Σ_i exp(s_ui)  ≈  Σ_{i rated by u} exp(s_ui)  +  Σ_{j drawn, not rated by u} exp(s_uj) / π_j

The rated items, which hold much of the sum, are exact. Each block of users draws its own
items, item j with probability π_j, so the estimate is unbiased. The draws are systematic
across the blocks: every item is drawn in every pass, and about equally often in each. Adam
therefore sees a steady gradient for a rare item, not a long silence and then a spike.
"""

import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.nn.graph import Graph
from recbole_pane.nn.precomputed import with_gradients
from recbole_pane.nn.ranking import users_at_once

_BLOCK_USERS = 128
_UNIFORM_SHARE = 0.5


class SampledPartition:
    def __init__(self, rated: Graph, popularity: Tensor, n_draws: int) -> None:
        """`popularity` guides half of the draws; the others are uniform. Item 0 is padding."""
        self._rated = rated
        self._n_blocks = -(-rated.n_users // _BLOCK_USERS)
        n_real = rated.n_items - 1
        n_draws = max(n_draws, round(n_real / _UNIFORM_SHARE / self._n_blocks) + 1)
        share = (1 - _UNIFORM_SHARE) * popularity / popularity.sum() + _UNIFORM_SHARE / n_real
        self._chance = (n_draws * share.double()).clamp(max=1)
        self._chance[0] = 0
        self._weight = torch.where(self._chance > 0, 1 / self._chance, 0)
        # The last column always lies past the end of the line, and so holds the padding.
        self._width = -(-(int(self._chance.sum()) + 3) // 32) * 32
        self._blocks_at_once = max(1, users_at_once(self._width, popularity.device) // _BLOCK_USERS)
        starts = rated.user_rows.offsets[: -1 : self._blocks_at_once * _BLOCK_USERS]
        self._edge_starts = [*starts.tolist(), len(rated)]

    def draw(self) -> tuple[Tensor, Tensor]:
        """Each block's items, and the column in which each rated pair meets them, or the last.

        The items lie shuffled on a line, each as long as its chance. A block takes the item at
        every whole step from its own offset.
        """
        device, rated = self._chance.device, self._rated
        order = torch.rand(len(self._chance), device=device).argsort()
        ends = self._chance[order].cumsum(0)
        blocks = torch.arange(self._n_blocks, device=device, dtype=torch.float64)
        offsets = (blocks + torch.rand(1, device=device)) / self._n_blocks
        points = offsets[:, None] + torch.arange(self._width, device=device)
        drawn = functional.pad(order, (0, 1))[torch.searchsorted(ends, points, right=True)]

        starts = torch.empty_like(ends).scatter_(0, order, ends) - self._chance
        block = rated.users // _BLOCK_USERS
        column = (
            starts.index_select(0, rated.items).sub_(offsets.index_select(0, block)).ceil_().int()
        )
        met = drawn.view(-1).index_select(0, block * self._width + column) == rated.items
        return drawn, torch.where(met, column, self._width - 1)

    def __call__(
        self,
        users: Tensor,
        items: Tensor,
        rated_scores: Tensor,
        weights: Tensor,
        dtype: torch.dtype,
    ) -> Tensor:
        """Σ_u weight_u · ln(the estimate for u), with the products taken in `dtype`."""
        with torch.no_grad():
            rated, (drawn, columns) = self._rated, self.draw()
            rated_terms = rated_scores.exp()
            # A user of weight 0 may have an empty sum, and must not turn the loss into NaN.
            totals = self._blocked(rated.user_sums(rated_terms)).clamp_(min=1e-30)
            blocked_users, blocked_weights = self._blocked(users), self._blocked(weights)
            user_gradient, item_gradient = torch.empty_like(blocked_users), torch.zeros_like(items)
            low_items, item_weights = items.to(dtype), self._weight.to(dtype)
            for step, first in enumerate(range(0, self._n_blocks, self._blocks_at_once)):
                blocks = slice(first, first + self._blocks_at_once)
                edges = slice(*self._edge_starts[step : step + 2])
                keys = functional.embedding(drawn[blocks], low_items)
                terms = (blocked_users[blocks].to(dtype) @ keys.mT).exp_()
                terms *= item_weights[drawn[blocks]][:, None]
                rows = rated.users[edges].long() - first * _BLOCK_USERS
                terms.view(-1).index_fill_(0, rows * self._width + columns[edges], 0)
                totals[blocks] += terms.sum(2)
                scale = (blocked_weights[blocks] / totals[blocks])[:, :, None]
                torch.mul(terms @ keys, scale, out=user_gradient[blocks])
                pulls = terms.mT @ (blocked_users[blocks] * scale).to(dtype)
                item_gradient.index_add_(0, drawn[blocks].flatten(), pulls.flatten(0, 1).to(items))
            totals = totals.flatten()[: len(users)]
            rated_terms *= (weights / totals).index_select(0, rated.users)
            value = weights @ totals.log()
        return with_gradients(
            value,
            (users, user_gradient.flatten(0, 1)[: len(users)]),
            (items, item_gradient),
            (rated_scores, rated_terms),
        )

    def _blocked(self, per_user: Tensor) -> Tensor:
        spare = per_user.new_zeros(
            self._n_blocks * _BLOCK_USERS - len(per_user), *per_user.shape[1:]
        )
        return torch.cat([per_user, spare]).unflatten(0, (self._n_blocks, _BLOCK_USERS))
