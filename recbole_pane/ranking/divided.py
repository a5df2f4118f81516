"""Ranking in a job whose users are divided among its workers."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.nn.division import Division
from recbole_pane.nn.pane.vectors import Vectors
from recbole_pane.ranking.catalogue import Catalogue
from recbole_pane.ranking.choice import OPTIONS
from recbole_pane.ranking.pane_scorer import PaneScorer
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import Known, Scorer


def all_rows(rows: Interactions, division: Division) -> Interactions:
    """Every worker's `rows`, with the users' numbers as they are given."""
    columns = rows.columns().items()
    return Interactions(**{name: division.concatenate(column) for name, column in columns})


@dataclass(frozen=True)
class ItemPriors:
    """The popularity and the trends of all the workers' rows."""

    popularity: Tensor
    trends: dict[float, Tensor]

    @classmethod
    def of(cls, known: Known, rule: Rule, division: Division) -> Self:
        """For `rule`, and for any that validation may put in its place."""
        items = Vectors(torch.empty(known.n_items, 0))
        catalogue = Catalogue(items, all_rows(known.rows, division), None)
        half_lives = filter(None, {rule.trend_half_life, *OPTIONS["trend_half_life"]})
        return cls(catalogue.popularity, {each: catalogue.trend(each) for each in half_lives})

    def given_to(self, scorer: Scorer) -> PaneScorer:
        """`scorer`, with these in place of what its own users' rows say."""
        assert isinstance(scorer, PaneScorer)
        catalogue = _WholeCatalogue(scorer.catalogue, self)
        return PaneScorer(scorer.known, scorer.users, replace(scorer.fold_in, catalogue=catalogue))


class _WholeCatalogue(Catalogue):
    def __init__(self, own: Catalogue, priors: ItemPriors) -> None:
        super().__init__(own.vectors, own.rows, own.found_neighbours)
        self.popularity = priors.popularity
        self._priors = priors

    def trend(self, half_life: float) -> Tensor:
        return self._priors.trends[half_life]


def gathered(scorer: Scorer, held_out: HeldOut, division: Division) -> tuple[Scorer, HeldOut]:
    """A scorer of all the workers' users of `held_out`, numbered anew, and their held-out rows."""
    assert isinstance(scorer, PaneScorer)
    users = held_out.users
    first = division.place(len(users)).start
    n_users = division.total(len(users))

    def rows_of_users(rows: Interactions) -> Interactions:
        positions, places = ItemLists(rows, scorer.n_users).places(users)
        return all_rows(replace(rows[places], users=(positions + first).int()), division)

    own = scorer.users[users]
    disinterest = None if own.disinterest is None else division.concatenate(own.disinterest)
    vectors = Vectors(division.concatenate(own.interest), disinterest)
    known = Known(rows_of_users(scorer.known.rows), n_users, scorer.n_items)
    masked = ItemLists(rows_of_users(held_out.masked.rows), n_users)
    whole = HeldOut.of(rows_of_users(held_out.rows), masked)
    return PaneScorer(known, vectors, scorer.fold_in), whole
