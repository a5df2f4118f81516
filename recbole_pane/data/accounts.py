"""No one account may weigh much more than the busiest ordinary ones."""

import torch
from torch import Tensor

USUAL_QUANTILE = 0.99


def account_weights(users: Tensor, quantile: float = USUAL_QUANTILE) -> Tensor:
    """A weight for each row, from the rows' `users`.

    A row weighs 1, unless its user has more rows than this `quantile` of the users. Such a user's
    rows together weigh as much as those of the user at the quantile.
    """
    counts = users.bincount(minlength=1)
    active = counts[counts > 0]
    if not len(active):
        return torch.ones_like(users, dtype=torch.float32)
    most = active.kthvalue(1 + int(quantile * (len(active) - 1))).values
    return (most / counts).clamp_(max=1).index_select(0, users)


def ages(times: Tensor, weights: Tensor) -> Tensor:
    """The share of the rows' `weights` that comes after each. Rows that tie in time share one."""
    distinct, moments = times.unique(return_inverse=True)
    totals = weights.new_zeros(len(distinct), dtype=torch.float64)
    totals.index_add_(0, moments, weights.double())
    later = totals.sum() - totals.cumsum(0) + (totals - 1).clamp(min=0) / 2
    return (later / totals.sum()).float().index_select(0, moments)
