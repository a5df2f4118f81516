"""Vectors for users who were not trained on: their own losses, with every item frozen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from recbole_pane.nn.layers import unit
from recbole_pane.nn.pane.ordinal import Bounds
from recbole_pane.nn.pane.vectors import with_bias
from recbole_pane.nn.sparse.pattern import SparsePattern

# Over all the steps, however many there are.
_SOFTMAX_TRAVEL = 0.6
_ORDINAL_TRAVEL = 1.2
_BPR_STEPS = 60
_BPR_RATE = 0.2  # of the items' root mean square
# Times disinterest_reg. Training penalises the table, which propagation shrinks.
VECTOR_PENALTY = 6.0
_BIAS_PENALTY = 2.0

Gradient = Callable[[Tensor], Tensor]


def _minimise(start: Tensor, gradient_at: Gradient, rate: float, n_steps: int) -> Tensor:
    """By Adam. For one user an operation costs more than its arithmetic, so there are few."""
    point = start.clone()
    mean = torch.zeros_like(point)
    # New squares grow in weight, which spares the old ones their decay.
    squares = torch.full_like(point, 1e-18)
    for step in range(1, n_steps + 1):
        gradient = gradient_at(point)
        mean.lerp_(gradient, 0.1)
        squares.addcmul_(gradient, gradient, value=0.001 / 0.999**step)
        correction = (0.999**-step - 1) ** 0.5 / (1 - 0.9**step)
        point.addcdiv_(mean, squares.sqrt(), value=-rate * correction)
    return point


@dataclass(frozen=True)
class SoftmaxFit:
    """Each user's softmax loss, over the directions of an interest vector.

    Attributes:
        target: The weighted mean of each user's items.
        keys: The items of the softmax.
        expected: A column, with each user's as `log_partition` takes it.
        radius: The length of a user's vector.
    """

    target: Tensor
    keys: Tensor
    expected: Tensor | None
    radius: Tensor

    def gradient(self, point: Tensor) -> Tensor:
        """Along the sphere, over the radius."""
        direction = unit(point)
        columns, floors = self._constants
        shares = torch.mm(direction * self.radius, columns).softmax(1)
        if floors is not None:
            shares.div_(shares + floors)  # as `saturate_`
        pull = torch.mm(shares, self.keys).div_(shares.sum(1, keepdim=True)).sub_(self.target)
        return pull.addcmul_(direction, (pull * direction).sum(1, keepdim=True), value=-1)

    @cached_property
    def _constants(self) -> tuple[Tensor, Tensor | None]:
        return self.keys.T, None if self.expected is None else self.expected.reciprocal()

    def solve(self, n_steps: int) -> Tensor:
        point = _minimise(unit(self.target), self.gradient, _SOFTMAX_TRAVEL / n_steps, n_steps)
        return unit(point) * self.radius


@dataclass(frozen=True)
class OrdinalFit:
    """Each user's ordinal loss and penalty. The vectors end in their biases' two columns."""

    rated: SparsePattern
    bounds: Bounds
    items: Tensor
    reg: float

    def gradient(self, point: Tensor) -> Tensor:
        if len(point) == 1:
            # One user's row is dense, which spares the sparse products' overhead.
            residuals = self.bounds.residuals(torch.mm(point, self._own.T))
            pull = torch.mm(residuals, self._own)
        else:
            residuals = self.bounds.residuals(self.rated.dots(point, self.items))
            pull = self.rated.multiply(residuals, self.items)
        penalties, is_free = self._by_column
        return (point * penalties).addcmul_(pull, is_free, value=-1)

    @cached_property
    def _own(self) -> Tensor:
        return self.items.index_select(0, self.rated.columns)

    @cached_property
    def _by_column(self) -> tuple[Tensor, Tensor]:
        """The last is the constant 1 that meets the item's bias."""
        penalties = [VECTOR_PENALTY] * (self.items.shape[1] - 2) + [_BIAS_PENALTY, 0.0]
        table = self.items.new_tensor(penalties)
        return table * (2 * self.reg), table.sign()

    def solve(self, n_steps: int) -> Tensor:
        blank = self.items.new_zeros(len(self.rated.offsets) - 1, self.items.shape[1] - 2)
        start = with_bias(blank, blank[:, 0], of_users=True)
        return _minimise(start, self.gradient, _ORDINAL_TRAVEL / n_steps, n_steps)


@dataclass(frozen=True)
class FeedbackFit:
    """Each user's half of the dual feedback-aware BPR loss, and its penalty.

    Attributes:
        rated: Each user's items.
        factors: Each rating's c.
        items: All items' vectors.
        others: Items that stand for the unrated ones, drawn as in training.
        weight: Of a rating's mean loss over `others`. Negative where they should score higher.
        reg: Of the user's squared norm, for each rating.
    """

    rated: SparsePattern
    factors: Tensor
    items: Tensor
    others: Tensor
    weight: float
    reg: float

    def gradient(self, point: Tensor) -> Tensor:
        sizes = self.rated.offsets.diff()
        rows = torch.repeat_interleave(sizes.long(), output_size=len(self.factors))
        keys = self.items.index_select(0, self.others)
        is_rated = point.new_zeros(len(point), len(self.items))
        is_rated[rows, self.rated.columns] = 1
        is_open = 1 - is_rated.index_select(1, self.others)
        shares = (is_open / is_open.sum(1, keepdim=True).clamp(min=1)).index_select(0, rows)
        own = self.factors * self.rated.dots(point, self.items)
        margins = (point @ keys.T).index_select(0, rows) - own[:, None]
        slopes = self.weight * shares * (margins if self.weight > 0 else -margins).sigmoid()
        towards_others = slopes.new_zeros(len(point), len(keys)).index_add_(0, rows, slopes) @ keys
        towards_own = self.rated.multiply(self.factors * slopes.sum(1), self.items)
        return towards_others - towards_own + 2 * self.reg * sizes[:, None] * point

    def solve(self) -> Tensor:
        start = self.items.new_zeros(len(self.rated.offsets) - 1, self.items.shape[1])
        rate = _BPR_RATE * float(self.items.square().mean().sqrt())
        return _minimise(start, self.gradient, rate, _BPR_STEPS)
