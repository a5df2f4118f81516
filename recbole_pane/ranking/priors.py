"""What the training rows say with no model: popularity, and its trend."""

import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import LIKE

# Beside a like, for any other row: it still shows that people are meeting the item.
_OTHER_ROW_WEIGHT = 0.3


def like_counts(rows: Interactions, n_items: int) -> Tensor:
    return rows.likes.items.bincount(minlength=n_items).float()


def ages(times: Tensor) -> Tensor:
    """The share of the rows that come after each. Rows that tie in time share one age."""
    _, moments, counts = times.unique(return_inverse=True, return_counts=True)
    later = len(times) - counts.cumsum(0) + (counts - 1) / 2
    return (later / len(times)).index_select(0, moments)


def recent_counts(rows: Interactions, row_ages: Tensor, n_items: int, half_life: float) -> Tensor:
    """Each item's rows, of which one counts half as much for each `half_life` of age."""
    weights = torch.where(rows.signs == LIKE, 1.0, _OTHER_ROW_WEIGHT)
    # The floor keeps the sums clear of denormal numbers, which are slow.
    weights = weights * torch.exp2((-row_ages / half_life).clamp(min=-60))
    return weights.new_zeros(n_items).index_add_(0, rows.items, weights)


def trend(rows: Interactions, row_ages: Tensor, n_items: int, half_life: float) -> Tensor:
    """The log of how far each item's recent count exceeds what its overall count would give."""
    recent = recent_counts(rows, row_ages, n_items, half_life)
    overall = recent_counts(rows, row_ages, n_items, torch.inf)
    return recent.log1p() - (overall * recent.sum() / overall.sum()).log1p()
