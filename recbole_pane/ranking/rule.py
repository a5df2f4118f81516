"""The ranking rule. docs/ranking.md explains each term.

    score = a·s + (1 − a + ρ)·π + β·trend − γ·softplus(t′),    t′ = t + b·residual

An item whose t′ reaches the cut is filtered: it scores below every kept item, but stays finite
and in order.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Scores(NamedTuple):
    total: Tensor
    disinterest: Tensor | None  # t′


@dataclass(frozen=True)
class Terms:
    """What the rule weighs, in shapes that broadcast together. None is a term that is absent."""

    interest: Tensor  # s
    n_likes: Tensor | None = None  # the user's
    popularity: Tensor | None = None  # π
    trend: Tensor | None = None
    disinterest: Tensor | None = None  # t
    residual: Tensor | None = None  # how much worse than t the user found the item's neighbours
    span: Tensor | float = 0.0  # more than the terms before the penalty can differ between items


@dataclass(frozen=True)
class Rule:
    """The rule's weights. With none of them, a score is the interest alone."""

    gamma: float = 0.0
    delta: float | None = None  # None filters nothing
    calibrated: bool = False  # whether δ is a probability, rather than a value of t
    neighbour_weight: float = 0.0  # b
    prior_strength: float = 0.0  # k, in a = n / (n + k) for a user with n likes
    personal_limit: float = 1.0  # the most that a can be
    popularity_weight: float = 0.0  # ρ
    trend_weight: float = 0.0  # β
    trend_half_life: float = 0.02  # as a share of all rows

    @property
    def cut(self) -> float:
        if self.delta is None or (self.calibrated and self.delta >= 1):
            return math.inf
        return math.log(self.delta / (1 - self.delta)) if self.calibrated else self.delta

    @property
    def has_prior(self) -> bool:
        return bool(self.prior_strength or self.popularity_weight) or self.personal_limit < 1

    def personal_share(self, n_likes: Tensor) -> Tensor:
        if not self.prior_strength:
            return torch.full_like(n_likes, self.personal_limit)
        return (n_likes / (n_likes + self.prior_strength)).clamp_(max=self.personal_limit)

    def contributions(self, terms: Terms) -> dict[str, Tensor]:
        """What each term adds to the score, before the penalty for a likely dislike."""
        parts = {"interest": terms.interest}
        if terms.n_likes is not None and terms.popularity is not None:
            share = self.personal_share(terms.n_likes)
            parts["interest"] = share * terms.interest
            parts["popularity"] = (1 + self.popularity_weight - share) * terms.popularity
        if terms.trend is not None and self.trend_weight:
            parts["trend"] = self.trend_weight * terms.trend
        return parts

    def disinterest(self, terms: Terms) -> Tensor | None:
        if terms.disinterest is None or terms.residual is None:
            return terms.disinterest
        return torch.add(terms.disinterest, terms.residual, alpha=self.neighbour_weight)

    def apply(self, terms: Terms) -> Scores:
        first, *others = self.contributions(terms).values()
        total = sum(others, first)
        disinterest = self.disinterest(terms)
        if disinterest is not None and self.gamma:
            total = torch.sub(total, functional.softplus(disinterest), alpha=self.gamma)
        if disinterest is not None and self.cut < math.inf:
            total = total - (disinterest >= self.cut) * terms.span
        return Scores(total, disinterest)
