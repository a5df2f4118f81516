"""The items' side of PANE-GNN's ranking, which trained and new users share."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.nn.pane.vectors import Vectors
from recbole_pane.ranking import priors
from recbole_pane.ranking.neighbours import Neighbours
from recbole_pane.ranking.rule import Rule

if TYPE_CHECKING:
    from recbole_pane.ranking.integer_products import IntegerItems

_PRESENT_SHARE = 0.05


class Catalogue:
    """Each part is worked out when a rule first asks for it."""

    def __init__(self, vectors: Vectors, rows: Interactions, neighbours: Neighbours | None) -> None:
        self.vectors = vectors
        self.rows = rows
        self.found_neighbours = neighbours
        self._trends: dict[float, Tensor] = {}
        self._folded: dict[tuple[bool, float], FoldedItems] = {}

    @property
    def neighbours(self) -> Neighbours:
        if self.found_neighbours is None:
            self.found_neighbours = Neighbours.of(self.vectors.interest)
        return self.found_neighbours

    @cached_property
    def popularity(self) -> Tensor:
        return priors.like_counts(self.rows, len(self.vectors)).log1p()

    @cached_property
    def _ages(self) -> Tensor | None:
        return None if self.rows.times is None else priors.ages(self.rows.times)

    @cached_property
    def start_of_present(self) -> int | None:
        """The time from which the latest rows date."""
        times = self.rows.times
        if times is None:
            return None
        return int(times.kthvalue(math.ceil(len(times) * (1 - _PRESENT_SHARE))).values)

    def trend(self, half_life: float) -> Tensor:
        if self._ages is None:
            return torch.zeros_like(self.popularity)
        if half_life not in self._trends:
            n_items = len(self.vectors)
            self._trends[half_life] = priors.trend(self.rows, self._ages, n_items, half_life)
        return self._trends[half_life]

    @cached_property
    def mean_disinterest(self) -> Tensor:
        assert self.vectors.disinterest is not None
        return self.vectors.disinterest.mean(0)

    def folded(self, rule: Rule) -> "FoldedItems":
        key = rule.has_prior, rule.trend_half_life if rule.trend_weight else 0.0
        if key not in self._folded:
            columns = [self.vectors.interest]
            if rule.has_prior:
                columns.append(self.popularity[:, None])
            if rule.trend_weight:
                columns.append(self.trend(rule.trend_half_life)[:, None])
            self._folded[key] = FoldedItems(torch.cat(columns, dim=1), self.vectors.disinterest)
        return self._folded[key]


@dataclass(frozen=True)
class FoldedItems:
    """`vectors` are the interest vectors, then the popularity and the trend where they count."""

    vectors: Tensor
    disinterest: Tensor | None

    @cached_property
    def longest(self) -> Tensor:
        return torch.linalg.vector_norm(self.vectors, dim=1).max()

    @cached_property
    def alone(self) -> "IntegerItems":
        return _as_integers(self.vectors)

    @cached_property
    def with_disinterest(self) -> "IntegerItems":
        assert self.disinterest is not None
        return _as_integers(torch.cat([self.vectors, self.disinterest], dim=1))


def _as_integers(vectors: Tensor) -> "IntegerItems":
    from recbole_pane.ranking.integer_products import IntegerItems

    return IntegerItems(vectors)
