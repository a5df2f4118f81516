"""Chooses the rule's weights on validation rows. None of them needs retraining."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.data.signs import DISLIKE
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.candidates import Candidates, Yardstick
from recbole_pane.ranking.metrics import SIGNED_TOP_K_METRICS
from recbole_pane.ranking.newcomers import newcomer_candidates
from recbole_pane.ranking.pane_scorer import PaneScorer
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import Scorer
from recbole_pane.ranking.stage import Ranker

DEFAULT_GAMMA = 1.5
DEFAULTS: dict[str, float | None] = {
    "gamma": DEFAULT_GAMMA,
    "delta": None,
    "neighbour_weight": 2.8,
    "prior_strength": 0.25,
    "popularity_weight": 0.0,
    "trend_weight": 0.0,
    "trend_half_life": 0.02,
    "personal_limit": 1.0,
}
# In order of preference, for values that validation cannot tell apart.
OPTIONS: dict[str, tuple[float | None, ...]] = {
    "gamma": (1.5, 1.0, 2.0, 0.5, 3.0, 0.25, 4.0, 0.0, 8.0),
    "delta": (None, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5),
    # Beyond 3, one like brings hardly any of its neighbours.
    "prior_strength": (2.0, 3.0, 1.0, 0.5, 0.25),
    "popularity_weight": (0.0, 0.15, 0.35, 0.6, 1.0),
    "trend_weight": (1.5, 1.0, 0.5, 2.0, 0.0),
    "trend_half_life": (0.01, 0.005, 0.02, 0.04),
    "personal_limit": (0.5, 0.7, 0.35, 1.0),
}
# Only rows from after the training period can speak for or against these. With none, time
# has no part in the rule.
TIME_DEFAULTS = {"trend_weight": 0.5, "personal_limit": 0.5}
# In standard errors of the users' gains.
NOISE = 1.645
_FEWEST_USERS = 20
# Of the score. A weight that changes few lists has hardly any noise, so any gain would pass.
_LEAST_GAIN = 0.01
# A more cautious rule prefers items that the default's candidates lack.
_GAMMA_WITHIN_REACH = 2.0
# The default is for a metric that counts dislikes against a list. Any other asks for less.
_GAMMA_FOR_LIKES_ALONE = 0.5
# The standard deviation of our belief in the default b, before any validation row.
_NEIGHBOUR_WEIGHT_DOUBT = 0.3
# With less, a dislike would no longer be sure to lower its neighbours.
_LEAST_NEIGHBOUR_WEIGHT = 2.0
_MOST_CALIBRATION_ROWS = 200_000


@dataclass(frozen=True)
class Validation:
    held_out: HeldOut
    yardstick: Yardstick
    seed: int


def choose_rule(ranker: Ranker, names: Collection[str], validation: Validation) -> Rule:
    """The ranker's rule, with those of the named weights changed that gain beyond the noise."""
    scorer = ranker.scorer
    rule = ranker.rule
    if not (names and isinstance(scorer, PaneScorer)):
        return rule
    if scorer.users.disinterest is None:
        names = set(names) - {"neighbour_weight", "gamma", "delta"}
    if "neighbour_weight" in names:
        rule = replace(rule, neighbour_weight=_neighbour_weight(ranker, validation.held_out))
    earlier, later = split_in_time(scorer, validation.held_out)
    yardstick = validation.yardstick
    held_out = earlier or validation.held_out
    rule, candidates = choose_filter(Ranker(scorer, rule), names, held_out, yardstick)
    if "prior_strength" in names:
        newcomers = newcomer_candidates(scorer, rule, held_out, yardstick, validation.seed)
        rule = _improved(rule, {"prior_strength"}, [candidates, newcomers])
    if later is None:
        return rule
    for_the_future: dict[str, Any] = {n: value for n, value in TIME_DEFAULTS.items() if n in names}
    rule = replace(rule, **for_the_future)
    lists = [Candidates.of(Ranker(scorer, rule), later, yardstick)]
    rule = _improved(rule, {"trend_weight", "trend_half_life"}.intersection(names), lists)
    return _improved(rule, {"personal_limit"}.intersection(names), lists)


