"""An estimate of the softmax's normaliser whose cost follows the number of users.

    Σ_i exp(s_ui)  ≈  Σ_{j drawn} exp(s_uj) / π_j

Each block of users draws its own items, item j with probability π_j, so the estimate is unbiased.
Nearly all that sampling costs in accuracy comes from noise in the rare items' gradients, and two
things quieten it. The draws are systematic across the blocks, so every item is drawn in every
pass: Adam sees a steady gradient, not a long silence and then a spike. And users are dealt into
the blocks at random, so the few blocks that draw an item stand for all users.
"""

import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.nn.blocks import users_at_once
from recbole_pane.nn.losses.precomputed import with_gradients
from recbole_pane.nn.losses.softmax import block_gradients

_BLOCK_USERS = 128
_UNIFORM_SHARE = 0.5


class SampledPartition:
    def __init__(self, n_users: int, popularity: Tensor, n_draws: int) -> None:
        """`popularity` guides half of the draws; the others are uniform. Item 0 is padding."""
        self._n_blocks, n_real = -(-n_users // _BLOCK_USERS), len(popularity) - 1
        n_draws = max(n_draws, round(n_real / _UNIFORM_SHARE / self._n_blocks) + 1)
        share = (1 - _UNIFORM_SHARE) * popularity / popularity.sum() + _UNIFORM_SHARE / n_real
        self._chance = (n_draws * share.double()).clamp(max=1)
        self._chance[0] = 0
        self._counts = torch.where(self._chance > 0, 1 / self._chance, 0)[:, None]
        self._width = -(-int((self._chance.sum() - 1e-6).ceil()) // 32) * 32

        seats = torch.randperm(
            self._n_blocks * _BLOCK_USERS, generator=torch.Generator().manual_seed(0)
        ).to(popularity.device)
        self._seat_of = seats.argsort()[:n_users]
        # A spare seat repeats a user, with no weight.
        self._seated = (seats % n_users).view(-1, _BLOCK_USERS)
        self._is_taken = (seats < n_users).view(-1, _BLOCK_USERS, 1)

    def draw(self) -> Tensor:
        """Each block's items, and then padding.

        The items lie shuffled on a line, each as long as its chance. A block takes the item at
        every whole step from its own offset.
        """
        device = self._chance.device
        order = torch.rand(len(self._chance), device=device).argsort()
        ends = self._chance[order].cumsum(0)
        blocks = torch.arange(self._n_blocks, device=device, dtype=torch.float64)
        offsets = (blocks + torch.rand(1, device=device)) / self._n_blocks
        # Points in order are far quicker to find.
        points = torch.arange(self._width, device=device)[:, None] + offsets
        places = torch.searchsorted(ends, points, right=True)
        return functional.pad(order, (0, 1))[places].T.contiguous()

    def __call__(
        self,
        users: Tensor,
        items: Tensor,
        weights: Tensor,
        dtype: torch.dtype,
        expected: Tensor | None = None,
    ) -> Tensor:
        """As `log_partition`, over every item but the padding."""
        with torch.no_grad():
            drawn, low_items, counts = self.draw(), items.to(dtype), self._counts.to(dtype)
            seat_weights = weights[self._seated, None] * self._is_taken
            totals, item_gradient = torch.empty_like(seat_weights), torch.zeros_like(items)
            seat_gradient = users.new_empty(*self._seated.shape, users.shape[1])
            step = max(1, users_at_once(self._width, items.device) // _BLOCK_USERS)
            for first in range(0, self._n_blocks, step):
                blocks = slice(first, first + step)
                seated, keys = self._seated[blocks], drawn[blocks]
                totals[blocks], seat_gradient[blocks], to_keys = block_gradients(
                    functional.embedding(seated, users),
                    functional.embedding(keys, low_items),
                    seat_weights[blocks],
                    None if expected is None else expected[seated, None],
                    counts[keys],
                )
                item_gradient.index_add_(0, keys.flatten(), to_keys.flatten(0, 1).to(items))
            value = (seat_weights * totals.log()).sum()
            user_gradient = seat_gradient.flatten(0, 1).index_select(0, self._seat_of)
        return with_gradients(value, (users, user_gradient), (items, item_gradient))
