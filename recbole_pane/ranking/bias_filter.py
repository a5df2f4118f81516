"""Any model's scores under the ranking rule, with dislikes predicted from biases alone."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from recbole_pane.data.signs import DISLIKE
from recbole_pane.ranking import priors
from recbole_pane.ranking.cells import ALL_ITEMS, Cells
from recbole_pane.ranking.rule import Rule, Terms
from recbole_pane.ranking.scorer import Known, Scorer

_PENALTY = 2.0  # on the squared biases, as in PANE-GNN's loss
_NEWTON_STEPS = 30
# The rule's weights suit PANE-GNN's interest, which falls by about this much over so many ranks.
_USUAL_FALL = 3.0
_RANKS = 100


def dislike_biases(known: Known) -> tuple[Tensor, Tensor]:
    """The users' and the items' terms of a logistic regression. The users' hold the intercept."""
    rows = known.rows[known.rows.is_signed]
    disliked = (rows.signs == DISLIKE).float()
    sides = [rows.users, rows.items, torch.zeros_like(rows.users)]
    biases = [disliked.new_zeros(size) for size in (known.n_users, known.n_items, 1)]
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
        known: The training rows, with their true signs.
        score_all: The model's scores of all items for some users.
    """

    has_ties = True

    def __init__(self, known: Known, score_all: Callable[[Tensor], Tensor]) -> None:
        super().__init__(known)
        self._score_all = score_all
        self._user_biases, self._item_biases = dislike_biases(known)
        self._popularity = priors.like_counts(known.rows, self.n_items).log1p()
        self._n_likes = known.rows.likes.users.bincount(minlength=self.n_users).float()
        self._scale = _USUAL_FALL / self._mean_fall()

    def _mean_fall(self) -> float:
        users = self.spaced_users()
        best = self._score_all(users)[:, 1:].topk(min(_RANKS, self.n_items - 1)).values
        return float((best[:, 0] - best[:, -1]).mean()) or _USUAL_FALL

    def terms(self, users: Tensor, rule: Rule, cells: Cells = ALL_ITEMS) -> Terms:
        interest = self._scale * self._score_all(users)
        largest = interest.abs().amax(1) + (1 + rule.popularity_weight) * self._popularity.max()
        user_biases = cells.of_users(self._user_biases[users])
        return Terms(
            interest=cells.of_block(interest),
            n_likes=cells.of_users(self._n_likes[users]),
            popularity=cells.of_items(self._popularity),
            disinterest=user_biases + cells.of_items(self._item_biases),
            span=cells.of_users(2 * largest + 1),
        )

    def state(self) -> dict[str, Any]:
        raise NotImplementedError("A control is never saved.")