def choose_filter(
    ranker: Ranker, names: Collection[str], held_out: HeldOut, yardstick: Yardstick
) -> tuple[Rule, Candidates]:
    """γ, ρ and δ, which any scorer can take, and the lists on which they were chosen."""
    rule = ranker.rule
    if "gamma" in names and yardstick.metric not in SIGNED_TOP_K_METRICS:
        rule = replace(rule, gamma=_GAMMA_FOR_LIKES_ALONE)
    candidates = Candidates.of(Ranker(ranker.scorer, rule), held_out, yardstick)
    rule = _improved(rule, {"gamma"}.intersection(names), [candidates])
    if "gamma" in names and rule.gamma > _GAMMA_WITHIN_REACH:
        candidates = Candidates.of(Ranker(ranker.scorer, rule), held_out, yardstick)
        rule = _improved(rule, {"gamma"}, [candidates])
    for name in ("popularity_weight", "delta"):
        rule = _improved(rule, {name}.intersection(names), [candidates])
    return rule, candidates


def without_time(rule: Rule) -> Rule:
    """The rule for rows from the training period."""
    timeless: dict[str, Any] = {name: DEFAULTS[name] for name in TIME_DEFAULTS}
    return replace(rule, **timeless)


def split_in_time(scorer: Scorer, held_out: HeldOut) -> tuple[HeldOut | None, HeldOut | None]:
    """The rows from the training period, and those from after it; None where there are none."""
    rows = held_out.signed_rows
    trained = scorer.known.rows.times
    if rows.times is None or trained is None:
        return held_out, None
    # The latest training rows may tie with the first that are held out.
    is_later = (rows.times >= trained.max()) & (rows.times > trained.min())
    if is_later.sum() < max(1, len(rows) // 10):
        return held_out, None
    if is_later.all():
        return None, held_out
    masked = held_out.masked.rows.joined(rows[~is_later])
    later = HeldOut.of(rows[is_later], ItemLists(masked, scorer.n_users))
    return HeldOut.of(rows[~is_later], held_out.masked), later


def _improved(rule: Rule, names: set[str], lists: list[Candidates]) -> Rule:
    """The best of all combinations of the named weights."""
    if not names:
        return rule
    options: list[list[Any]] = [
        [(name, value) for value in OPTIONS[name]] for name in sorted(names, reverse=True)
    ]
    others = (replace(rule, **dict(values)) for values in itertools.product(*options))
    rules = [rule, *(other for other in others if other != rule)]
    values = torch.stack([torch.cat([each.judge(rule) for each in lists]) for rule in rules])
    return rules[best_beyond_noise(values)]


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


def _neighbour_weight(ranker: Ranker, held_out: HeldOut) -> float:
    """By logistic regression, drawn towards the default."""
    n_users = len(held_out.users) * _MOST_CALIBRATION_ROWS // len(held_out.signed.rows)
    held_out = held_out.sample(max(1, n_users), 0)
    rows = held_out.signed_rows
    offsets = functional.pad(held_out.signed.sizes[held_out.users].cumsum(0), (1, 0))
    terms = ranker.listed_terms(held_out.users, SparsePattern(offsets, rows.items))
    assert terms.disinterest is not None and terms.residual is not None
    default = ranker.rule.neighbour_weight
    plain = terms.disinterest
    residuals = terms.residual.double()
    disliked = (rows.signs == DISLIKE).double()
    precision = _NEIGHBOUR_WEIGHT_DOUBT**-2
    weight = default
    for _ in range(4):
        chances = (plain + weight * residuals).sigmoid()
        slope = float((chances - disliked) @ residuals) + precision * (weight - default)
        curvature = float((chances * (1 - chances)) @ residuals.square()) + precision
        weight -= slope / curvature
    is_beyond_noise = abs(weight - default) > NOISE * curvature**-0.5
    return round(max(weight, _LEAST_NEIGHBOUR_WEIGHT), 1) if is_beyond_noise else default
