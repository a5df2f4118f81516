"""How much each row counts towards interest."""

import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import DISLIKE, LIKE, NEUTRAL, SEEN
from recbole_pane.nn.sparse.pattern import pair_keys


def interest_weights(rows: Interactions, dislike_weight: float, seen_weight: float) -> Tensor:
    """A like weighs 1, or by its amount beside the user's usual one."""
    weights = (rows.signs != NEUTRAL).float()
    weights.masked_fill_(rows.signs == DISLIKE, dislike_weight)
    weights.masked_fill_(rows.signs == SEEN, seen_weight)
    if rows.weights is None or not len(rows):
        return weights
    groups = pair_keys(rows.users, rows.signs == LIKE)
    confidence = torch.log2(1 + rows.weights / _medians(rows.weights, groups).clamp(min=1e-30))
    return torch.where(rows.signs == DISLIKE, weights, weights * confidence)


def _medians(values: Tensor, groups: Tensor) -> Tensor:
    """The lower median of each value's group."""
    _, group_of, sizes = groups.unique(return_inverse=True, return_counts=True)
    order = values.argsort()
    order = order[group_of[order].argsort(stable=True)]
    middles = sizes.cumsum(0) - sizes + (sizes - 1) // 2
    return values[order[middles]][group_of]
