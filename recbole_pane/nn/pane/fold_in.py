"""Vectors for users who were not trained on, with every item's vectors frozen."""

import torch
from torch import Tensor

from recbole_pane.nn.layers import unit
from recbole_pane.nn.losses.softmax import saturate_
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.rule import Vectors, with_bias

_STEPS = 20
_INTEREST_RATE, _DISINTEREST_RATE = 0.03, 0.06
VECTOR_PENALTY, _BIAS_PENALTY = 6.0, 2.0


@torch.inference_mode()
def fold_in(
    items: Vectors,
    rated: SparsePattern,
    disliked: Tensor,
    dislike_weight: float,
    saturation: float,
    radius: float,
) -> Vectors:
    """Minimise each user's own softmax and logistic losses, by Adam with gradients by hand.

    `rated` has a row of items for each user. An interest vector has length `radius`, and starts
    along the weighted sum of the user's items.
    """
    weights = torch.where(disliked, max(dislike_weight, 1e-6), 1.0)
    total = rated.multiply(weights, torch.ones(len(items), 1, device=weights.device))
    target = rated.multiply(weights, items.interest) / total.clamp(min=1e-12)
    expected, one = saturation * total.clamp(min=1), total.new_ones(())
    size, candidates, labels = target.shape[1], items.interest[1:], disliked.float()
    # One table for both halves: z, then v, b and the constant 1 that meets the item's bias.
    blank = target.new_zeros(len(target), items.disinterest.shape[1] - 2)
    state = torch.cat([unit(target), with_bias(blank, blank[:, 0], of_users=True)], dim=1)
    interest, disinterest = state[:, :size], state[:, size:]
    rates = state.new_tensor(
        [_INTEREST_RATE] * size + [_DISINTEREST_RATE] * (blank.shape[1] + 1) + [0]
    )
    penalty = 2 * state.new_tensor([VECTOR_PENALTY] * blank.shape[1] + [_BIAS_PENALTY, 0])
    mean, square = torch.zeros_like(state), torch.zeros_like(state)
    for step in range(1, _STEPS + 1):
        direction = interest / interest.norm(dim=1, keepdim=True).clamp_(min=1e-12)
        shares = ((direction * radius) @ candidates.T).softmax(1)
        if saturation:
            saturate_(shares, one, expected).div_(shares.sum(1, keepdim=True))
        pull = shares @ candidates - target
        pull -= direction * (pull * direction).sum(1, keepdim=True)
        errors = rated.dots(disinterest, items.disinterest).sigmoid() - labels
        push = rated.multiply(errors, items.disinterest, plus=penalty * disinterest)
        gradient = torch.cat([pull, push], dim=1)
        mean.lerp_(gradient, 0.1)
        square.lerp_(gradient * gradient, 0.001)
        scale = (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        state.addcdiv_(mean * rates, square.sqrt().add_(1e-9), value=-scale)
    return Vectors(unit(interest) * radius, disinterest.contiguous())
