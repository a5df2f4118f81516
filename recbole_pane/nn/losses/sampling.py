"""Drawing items that a user has not rated: exact, on the device, with no rejection loop."""

import torch
from torch import Tensor
from torch.nn import functional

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
        ends = lengths.cumsum(0)
        self._total = int(ends[-1])
        self._ends = _Sorted(ends, len(ends))
        self._cut = functional.pad(lengths[items].cumsum(0), (1, 0))
        offsets = row_offsets(users, n_users)
        self._cut_before_user = self._cut[offsets[:-1]]
        self._free = self._total - self._cut[offsets].diff()
        cut_before_item = self._cut[:-1] - self._cut_before_user[users]
        cut_points = (ends - lengths)[items] - cut_before_item + self._origin(users)
        self._cut_points = _Sorted(cut_points, int(offsets.diff().max()))
        self._offsets = offsets

    def _origin(self, users: Tensor) -> Tensor:
        return users.long() * (self._total + 1)

    def draw(self, users: Tensor, count: int, generator: torch.Generator | None = None) -> Tensor:
        """`count` items for each user. A user who has rated every item gets the padding."""
        shape, free = (len(users), count), self._free[users][:, None]
        uniform = torch.rand(shape, dtype=torch.float64, device=users.device, generator=generator)
        points = (uniform * free).long()
        starts = self._offsets[users][:, None]
        passed = self._cut_points.count_up_to(points + self._origin(users)[:, None], starts)
        points += self._cut.take(passed) - self._cut_before_user[users][:, None]
        return self._ends.count_up_to(points) * (free > 0)


class _Sorted:
    """Whole numbers in order, among which a search ends at most `span` places after its start."""

    def __init__(self, values: Tensor, span: int) -> None:
        self._steps = [2**power for power in reversed(range(span.bit_length()))]
        self._values = torch.cat(
            [values, values.new_full((2 * span,), torch.iinfo(torch.long).max)]
        )

    def count_up_to(self, points: Tensor, starts: Tensor | int = 0) -> Tensor:
        """`searchsorted(right=True)`, which a CPU does three times as fast with no branches."""
        if not points.is_cpu:
            return torch.searchsorted(self._values, points, right=True)
        places = (torch.zeros_like(points) + starts).view(-1)
        for step in self._steps:
            ahead = self._values[step - 1 :].index_select(0, places)
            places.add_(ahead.le_(points.view(-1)), alpha=step)
        return places.view_as(points)
