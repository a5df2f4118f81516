"""PANE-GNN's exact top k on a CPU, at the cost of one rough product whatever the rule's weights.

softplus is convex, so its tangent at any point lies below it. With the tangent in its place, the
score is a dot product that is never too low, and only items whose bound could make the list are
scored exactly.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.catalogue import Catalogue
from recbole_pane.ranking.lists import TopLists
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.rule import Rule

LONGEST_LIST = 400  # a longer one is slow to keep in order
USERS_IN_A_CALL = 8192


class FoldedUsers(NamedTuple):
    vectors: Tensor
    disinterest: Tensor | None
    spans: Tensor


def pruned_top(
    users: FoldedUsers,
    residuals: SparseMatrix | None,
    catalogue: Catalogue,
    rule: Rule,
    k: int,
    mask: Mask,
) -> TopLists:
    from recbole_pane.ranking.numba_kernels import search_under_bounds

    folded = catalogue.folded(rule)
    items = folded.vectors
    item_dislikes = catalogue.vectors.disinterest
    user_dislikes = users.disinterest
    slopes = torch.zeros_like(users.spans)
    weights = [rule.gamma, rule.cut, rule.neighbour_weight]
    if user_dislikes is None or item_dislikes is None:
        user_dislikes = users.vectors[:, :0]
        item_dislikes = items[:, :0]
        weights = [0.0, torch.inf, 0.0]
    if weights[0]:
        slopes, tangents = _tangents(user_dislikes, catalogue.mean_disinterest, rule.gamma)
        factors = folded.with_disinterest.factors(torch.cat([users.vectors, tangents], dim=1))
    else:
        factors = folded.alone.factors(users.vectors)
    if residuals is None:
        residuals = kernel = _empty(len(slopes))
    else:
        kernel = catalogue.neighbours.by_neighbour
    vectors = [users.vectors, items, user_dislikes, item_dislikes]
    exact = [*vectors, users.spans, slopes.new_tensor(weights)]
    per_residual = slopes * rule.neighbour_weight
    lists = search_under_bounds(factors, mask, residuals, kernel, per_residual, exact, k)
    return lists._replace(disinterest=None) if users.disinterest is None else lists


def _tangents(users: Tensor, mean_item: Tensor, gamma: float) -> tuple[Tensor, Tensor]:
    """The penalty's slope for each user, and the vectors that give minus its tangent."""
    # The more cautious the rule, the further below the mean lie the items that make the list.
    points = users @ mean_item - min(gamma, 4) / 4
    slopes = gamma * points.sigmoid()
    tangents = users * -slopes[:, None]
    # This column meets the items' constant 1.
    tangents[:, -2] += slopes * points - gamma * functional.softplus(points)
    return slopes, tangents


def _empty(n_rows: int) -> SparseMatrix:
    return SparseMatrix(SparsePattern(torch.zeros(n_rows + 1), torch.zeros(0)), torch.zeros(0))
