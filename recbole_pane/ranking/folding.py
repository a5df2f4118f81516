"""A rule's terms as one dot product and one stack of links."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.links import stacked
from recbole_pane.ranking.terms.base import ColumnTerm, LinkTerm, Term

if TYPE_CHECKING:
    from recbole_pane.ranking.kernels.integer_products import IntegerItems
    from recbole_pane.ranking.pane_scorer import PaneScorer


class FoldedUsers(NamedTuple):
    """The other side of `FoldedTerms`, for some users.

    Attributes:
        vectors: Their dot products with the items' are the total of the column terms.
        sources: For each link term.
        link_weights: For each link term, each user's weight.
    """

    vectors: Tensor
    sources: list[SparseMatrix]
    link_weights: list[Tensor]


class FoldedTerms:
    """The items' side of some `terms` of `scorer`, whatever their weights and the users."""

    def __init__(self, scorer: "PaneScorer", terms: list[Term]) -> None:
        self._terms = terms
        self.link_terms = [term for term in terms if isinstance(term, LinkTerm)]
        self.links: list[SparseMatrix] = [scorer.items.tables.of(term) for term in self.link_terms]
        columns = {
            term.name: term.item_columns(scorer) for term in terms if isinstance(term, ColumnTerm)
        }
        distinct = {id(each): each for each in columns.values()}
        self._group_of = {name: list(distinct).index(id(each)) for name, each in columns.items()}
        blank = torch.zeros(scorer.n_items, 1, device=scorer.device)
        self.vectors = torch.cat(list(distinct.values()), dim=1) if distinct else blank
        self.disinterest = scorer.items.vectors.disinterest

    def for_users(self, scorer: "PaneScorer", users: Tensor, weights: Tensor) -> FoldedUsers:
        """`weights` has a row for each of `users`, and a column for each term."""
        groups: dict[int, Tensor] = {}
        sources = []
        link_weights = []
        for term, weight in zip(self._terms, weights.T[:, :, None], strict=True):
            if isinstance(term, ColumnTerm):
                group = self._group_of[term.name]
                columns = term.user_columns(scorer, users) * weight
                groups[group] = groups[group] + columns if group in groups else columns
            elif isinstance(term, LinkTerm):
                sources.append(scorer.sources(term).select(users))
                link_weights.append(weight[:, 0])
        vectors = (
            torch.cat(list(groups.values()), 1) if groups else weights.new_zeros(len(users), 1)
        )
        return FoldedUsers(vectors, sources, link_weights)

    def spans(self, users: FoldedUsers) -> Tensor:
        """More than two totals can differ. A needlessly large one costs float32 the order."""
        largest = torch.linalg.vector_norm(users.vectors, dim=1) * self._longest
        parts = zip(self._strongest_links, users.sources, users.link_weights, strict=True)
        for term, (strongest, sources, weights) in zip(self.link_terms, parts, strict=True):
            sums = sources.pattern.multiply(sources.values.abs(), strongest)[:, 0]
            largest += weights.abs() * term.from_sums(sums)
        return 2 * largest + 1

    @cached_property
    def _longest(self) -> Tensor:
        return torch.linalg.vector_norm(self.vectors, dim=1).max()

    @cached_property
    def _strongest_links(self) -> list[Tensor]:
        """For each term, a column with the size of each item's strongest link."""
        return [
            torch.segment_reduce(
                links.values.abs(), "max", offsets=links.pattern.offsets, initial=0
            )[:, None]
            for links in self.links
        ]

    @cached_property
    def stacked_links(self) -> SparseMatrix:
        return stacked(self.links) if self.links else no_entries(0)

    @cached_property
    def mean_disinterest(self) -> Tensor:
        assert self.disinterest is not None
        return self.disinterest.mean(0)

    @cached_property
    def integers(self) -> "IntegerItems":
        return _as_integers(self.vectors)

    @cached_property
    def integers_with_disinterest(self) -> "IntegerItems":
        assert self.disinterest is not None
        return _as_integers(torch.cat([self.vectors, self.disinterest], dim=1))


def no_entries(n_rows: int) -> SparseMatrix:
    return SparseMatrix(SparsePattern(torch.zeros(n_rows + 1), torch.zeros(0)), torch.zeros(0))


def _as_integers(vectors: Tensor) -> "IntegerItems":
    from recbole_pane.ranking.kernels.integer_products import IntegerItems

    return IntegerItems(vectors)
