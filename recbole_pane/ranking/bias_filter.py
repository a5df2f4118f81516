"""Any model's scores under the ranking rule, with dislikes predicted from biases alone."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.signs import DISLIKE
from recbole_pane.ranking.item_tables import like_counts
from recbole_pane.ranking.pairs import Pairs
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import Scorer
from recbole_pane.ranking.terms.base import Term
from recbole_pane.ranking.terms.popularity import Popularity
from recbole_pane.ranking.terms.taste import Interest

_PENALTY = 2.0  # on the squared biases, as in PANE-GNN's loss
_NEWTON_STEPS = 30
# The rule's weights suit PANE-GNN's interest, which falls by about this much over so many ranks.
_USUAL_FALL = 3.0
_RANKS = 100


def dislike_biases(data: Dataset) -> tuple[Tensor, Tensor]:
    """The users' and the items' terms of a logistic regression. The users' hold the intercept."""
    rows = data.rows[data.rows.is_signed]
    disliked = (rows.signs == DISLIKE).float()
    sides = [rows.users, rows.items, torch.zeros_like(rows.users)]
    biases = [disliked.new_zeros(size) for size in (data.n_users, data.n_items, 1)]
    logits = torch.zeros_like(disliked)
    for _ in range(_NEWTON_STEPS):
        for owners, bias, penalty in zip(sides, biases, (_PENALTY, _PENALTY, 0.01), strict=True):
            chances = logits.sigmoid()
            slopes = (2 * penalty * bias).index_add_(0, owners, chances - disliked)
            curvatures = torch.full_like(bias, 2 * penalty)
            curvatures.index_add_(0, owners, chances * (1 - chances))
            step = (slopes / curvatures).clamp_(-1, 1)
            bias -= step
            logits -= step[owners]
    users, items, intercept = biases
    return users + intercept, items


class BiasFilterScorer(Scorer):
    """For comparisons alone: it is never saved.

    Args:
        data: The training rows, with their true signs.
        score_all: The model's scores of all items for some users.
    """

    has_ties = True

    def __init__(self, data: Dataset, score_all: Callable[[Tensor], Tensor]) -> None:
        super().__init__(data)
        self._score_all = score_all
        self._user_biases, self._item_biases = dislike_biases(data)
        self._popularity = like_counts(data).log1p()
        self._scale = _USUAL_FALL / self._mean_fall()

    def _mean_fall(self) -> float:
        users = self.spaced_users()
        best = self._score_all(users)[:, 1:].topk(min(_RANKS, self.n_items - 1)).values
        return float((best[:, 0] - best[:, -1]).mean()) or _USUAL_FALL

    @property
    def terms(self) -> Mapping[str, Term]:
        return {term.name: term() for term in (Interest, Popularity)}

    def interest(self, users: Tensor, pairs: Pairs) -> Tensor:
        return pairs.of_block(self._scale * self._score_all(users))

    def term_values(self, name: str, users: Tensor, pairs: Pairs) -> Tensor:
        if name == Interest.name:
            return self.interest(users, pairs)
        return pairs.of_items(self._popularity) + pairs.of_users(torch.zeros_like(users))

    def total(self, users: Tensor, rule: Rule, pairs: Pairs) -> Tensor:
        first, *others = self.contributions(users, rule, pairs).values()
        return sum(others, first)

    @property
    def has_disinterest(self) -> bool:
        return True

    def disinterest(self, users: Tensor, pairs: Pairs) -> Tensor:
        return pairs.of_users(self._user_biases[users]) + pairs.of_items(self._item_biases)

    def state(self) -> dict[str, Any]:
        raise NotImplementedError("A control is never saved.")
