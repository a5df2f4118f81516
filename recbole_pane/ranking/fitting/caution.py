"""The weights that only dislikes can speak for: γ, δ and the neighbours'."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.data.accounts import account_weights
from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.signs import DISLIKE
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.fitting.shortlists import Shortlists
from recbole_pane.ranking.metrics import NOISE, TopKMetric
from recbole_pane.ranking.ranker import Ranker, in_blocks
from recbole_pane.ranking.rule import Rule

# γ is in units of the weight of the user's taste.
USUAL_GAMMA = 1.5
# That is for a metric that counts dislikes against a list. Any other asks for less.
GAMMA_FOR_LIKES_ALONE = 0.5
# Trends bring in items that are far from the user's taste. With the usual γ, a dislike of one would
# raise its neighbours as often as it lowered them.
FURTHER_CAUTION = {"discover": 2}
USUAL_NEIGHBOUR_WEIGHT = 2.8
# In order of preference, for values that validation cannot tell apart.
GAMMAS = (1.5, 1.0, 2.0, 0.5, 3.0, 0.25, 4.0, 0.0, 8.0)
DELTAS = (None, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5)

_FEWEST_USERS = 20
# Of the score. A weight that changes few lists has hardly any noise, so any gain would pass.
_LEAST_GAIN = 0.01
# The standard deviation of our belief in the usual b, before any validation row.
_NEIGHBOUR_WEIGHT_DOUBT = 0.3
# With less, a dislike would no longer be sure to lower its neighbours.
_LEAST_NEIGHBOUR_WEIGHT = 2.0
_MOST_CALIBRATION_ROWS = 200_000


def improved(
    rule: Rule, name: str, options: list[Any], lists: Shortlists, metric: TopKMetric
) -> Rule:
    """`rule`, with the best of the `options` for its field `name`."""
    rules = [rule, *(replace(rule, **{name: value}) for value in options)]
    return rules[best_beyond_noise(torch.stack([lists.judge(each, metric) for each in rules]))]


def best_beyond_noise(values: Tensor) -> int:
    """Of the rows of per-user `values` that clearly beat row 0, the first that is as good as any.

    The very best would follow the noise, and change from one night's fit to the next.
    """
    values = values[:, ~values[0].isnan()]
    if values.shape[1] < _FEWEST_USERS:
        return 0
    gains, errors = _mean_and_error(values - values[0])
    is_clear = gains > (NOISE * errors).clamp(min=_LEAST_GAIN * values[0].mean().abs())
    if not is_clear.any():
        return 0
    best = gains.masked_fill(~is_clear, -torch.inf).argmax()
    losses, errors = _mean_and_error(values[best] - values)
    return int((is_clear & (losses <= errors)).nonzero()[0])


def _mean_and_error(differences: Tensor) -> tuple[Tensor, Tensor]:
    return differences.mean(1), differences.std(1) / differences.shape[1] ** 0.5


def neighbour_weight(ranker: Ranker, held_out: HeldOut) -> float:
    """By logistic regression, drawn towards the usual one."""
    scorer = ranker.scorer
    n_users = len(held_out.users) * _MOST_CALIBRATION_ROWS // len(held_out.signed.rows)
    held_out = held_out.sample(max(1, n_users), 0)
    rows = held_out.signed_rows
    offsets = functional.pad(held_out.signed.sizes[held_out.users].cumsum(0), (1, 0))
    blocks = in_blocks(scorer, held_out.users, SparsePattern(offsets, rows.items))
    plain = torch.cat([scorer.disinterest(*block) for block in blocks])
    residuals = torch.cat([scorer.mean_residuals(*block) for block in blocks]).double()
    weighted = residuals * account_weights(rows.users)
    disliked = (rows.signs == DISLIKE).double()
    precision = _NEIGHBOUR_WEIGHT_DOUBT**-2
    weight = usual = USUAL_NEIGHBOUR_WEIGHT
    for _ in range(4):
        chances = (plain + weight * residuals).sigmoid()
        slope = float((chances - disliked) @ weighted) + precision * (weight - usual)
        curvature = float((chances * (1 - chances)) @ (residuals * weighted)) + precision
        weight -= slope / curvature
    is_beyond_noise = abs(weight - usual) > NOISE * curvature**-0.5
    return round(max(weight, _LEAST_NEIGHBOUR_WEIGHT), 1) if is_beyond_noise else usual
