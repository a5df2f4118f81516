"""PANE-GNN's scorer, which has every term of the rule."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from recbole_pane.data.catalogue import Catalogue
from recbole_pane.data.dataset import Dataset
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.order import places_from_the_end
from recbole_pane.data.signs import DISLIKE, LIKE, SEEN
from recbole_pane.data.times import NO_TIME
from recbole_pane.errors import PaneError
from recbole_pane.nn.blocks import slices
from recbole_pane.nn.division import Division
from recbole_pane.nn.pane.vectors import Vectors, with_bias
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.ranking.fold_in import FoldIn
from recbole_pane.ranking.folding import FoldedTerms, FoldedUsers
from recbole_pane.ranking.item_tables import DECAY, REACH, ItemTables, by_user
from recbole_pane.ranking.items import Items, mean_length
from recbole_pane.ranking.kernels import numba_pays
from recbole_pane.ranking.links import link_sums
from recbole_pane.ranking.lists import TopLists
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.neighbours import SHRINKAGE
from recbole_pane.ranking.pairs import Pairs
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import DislikeShares, Scorer, interest_arrays
from recbole_pane.ranking.terms import TERMS, terms_of
from recbole_pane.ranking.terms.alike import Alike
from recbole_pane.ranking.terms.base import LinkTerm, Term

_LONGEST_BOUNDED_LIST = 400  # a longer one is slow to keep in order
_USERS_IN_A_SEARCH = 8192
_PRESENT_SHARE = 0.05
_ROUGH_SOFTMAX_KEYS = 512


class PaneScorer(Scorer):
    """Ranks from interest and disinterest vectors, and folds in new users.

    Args:
        data: The users' rows.
        users: The users' vectors.
        items: The items' side.
        is_current: Whether trends apply to each user. By default they do to all.
    """

    kind = "pane"

    def __init__(
        self, data: Dataset, users: Vectors, items: Items, is_current: Tensor | None = None
    ) -> None:
        super().__init__(data)
        self.users = users
        self.items = items
        self.is_current = is_current
        self._sources: dict[str, SparseMatrix] = {}

    def state(self) -> dict[str, Any]:
        state = {"users": [self.users.interest, self.users.disinterest], **self.items.state()}
        if self.items.trained is not None:
            state["unrated_ids"] = self.data.items.text_array[len(self.items.trained) :]
        return state

    @classmethod
    def from_state(cls, data: Dataset, state: Mapping[str, Any]) -> Self:
        users = Vectors(*state["users"])
        if "unrated_ids" in state:
            data = data.with_unrated_items(state["unrated_ids"])
        return cls(data, users, Items.from_state(data, state, mean_length(users)))

    @property
    def uses_catalogue(self) -> bool:
        return self.items.tables.has_catalogue

    def with_catalogue(self, catalogue: Catalogue) -> "PaneScorer":
        n_trained = len(self.items.trained or self.items.vectors)
        items = self.data.items.take(np.arange(n_trained))
        data = replace(self.data, items=items, catalogue=catalogue).with_unrated_items()
        tables = ItemTables(data, self.items.tables.settings)
        return PaneScorer(data, self.users, self.items.with_catalogue(tables))

    def feature_links(self) -> SparseMatrix | None:
        return self.items.feature_links

    def prepare(self, rule: Rule) -> None:
        if self.uses_catalogue:
            self.items.tables.complete([Alike()])
        if rule.neighbour_weight and self.has_disinterest:
            _ = self.items.neighbours
        rules = (rule, *map(rule.of_scenario, rule.scenarios))
        self.items.tables.complete(self._term(name) for each in rules for name in each.names)

    def item_vectors(self) -> Tensor:
        return self.items.vectors.interest

    @property
    def terms(self) -> Mapping[str, Term]:
        return terms_of(self.items.tables)

    def _term(self, name: str) -> Term:
        if name not in TERMS:
            raise PaneError(
                f"The rule has a term {name!r} of your own. Import the module that registers it."
            )
        return TERMS[name]

    def term_values(self, name: str, users: Tensor, pairs: Pairs) -> Tensor:
        return self._term(name).values(self, users, pairs)

    def interest(self, users: Tensor, pairs: Pairs) -> Tensor:
        return pairs.dots(self.users.interest.index_select(0, users), self.item_vectors())

    def folded(self, users: Tensor, rule: Rule) -> tuple[FoldedTerms, FoldedUsers]:
        names = rule.names
        if names not in self.items.folded:
            self.items.folded[names] = FoldedTerms(self, [self._term(name) for name in names])
        terms = self.items.folded[names]
        return terms, terms.for_users(self, users, self.user_weights(users, rule))

    def total(self, users: Tensor, rule: Rule, pairs: Pairs) -> Tensor:
        items, own = self.folded(users, rule)
        total = pairs.dots(own.vectors, items.vectors)
        links = zip(items.link_terms, items.links, own.sources, own.link_weights, strict=True)
        for term, table, sources, weights in links:
            values = term.from_sums(link_sums(sources, table, pairs))
            total.addcmul_(values, pairs.of_users(weights))
        return total

    def spans(self, users: Tensor, rule: Rule) -> Tensor:
        items, own = self.folded(users, rule)
        return items.spans(own)

    @property
    def has_disinterest(self) -> bool:
        return self.users.disinterest is not None

    def disinterest(self, users: Tensor, pairs: Pairs) -> Tensor:
        own, items = self._disinterest_vectors
        return pairs.dots(own.index_select(0, users), items)

    def mean_residuals(self, users: Tensor, pairs: Pairs) -> Tensor:
        neighbours = self.items.neighbours.by_neighbour
        return link_sums(self.residuals.select(users), neighbours, pairs, SHRINKAGE)

    def top(self, users: Tensor, rule: Rule, k: int, mask: Mask) -> TopLists:
        if k > _LONGEST_BOUNDED_LIST or not numba_pays(len(users) * self.n_items, self.device):
            return super().top(users, rule, k, mask)
        from recbole_pane.ranking.bounded_search import bounded_top

        blocks = slices(len(users), _USERS_IN_A_SEARCH)
        return TopLists.joined([bounded_top(self, users[b], rule, k, mask[b]) for b in blocks])

    def listed_blocks(self, n_users: int) -> list[slice]:
        if numba_pays(n_users * self.n_items, self.device):
            return slices(n_users, _USERS_IN_A_SEARCH)
        return self.blocks(n_users)

    def for_validation(self, histories: Dataset, scenario: str) -> "PaneScorer":
        users = FoldIn(self.items, scenario, _ROUGH_SOFTMAX_KEYS)(histories.rows, histories.n_users)
        return PaneScorer(histories, users, self.items)

    def gathered(self, users: Tensor, data: Dataset, division: Division) -> "PaneScorer":
        own = self.users[users]
        disinterest = None if own.disinterest is None else division.concatenate(own.disinterest)
        return PaneScorer(
            data, Vectors(division.concatenate(own.interest), disinterest), self.items
        )

    def for_histories(self, histories: Dataset, is_active: Tensor, scenario: str) -> "PaneScorer":
        rows = histories.rows
        users = FoldIn(self.items, scenario)(rows, histories.n_users)
        items = self.items
        if users.disinterest is None and (rows.signs == DISLIKE).any():
            # A dislike still counts against its neighbours.
            blank = users.interest.new_zeros(histories.n_users)
            users = Vectors(users.interest, with_bias(users.interest[:, :0], blank, of_users=True))
            items = items.with_even_disinterest
        return PaneScorer(histories, users, items, self._is_current(rows, is_active))

    def only(self, users: Tensor) -> "PaneScorer":
        is_current = None if self.is_current is None else self.is_current[users]
        return PaneScorer(self.data.only(users), self.users[users], self.items, is_current)

    def with_later_events(self, data: Dataset) -> "PaneScorer":
        return PaneScorer(data, self.users, self.items)

    def _is_current(self, rows: Interactions, is_active: Tensor) -> Tensor | None:
        """False for an unknown user whose history ended before the latest training rows began.

        A real newcomer has rated since. Such a history comes from elsewhere, or is a test on the
        past, and what this catalogue's users meet this week says little about it.
        """
        if rows.times is None or not self.items.tables.has_times or is_active.all():
            return None
        is_recent = self.items.tables.age_of(rows.times) <= _PRESENT_SHARE
        is_recent |= rows.times == NO_TIME
        has_recent_row = rows.users[is_recent].bincount(minlength=len(is_active)) > 0
        has_no_row = rows.users.bincount(minlength=len(is_active)) == 0
        return has_recent_row | has_no_row | is_active

    @cached_property
    def trust(self) -> Tensor:
        """A column: how far each user's own taste is trusted, by the number of their likes."""
        rows = self.data.rows
        settings = self.items.tables.settings
        if not settings.prior_strength:
            return torch.full((self.n_users, 1), settings.personal_limit, device=self.device)
        counts = (rows.signs == LIKE) + self.items.losses.seen_weight * (rows.signs == SEEN)
        n_likes = counts.new_zeros(self.n_users).index_add_(0, rows.users, counts)
        shares = n_likes / (n_likes + settings.prior_strength)
        return shares.clamp_(max=settings.personal_limit)[:, None]

    @cached_property
    def latest_likes(self) -> SparseMatrix:
        """Each user's last few likes, each weighing `DECAY` times the next. Ties share evenly."""
        likes = self.data.rows.likes
        n_later, n_tied = places_from_the_end(likes)
        weights = DECAY**n_later * (1 - DECAY**n_tied) / ((1 - DECAY) * n_tied)
        is_latest = n_later < REACH
        return by_user(likes[is_latest], weights[is_latest], self.n_users)

    def sources(self, term: LinkTerm) -> SparseMatrix:
        if term.name not in self._sources:
            self._sources[term.name] = term.sources(self)
        return self._sources[term.name]

    @cached_property
    def residuals(self) -> SparseMatrix:
        """For each like and dislike, how much worse it is than its disinterest score expects."""
        rows = self.data.rows
        rows = rows[rows.is_signed]
        pattern = by_user(rows, rows.ratings, self.n_users).pattern
        bounds = self.items.levels.bounds(rows.ratings, rows.signs == DISLIKE)
        return SparseMatrix(pattern, bounds.residuals(pattern.dots(*self._disinterest_vectors)))

    @property
    def _disinterest_vectors(self) -> tuple[Tensor, Tensor]:
        assert self.users.disinterest is not None and self.items.vectors.disinterest is not None
        return self.users.disinterest, self.items.vectors.disinterest

    def dislike_shares(self, user: Tensor, item: Tensor, rows: Interactions) -> DislikeShares:
        if not self.has_disinterest:
            return super().dislike_shares(user, item, rows)
        own = self.residuals.select(user)
        blank = own.values.new_zeros(self.n_items)
        residuals = blank.index_add(0, own.pattern.columns, own.values)[rows.items]
        # At its optimum a user's vector is a sum over their ratings, weighted by surprise.
        tastes = self._disinterest_vectors[1][:, :-2]
        penalty = 2 * self.items.losses.disinterest_reg or 1
        by_taste = residuals * (tastes[rows.items] @ tastes[item][0]) / penalty
        neighbours = self.items.neighbours
        kernel = blank.index_add(0, neighbours.items[item][0], neighbours.weights[item][0])
        total = kernel[own.pattern.columns].sum() + SHRINKAGE
        return DislikeShares(by_taste, kernel[rows.items] * residuals / total)

    def arrays(self, users: Tensor, rule: Rule) -> dict[str, Tensor | float]:
        items, own = self.folded(users, rule)
        arrays = interest_arrays(own.vectors, items.vectors)
        links = zip(items.link_terms, items.links, own.sources, own.link_weights, strict=True)
        for term, table, sources, weights in links:
            arrays[f"{term.name}_weights"] = weights
            arrays[f"{term.name}_is_logarithmic"] = term.is_logarithmic
            arrays |= _sparse_arrays(f"{term.name}_source", sources)
            real_items = torch.arange(1, self.n_items, device=self.device)
            arrays |= _sparse_arrays(f"{term.name}_link", table.select(real_items))
        if not self.has_disinterest:
            return arrays
        user_dislikes, item_dislikes = self._disinterest_vectors
        arrays |= {"user_disinterest": user_dislikes[users], "item_disinterest": item_dislikes[1:]}
        arrays |= {"gamma": rule.gamma, "cut": rule.cut}
        if rule.neighbour_weight:
            arrays |= {"neighbour_weight": rule.neighbour_weight, "shrinkage": SHRINKAGE}
            arrays["neighbour_items"] = (self.items.neighbours.items[1:] - 1).clamp(min=0)
            arrays["neighbour_kernel"] = self.items.neighbours.weights[1:]
            arrays |= _sparse_arrays("residual", self.residuals.select(users))
        return arrays


def _sparse_arrays(name: str, matrix: SparseMatrix) -> dict[str, Tensor | float]:
    return {
        f"{name}_offsets": matrix.pattern.offsets,
        f"{name}_items": matrix.pattern.columns - 1,
        f"{name}_values": matrix.values,
    }
