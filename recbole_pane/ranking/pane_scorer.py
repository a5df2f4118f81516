"""PANE-GNN's scorer, which has every term of the rule."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import DISLIKE
from recbole_pane.data.times import NO_TIME
from recbole_pane.data.weights import interest_weights
from recbole_pane.nn.blocks import slices
from recbole_pane.nn.pane.ordinal import Levels
from recbole_pane.nn.pane.vectors import Vectors, with_bias
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern, row_offsets
from recbole_pane.ranking.catalogue import Catalogue
from recbole_pane.ranking.cells import ALL_ITEMS, Cells
from recbole_pane.ranking.compiled import numba_pays
from recbole_pane.ranking.histories import FoldIn, Losses
from recbole_pane.ranking.lists import TopLists
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.neighbours import Neighbours
from recbole_pane.ranking.pruning import LONGEST_LIST, USERS_IN_A_CALL, FoldedUsers, pruned_top
from recbole_pane.ranking.rule import Rule, Terms
from recbole_pane.ranking.scorer import Known, Scorer

# The disinterest of every item, to a model that has never met a dislike.
_UNINFORMED_DISINTEREST = -2.0


class PaneScorer(Scorer):
    """Ranks from interest and disinterest vectors, and folds in new users.

    Args:
        known: The users' rows.
        users: The users' vectors.
        fold_in: The items, and how a history gets its vectors.
        is_current: Whether the trend applies to each user. By default it does to all.
    """

    kind = "pane"

    def __init__(
        self, known: Known, users: Vectors, fold_in: FoldIn, is_current: Tensor | None = None
    ) -> None:
        super().__init__(known)
        self.is_current = is_current
        self.users = users
        self.fold_in = fold_in
        self.catalogue = fold_in.catalogue

    @classmethod
    def of(
        cls,
        known: Known,
        users: Vectors,
        items: Vectors,
        losses: Losses,
        levels: Levels,
        neighbours: Neighbours | None = None,
    ) -> Self:
        radius = torch.linalg.vector_norm(users.interest, dim=1).mean()
        catalogue = Catalogue(items, known.rows, neighbours)
        return cls(known, users, FoldIn(catalogue, losses, levels, radius))

    def state(self) -> dict[str, Any]:
        items = self.catalogue.vectors
        neighbours = self.catalogue.found_neighbours
        return {
            "users": [self.users.interest, self.users.disinterest],
            "items": [items.interest, items.disinterest],
            "losses": asdict(self.fold_in.losses),
            "levels": asdict(self.fold_in.levels),
            "neighbours": neighbours and [neighbours.items, neighbours.weights],
        }

    @classmethod
    def from_state(cls, known: Known, state: Mapping[str, Any]) -> Self:
        return cls.of(
            known,
            Vectors(*state["users"]),
            Vectors(*state["items"]),
            Losses(**state["losses"]),
            Levels(**state["levels"]),
            Neighbours(*state["neighbours"]) if state["neighbours"] else None,
        )

    def prepare(self, rule: Rule) -> None:
        if self._has_residuals(rule):
            _ = self.catalogue.neighbours

    def item_vectors(self) -> Tensor:
        return self.catalogue.vectors.interest

    def terms(self, users: Tensor, rule: Rule, cells: Cells = ALL_ITEMS) -> Terms:
        catalogue = self.catalogue
        own = self.users[users]
        terms: dict[str, Any] = {"interest": cells.dots(own.interest, catalogue.vectors.interest)}
        if rule.has_prior:
            terms["n_likes"] = cells.of_users(self.n_likes.index_select(0, users))
            terms["popularity"] = cells.of_items(catalogue.popularity)
        if rule.trend_weight:
            terms["trend"] = cells.of_items(catalogue.trend(rule.trend_half_life))
        if rule.trend_weight and self.is_current is not None:
            terms["trend"] = terms["trend"] * cells.of_users(self.is_current[users])
        if own.disinterest is not None and catalogue.vectors.disinterest is not None:
            terms["disinterest"] = cells.dots(own.disinterest, catalogue.vectors.disinterest)
        if self._has_residuals(rule):
            residuals = self.residuals.select(users)
            terms["residual"] = catalogue.neighbours.mean_residuals(residuals, cells)
        if rule.cut < math.inf:
            terms["span"] = cells.of_users(self.folded(users, rule).spans)
        return Terms(**terms)

    def top(self, users: Tensor, rule: Rule, k: int, mask: Mask) -> TopLists:
        if k > LONGEST_LIST or not numba_pays(len(users) * self.n_items, self.device):
            return super().top(users, rule, k, mask)
        lists = []
        for block in slices(len(users), USERS_IN_A_CALL):
            folded = self.folded(users[block], rule)
            residuals = self.residuals.select(users[block]) if self._has_residuals(rule) else None
            lists.append(pruned_top(folded, residuals, self.catalogue, rule, k, mask[block]))
        return TopLists.joined(lists)

    def folded(self, users: Tensor, rule: Rule) -> FoldedUsers:
        """Vectors whose dot products with `Catalogue.folded` are the score before the penalty."""
        own = self.users[users]
        n_likes = self.n_likes.index_select(0, users)[:, None]
        one = torch.ones_like(n_likes)
        # The rule is linear in its terms, so it weighs vectors as it weighs their scores.
        trend = one if self.is_current is None else one * self.is_current[users, None]
        terms = Terms(own.interest, n_likes, one if rule.has_prior else None, trend)
        parts = rule.contributions(terms)
        vectors = torch.cat(list(parts.values()), dim=1)
        # The smallest that is sure to be enough, since a large one costs float32 the order.
        longest = self.catalogue.folded(rule).longest
        spans = 2 * torch.linalg.vector_norm(vectors, dim=1) * longest + 1
        return FoldedUsers(vectors, own.disinterest, spans)

    def for_histories(self, histories: Interactions, trained: Tensor) -> "PaneScorer":
        known = self._known_from(histories, trained)
        users = self.fold_in(histories, known.n_users)
        is_current = self._is_current(histories, trained)
        if users.disinterest is not None or not (histories.signs == DISLIKE).any():
            return PaneScorer(known, users, self.fold_in, is_current)
        # A dislike still counts against its neighbours.
        blank = users.interest.new_zeros(known.n_users)
        disinterest = with_bias(users.interest[:, :0], blank, of_users=True)
        return PaneScorer(known, Vectors(users.interest, disinterest), self._uninformed, is_current)

    def _is_current(self, histories: Interactions, trained: Tensor) -> Tensor | None:
        """False for a stranger whose history ended before the latest training rows began.

        A real newcomer has rated since. Such a history comes from elsewhere, or is a test on the
        past, and what this catalogue's users meet this week says little about it.
        """
        start = self.catalogue.start_of_present
        if start is None or histories.times is None:
            return None
        is_recent = (histories.times >= start) | (histories.times == NO_TIME)
        has_recent_row = histories.users[is_recent].bincount(minlength=len(trained)) > 0
        has_no_row = histories.users.bincount(minlength=len(trained)) == 0
        return has_recent_row | has_no_row | (trained > 0)

    @cached_property
    def _uninformed(self) -> FoldIn:
        interest = self.catalogue.vectors.interest
        bias = interest.new_full((self.n_items,), _UNINFORMED_DISINTEREST)
        items = Vectors(interest, with_bias(interest[:, :0], bias, of_users=False))
        fold_in = self.fold_in
        catalogue = Catalogue(items, self.catalogue.rows, None)
        return FoldIn(catalogue, fold_in.losses, fold_in.levels, fold_in.radius)

    def _has_residuals(self, rule: Rule) -> bool:
        return bool(rule.neighbour_weight) and self.users.disinterest is not None

    @cached_property
    def n_likes(self) -> Tensor:
        """For each user. An item only seen counts as its share of a like."""
        rows = self.known.rows
        unweighted = Interactions(rows.users, rows.items, rows.ratings, rows.signs)
        counts = interest_weights(unweighted, 0.0, self.fold_in.losses.seen_weight)
        return counts.new_zeros(self.n_users).index_add_(0, rows.users, counts)

    @cached_property
    def residuals(self) -> SparseMatrix:
        """For each like and dislike, how much worse it is than its disinterest score expects."""
        users = self.users.disinterest
        items = self.catalogue.vectors.disinterest
        assert users is not None and items is not None
        rows = self.known.rows
        rows = rows[rows.is_signed]
        pattern = SparsePattern(row_offsets(rows.users, self.n_users), rows.items)
        bounds = self.fold_in.levels.bounds(rows.ratings, rows.signs == DISLIKE)
        return SparseMatrix(pattern, bounds.residuals(pattern.dots(users, items)))
