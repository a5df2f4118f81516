"""Top lists together with their items' disinterest, which serving reports."""

import torch
from torch import Tensor

from recbole_pane.ranking.cells import ListedCells
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.rule import Rule, Scores
from recbole_pane.ranking.stage import Ranker, TopLists

# For so few users, a second pass would cost as much as scoring every item did.
_FEW_USERS = 4


@torch.no_grad()
def scored_top(ranker: Ranker, users: Tensor, k: int, mask: Mask) -> tuple[Tensor, Scores]:
    """The items of `Ranker.top`, and their scores."""
    if len(users) > _FEW_USERS:
        return with_disinterest(ranker, users, ranker.top(users, k, mask))
    total, disinterest = ranker.scorer.scores(users, ranker.rule)
    best, items = mask.apply_(total).topk(k)
    return items, Scores(best, None if disinterest is None else disinterest.gather(1, items))


def with_disinterest(ranker: Ranker, users: Tensor, lists: TopLists) -> tuple[Tensor, Scores]:
    # No other weight has a say in the disinterest.
    bare = Ranker(ranker.scorer, Rule(neighbour_weight=ranker.rule.neighbour_weight))
    disinterest = bare.listed(users, ListedCells.in_rows(lists.items).pattern).disinterest
    if disinterest is not None:
        disinterest = disinterest.view_as(lists.items)
    return lists.items, Scores(lists.scores, disinterest)
