"""A short list for each validation user, on which any number of rules are judged cheaply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.ranking.mask import Mask, UserLists
from recbole_pane.ranking.metrics import Hits, TopKMetric
from recbole_pane.ranking.pairs import ListedPairs, Pairs
from recbole_pane.ranking.ranker import Ranker, in_blocks
from recbole_pane.ranking.reranking import Selection
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import Scorer

# Larger than any difference between two scores, and small enough to keep their order.
_SPAN = 1e3


class Case(NamedTuple):
    """Some users of a scorer, with what they went on to rate.

    Attributes:
        scorer: It knows nothing of the held-out rows.
        held_out: The users, their held-out rows, and what their lists leave out.
        barred: Whether each item is left out for everyone.
        candidates: All that each user may get; by default, any item.
    """

    scorer: Scorer
    held_out: HeldOut
    barred: Tensor | None = None
    candidates: ItemLists | None = None


@dataclass(frozen=True)
class Shortlists:
    """Each tensor has a row for each user, and a column for each of their items.

    Attributes:
        names: Of the terms.
        values: Of the terms, along a third dimension.
        disinterest: t′, if there is one.
        is_hidden: Whether no item was left for a place.
        hits: The held-out likes and dislikes among the items.
    """

    names: tuple[str, ...]
    values: Tensor
    disinterest: Tensor | None
    is_hidden: Tensor
    hits: Hits

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The users of all the `parts`."""

        def join(column: Callable[[Self], Tensor | None]) -> Tensor:
            return torch.cat([each for each in map(column, parts) if each is not None])

        hits = Hits(
            join(lambda part: part.hits.likes),
            join(lambda part: part.hits.dislikes),
            join(lambda part: part.hits.n_likes),
        )
        disinterest = None if parts[0].disinterest is None else join(lambda p: p.disinterest)
        values = join(lambda part: part.values)
        return cls(parts[0].names, values, disinterest, join(lambda part: part.is_hidden), hits)

    @classmethod
    def of(cls, case: Case, rule: Rule, length: int) -> Self:
        """Each user's best items under `rule`, with every term that it names."""
        scorer, held_out, barred, candidates = case
        users = held_out.users
        ranker = Ranker(scorer, replace(rule, delta=None))
        length = min(length, scorer.n_items)
        mask = replace(Mask.of(held_out.masked, users), barred=barred)
        own = () if candidates is None else (UserLists(candidates, users),)
        lists = Selection(mask, own).top(ranker, users, length)
        names = tuple(rule.weights)

        def values(users: Tensor, pairs: Pairs) -> Tensor:
            return torch.stack([scorer.term_values(name, users, pairs) for name in names], dim=1)

        blocks = in_blocks(scorer, users, ListedPairs.in_rows(lists.items).pattern)
        table = torch.cat([values(*block) for block in blocks]).view(len(users), length, len(names))
        is_hidden = lists.scores == -torch.inf
        hits = Hits.of(held_out, users, lists.items.masked_fill(is_hidden, 0))
        return cls(names, table, lists.disinterest, is_hidden, hits)

    def scores(self, rule: Rule) -> Tensor:
        weights = self.values.new_tensor([rule.weights[name] for name in self.names])
        total = rule.apply(self.values @ weights, self.disinterest, _SPAN).total
        return total.masked_fill(self.is_hidden, -torch.inf)

    def best(self, rule: Rule, length: int) -> "Shortlists":
        """Only each user's best under `rule`."""
        places = self.scores(rule).topk(min(length, self.values.shape[1])).indices
        values = self.values.gather(1, places[:, :, None].expand(-1, -1, len(self.names)))
        disinterest = None if self.disinterest is None else self.disinterest.gather(1, places)
        is_hidden = self.is_hidden.gather(1, places)
        return Shortlists(self.names, values, disinterest, is_hidden, self.hits.at(places))

    def judge(self, rule: Rule, metric: TopKMetric) -> Tensor:
        """The `metric` for each user."""
        places = self.scores(rule).topk(min(metric.k, self.values.shape[1])).indices
        return metric.of(self.hits.at(places))
