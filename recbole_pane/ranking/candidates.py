"""A short list for each validation user, on which any number of rules are judged cheaply."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from recbole_pane.data.held_out import HeldOut
from recbole_pane.ranking.cells import ListedCells
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.metrics import Hits, per_user
from recbole_pane.ranking.pane_scorer import PaneScorer
from recbole_pane.ranking.rule import Rule, Terms
from recbole_pane.ranking.scorer import Scorer
from recbole_pane.ranking.stage import Ranker

_CANDIDATES = 100  # besides k


class Yardstick(NamedTuple):
    metric: str
    k: int

    @property
    def sign(self) -> int:
        return -1 if self.metric == "dislike" else 1

    def of(self, hits: Hits) -> Tensor:
        """For each user; higher is better."""
        return self.sign * per_user(self.metric, hits)[:, self.k - 1]


@dataclass(frozen=True)
class Candidates:
    scorer: Scorer
    items: Tensor
    is_hidden: Tensor
    terms: Terms
    hits: Hits
    yardstick: Yardstick

    @classmethod
    def of(cls, ranker: Ranker, held_out: HeldOut, yardstick: Yardstick) -> Self:
        """Each user's best items under the ranker's rule, with every term that a rule can weigh."""
        scorer = ranker.scorer
        users = held_out.users
        length = min(yardstick.k + _CANDIDATES, scorer.n_items)
        lists = ranker.top(users, length, Mask.of(held_out.masked, users))
        everything = replace(ranker.rule, popularity_weight=1.0, delta=None)
        flat = Ranker(scorer, everything).listed_terms(
            users, ListedCells.in_rows(lists.items).pattern
        )
        terms = {
            name: term.view_as(lists.items)
            for name, term in vars(flat).items()
            if isinstance(term, Tensor)
        }
        hits = Hits.of(held_out, users, lists.items)
        # Larger than any difference between two scores, and small enough to keep their order.
        whole = replace(Terms(**terms), span=1e3)
        return cls(scorer, lists.items, lists.scores == -torch.inf, whole, hits, yardstick)

    def judge(self, rule: Rule) -> Tensor:
        """The yardstick for each user."""
        terms = self.terms
        if rule.trend_weight:
            assert isinstance(self.scorer, PaneScorer)
            trend = self.scorer.catalogue.trend(rule.trend_half_life)
            terms = replace(terms, trend=trend[self.items])
        scores = rule.apply(terms).total.masked_fill(self.is_hidden, -torch.inf)
        places = scores.topk(self.yardstick.k).indices
        hits = self.hits
        ranked = Hits(hits.likes.gather(1, places), hits.dislikes.gather(1, places), hits.n_likes)
        return self.yardstick.of(ranked)
