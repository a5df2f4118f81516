"""PANE-GNN's exact top k on a CPU, at the cost of one rough product whatever the rule's weights.

softplus is convex, so its tangent at any point lies below it. With the tangent in its place, the
score is a dot product and a few links, and is never too low. Only items whose bound could make the
list are scored exactly.
"""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.ranking.folding import FoldedTerms, FoldedUsers, no_entries
from recbole_pane.ranking.kernels.jit import as_arrays, as_csr
from recbole_pane.ranking.kernels.search import Links, Penalty, Products, search_under_bounds
from recbole_pane.ranking.links import stacked
from recbole_pane.ranking.lists import TopLists
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.neighbours import SHRINKAGE
from recbole_pane.ranking.rule import Rule

if TYPE_CHECKING:
    from recbole_pane.ranking.pane_scorer import PaneScorer


def bounded_top(scorer: "PaneScorer", users: Tensor, rule: Rule, k: int, mask: Mask) -> TopLists:
    items, own = scorer.folded(users, rule)
    has_disinterest = scorer.has_disinterest
    dislikes = own.vectors[:, :0], items.vectors[:, :0]
    if scorer.users.disinterest is None or items.disinterest is None:
        rule = Rule()
    else:
        dislikes = scorer.users.disinterest.index_select(0, users), items.disinterest
    slopes = torch.zeros(len(users))
    if rule.gamma:
        slopes, tangents = _tangents(dislikes[0], items.mean_disinterest, rule.gamma)
        factors = items.integers_with_disinterest.factors(torch.cat([own.vectors, tangents], dim=1))
    else:
        factors = items.integers.factors(own.vectors)
    spans = items.spans(own) if rule.cut < torch.inf else slopes
    scores = torch.full((len(users), k), -torch.inf)
    lists = scores, torch.zeros_like(scores, dtype=torch.long), torch.zeros_like(scores)
    search_under_bounds(
        factors,
        as_arrays(*mask.as_lists(len(users))),
        Products(*as_arrays(own.vectors, items.vectors, *dislikes)),
        _links(items, own),
        _penalty(scorer, users, rule, slopes, spans),
        as_arrays(*lists),
    )
    return TopLists(lists[0], lists[1], lists[2] if has_disinterest else None)


def _tangents(users: Tensor, mean_item: Tensor, gamma: float) -> tuple[Tensor, Tensor]:
    """The penalty's slope for each user, and the vectors that give minus its tangent."""
    # The more cautious the rule, the further below the mean lie the items that make the list.
    points = users @ mean_item - min(gamma, 4) / 4
    slopes = gamma * points.sigmoid()
    tangents = users * -slopes[:, None]
    # This column meets the items' constant 1.
    tangents[:, -2] += slopes * points - gamma * functional.softplus(points)
    return slopes, tangents


def _links(items: FoldedTerms, users: FoldedUsers) -> Links:
    sources = no_entries(0)
    weights = torch.zeros(0, len(users.vectors))
    if users.sources:
        sources = stacked(users.sources, column_step=len(items.vectors))
        weights = torch.stack(users.link_weights)
    is_logarithmic = np.array([term.is_logarithmic for term in items.link_terms], dtype=bool)
    return Links(as_csr(sources), as_csr(items.stacked_links), weights.numpy(), is_logarithmic)


def _penalty(
    scorer: "PaneScorer", users: Tensor, rule: Rule, slopes: Tensor, spans: Tensor
) -> Penalty:
    residuals = neighbours = no_entries(len(users))
    if rule.neighbour_weight:
        residuals = scorer.residuals.select(users)
        neighbours = scorer.items.neighbours.by_neighbour
    numbers = torch.tensor([rule.gamma, rule.cut, rule.neighbour_weight, SHRINKAGE])
    per_user = as_arrays(slopes * rule.neighbour_weight, spans, numbers)
    return Penalty(as_csr(residuals), as_csr(neighbours), *per_user)
