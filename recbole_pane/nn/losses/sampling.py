"""Drawing items that a user has not rated: exact, on the device, with no rejection loop."""

import torch
from torch import Tensor

from recbole_pane.nn.sparse.pattern import row_offsets

# Whole-number weights keep the arithmetic exact. This is their total, roughly.
_RESOLUTION = 2**34


def popularity(items: Tensor, n_items: int, power: float) -> Tensor:
    """(training count)^power for each item, and 0 for the padding."""
    weights = items.bincount(minlength=n_items).double() ** power
    weights[0] = 0
    return weights


class UnratedSampler:
    """Lays the items on a line, each as long as its weight.

    A draw is a point on the line with the user's rated items cut out. Adding back the lengths cut
    out before it gives the point on the whole line, and so the item.
    """

    def __init__(self, users: Tensor, items: Tensor, n_users: int, weights: Tensor) -> None:
        """The rated pairs must be distinct, and in order of user and then item."""
        lengths = (weights * (_RESOLUTION / weights.sum())).ceil().long()
        self._ends = lengths.cumsum(0)
        self._total = int(self._ends[-1])
        self._cut = torch.nn.functional.pad(lengths[items].cumsum(0), (1, 0))
        offsets = row_offsets(users, n_users)
        self._cut_before_user = self._cut[offsets[:-1]]
        self._free = self._total - self._cut[offsets].diff()
        cut_before_item = self._cut[:-1] - self._cut_before_user[users]
        self._cut_points = (self._ends - lengths)[items] - cut_before_item + self._origin(users)

    def _origin(self, users: Tensor) -> Tensor:
        return users.long() * (self._total + 1)

    def draw(self, users: Tensor, count: int, generator: torch.Generator | None = None) -> Tensor:
        """`count` items for each user. A user who has rated every item gets the padding."""
        shape, free = (len(users), count), self._free[users][:, None]
        uniform = torch.rand(shape, dtype=torch.float64, device=users.device, generator=generator)
        points = (uniform * free).long()
        passed = torch.searchsorted(
            self._cut_points, points + self._origin(users)[:, None], right=True
        )
        points += self._cut[passed] - self._cut_before_user[users][:, None]
        return torch.searchsorted(self._ends, points, right=True) * (free > 0)
