"""The shapes that a term of the rule can take."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor

from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.ranking.links import link_sums
from recbole_pane.ranking.pairs import Pairs

if TYPE_CHECKING:
    from recbole_pane.ranking.item_tables import ItemTables
    from recbole_pane.ranking.pane_scorer import PaneScorer


class Term(ABC):
    """One term of PANE-GNN's ranking rule. It holds no data of its own.

    Attributes:
        name: Its name in the rule, in `explain` and in a model file.
        start: Its weight before validation, for each scenario in which it has a part. The key
            `timeless` stands for `discover` where no validation row comes after the training rows.
            Under `cold` is the weight for a user with no likes, where it differs.
        plain_weight: Its weight where none is fitted.
        needs_times: Whether it has a part only where the rows have times.
        needs_catalogue: Whether it has a part only where there is a catalogue.
        is_popularity: Whether it makes a sound list for a user with no history.
        may_be_negative: Whether validation may give it a weight below 0.
    """

    name: ClassVar[str]
    start: ClassVar[Mapping[str, float]]
    plain_weight: ClassVar[float] = 0.0
    needs_times: ClassVar[bool] = False
    needs_catalogue: ClassVar[bool] = False
    is_popularity: ClassVar[bool] = False
    may_be_negative: ClassVar[bool] = False

    def applies(self, tables: "ItemTables") -> bool:
        """Whether the data behind `tables` has what it needs."""
        if self.needs_catalogue and not tables.has_catalogue:
            return False
        return tables.has_times or not self.needs_times

    def table(self, tables: "ItemTables") -> Tensor | SparseMatrix | None:
        """What it works out from the training rows of `tables`, once. A model file keeps it."""
        return None

    def weight_at(self, novelty: float, weights: Mapping[str, float]) -> float:
        """Its weight for a request with this `novelty`, given the rule's `weights`."""
        return weights.get(self.name, 0.0)

    @abstractmethod
    def values(self, scorer: "PaneScorer", users: Tensor, pairs: Pairs) -> Tensor:
        """For the `pairs` of these `users` of `scorer`."""


class ColumnTerm(Term):
    """The dot product of some columns for the user and some for the item."""

    @abstractmethod
    def user_columns(self, scorer: "PaneScorer", users: Tensor) -> Tensor:
        """A row for each of these `users` of `scorer`."""

    @abstractmethod
    def item_columns(self, scorer: "PaneScorer") -> Tensor:
        """A row for each item of `scorer`. Terms that give the same tensor share its product."""

    def values(self, scorer: "PaneScorer", users: Tensor, pairs: Pairs) -> Tensor:
        """For the `pairs` of these `users` of `scorer`."""
        return pairs.dots(self.user_columns(scorer, users), self.item_columns(scorer))


class PriorTerm(ColumnTerm):
    """A value for each item, whoever the user is. Its `table` is one column of them."""

    def user_columns(self, scorer: "PaneScorer", users: Tensor) -> Tensor:
        return torch.ones(len(users), 1, device=users.device)

    def item_columns(self, scorer: "PaneScorer") -> Tensor:
        return scorer.items.tables.of(self)

    def weight_at(self, novelty: float, weights: Mapping[str, float]) -> float:
        weight = weights.get(self.name, 0.0)
        return min(weight, (1 - novelty) * weight)

    def values(self, scorer: "PaneScorer", users: Tensor, pairs: Pairs) -> Tensor:
        of_users = pairs.of_users(self.user_columns(scorer, users)[:, 0])
        return of_users * pairs.of_items(self.item_columns(scorer)[:, 0])


class LinkTerm(Term):
    """Σ_j S_uj·L_ji, over the items j of a user's history. Its `table` is L, items by items.

    Attributes:
        is_logarithmic: Whether the term is ln(1 + that sum).
    """

    is_logarithmic: ClassVar[bool] = False

    @abstractmethod
    def sources(self, scorer: "PaneScorer") -> SparseMatrix:
        """S, with a row for each user of `scorer`."""

    def from_sums(self, sums: Tensor) -> Tensor:
        """The term's values, from its `sums`."""
        return sums.log1p() if self.is_logarithmic else sums

    def values(self, scorer: "PaneScorer", users: Tensor, pairs: Pairs) -> Tensor:
        """For the `pairs` of these `users` of `scorer`."""
        sources = scorer.sources(self).select(users)
        return self.from_sums(link_sums(sources, scorer.items.tables.of(self), pairs))
