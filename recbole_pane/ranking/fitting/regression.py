"""The rule's weights, by a softmax regression on the users' shortlists."""

from collections.abc import Collection
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.data.accounts import USUAL_QUANTILE
from recbole_pane.ranking.fitting.shortlists import Shortlists
from recbole_pane.ranking.rule import Rule

_PULL_TO_START = 10.0
_MOST_STEPS = 20
_LEAST_STEP = 1e-3
_RANKS = 10  # of the nDCG whose gains the likes are given


def fitted(lists: Shortlists, start: Rule, free: Collection[str], signed: Collection[str]) -> Rule:
    """`start`, with the weights that best give the held-out likes the top of each list.

    Args:
        lists: The users' candidates.
        start: The weights are drawn towards its own.
        free: The terms to fit, and perhaps "gamma".
        signed: Those that may be negative. Any other that turns so is dropped.
    """
    has_hit = lists.hits.likes.any(1)
    if not has_hit.any():
        return start
    names = list(lists.names)
    values = lists.values[has_hit]
    if lists.disinterest is not None:
        names.append("gamma")
        penalties = -functional.softplus(lists.disinterest[has_hit])
        values = torch.cat([values, penalties[:, :, None]], dim=2)
    named = {**start.weights, "gamma": start.gamma}
    prior = values.new_tensor([named[name] for name in names])
    is_free = torch.tensor([name in free for name in names], device=values.device)
    must_be_positive = is_free & is_free.new_tensor([name not in signed for name in names])
    problem = _Softmax(values, lists.is_hidden[has_hit], _gains(lists)[has_hit], prior)
    weights = problem.solve(prior, is_free)
    while (is_negative := must_be_positive & (weights < 0)).any():
        is_free &= ~is_negative
        weights = problem.solve(weights.masked_fill(is_negative, 0), is_free)
    named |= {n: round(w, 3) for n, w in zip(names, weights.tolist(), strict=True) if n in free}
    gamma = named.pop("gamma")
    return replace(start, weights=named, gamma=gamma)


def _gains(lists: Shortlists) -> Tensor:
    """Each held-out like, over its user's ideal DCG. No user has more in all than a busy one."""
    hits = lists.hits
    ideal = (1 / torch.arange(2, _RANKS + 2, device=hits.likes.device).log2()).cumsum(0)
    gains = hits.likes / ideal[hits.n_likes.clamp(1, _RANKS) - 1, None]
    totals = gains.sum(1, keepdim=True)
    most = totals[totals > 0].quantile(USUAL_QUANTILE, interpolation="lower")
    return gains * (most / totals).clamp(max=1)


class _Softmax:
    """The cross-entropy of `gains` under a softmax of `values` @ w, plus the pull to `prior`."""

    def __init__(self, values: Tensor, is_hidden: Tensor, gains: Tensor, prior: Tensor) -> None:
        # A shift of a user's values changes nothing, and this one keeps float32's sums exact.
        self._values = values - values[:, :1]
        self._floor = torch.zeros_like(gains).masked_fill(is_hidden, -torch.inf)
        self._totals = gains.sum(1)
        self._observed = self._values.flatten(0, 1).T @ gains.flatten()
        self._prior = prior

    def _logits(self, weights: Tensor) -> Tensor:
        return self._values @ weights + self._floor

    def _loss(self, weights: Tensor) -> Tensor:
        fit = self._totals @ self._logits(weights).logsumexp(1) - self._observed @ weights
        return fit + _PULL_TO_START * (weights - self._prior).square().sum()

    def _newton_step(self, weights: Tensor, is_free: Tensor) -> Tensor:
        weighted = (
            self._values * (self._logits(weights).softmax(1) * self._totals[:, None])[..., None]
        )
        sums = weighted.sum(1)
        slopes = sums.sum(0) - self._observed + 2 * _PULL_TO_START * (weights - self._prior)
        curvature = weighted.flatten(0, 1).T @ self._values.flatten(0, 1)
        curvature -= sums.T @ (sums / self._totals[:, None])
        curvature *= is_free * is_free[:, None]
        curvature.diagonal().add_(2 * _PULL_TO_START)
        return torch.linalg.solve(curvature, slopes * is_free)

    def solve(self, weights: Tensor, is_free: Tensor) -> Tensor:
        """From `weights`, moving only those that `is_free` marks."""
        loss = self._loss(weights)
        for _ in range(_MOST_STEPS):
            step = self._newton_step(weights, is_free)
            while step.abs().max() > _LEAST_STEP and (lower := self._loss(weights - step)) > loss:
                step /= 2
            if not step.abs().max() > _LEAST_STEP:
                break
            weights = weights - step
            loss = lower
        return weights
