"""The ranking rule. docs/ranking.md explains each term.

    score = Σ_k w_k·term_k − γ·softplus(t′),    t′ = t + b·residual

An item whose t′ reaches the cut is filtered: it scores below every kept item, but stays finite
and in order.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from torch import Tensor
from torch.nn import functional

Weights = Mapping[str, float]


class Scores(NamedTuple):
    total: Tensor
    disinterest: Tensor | None  # t′


@dataclass(frozen=True)
class Rule:
    """The rule's weights. With none given, a score is the interest alone.

    Attributes:
        weights: Of each term, by name. A term that is not named has none.
        cold_weights: Those that differ for a user with no likes.
        gamma: γ.
        delta: δ; None filters nothing.
        calibrated: Whether δ is a probability, rather than a value of t.
        neighbour_weight: b.
        scenarios: For each scenario but `discover`, the fields in which its rule differs.
    """

    weights: Weights = field(default_factory=lambda: {"interest": 1.0})
    cold_weights: Weights = field(default_factory=dict)
    gamma: float = 0.0
    delta: float | None = None
    calibrated: bool = False
    neighbour_weight: float = 0.0
    scenarios: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def cut(self) -> float:
        if self.delta is None or (self.calibrated and self.delta >= 1):
            return math.inf
        return math.log(self.delta / (1 - self.delta)) if self.calibrated else self.delta

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of the terms that count for some user."""
        named = {**self.weights, **self.cold_weights}
        return tuple(n for n in named if self.weights.get(n) or self.cold_weights.get(n))

    def weight_table(self) -> tuple[tuple[float, ...], ...]:
        """The weights of `names`: a row for users with likes, and one for those without."""
        rows = self.weights, {**self.weights, **self.cold_weights}
        return tuple(tuple(float(row.get(name, 0)) for name in self.names) for row in rows)

    def with_scenario(self, name: str, rule: "Rule") -> "Rule":
        """This rule, which keeps `rule` for the scenario `name`."""
        own = {part: getattr(rule, part) for part in ("weights", "cold_weights", "gamma")}
        return replace(self, scenarios={**self.scenarios, name: own})

    def of_scenario(self, name: str) -> "Rule":
        return replace(self, **self.scenarios[name])

    def with_choices(self, other: "Rule", names: Collection[str]) -> "Rule":
        """This rule, with the `other`'s value for each term or field among `names`."""
        fields = {name: getattr(other, name) for name in names if hasattr(other, name)}
        if len(fields) == len(names):
            return replace(self, **fields)
        weights = {name: weight for name, weight in other.weights.items() if name in names}
        weights |= {name: weight for name, weight in self.weights.items() if name not in names}
        fields |= {"cold_weights": other.cold_weights, "scenarios": other.scenarios}
        return replace(self, weights=weights, **fields)

    def apply(self, total: Tensor, disinterest: Tensor | None, spans: Tensor | float) -> Scores:
        """From the weighted terms' `total`, which differs between items by less than `spans`."""
        if disinterest is not None and self.gamma:
            total = total.sub(functional.softplus(disinterest), alpha=self.gamma)
        if disinterest is not None and self.cut < math.inf:
            total = total - (disinterest >= self.cut) * spans
        return Scores(total, disinterest)
