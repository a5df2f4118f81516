"""How alike two items are, as far as there is evidence for it."""

import torch
from torch import Tensor

from recbole_pane.nn.layers import unit
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.links import link_sums
from recbole_pane.ranking.pairs import Pairs
from recbole_pane.ranking.scorer import Scorer, VectorScorer

_ROWS_BEYOND_CHANCE = 7
_ROWS_WITHOUT_FEATURES = 15


class Likeness(VectorScorer):
    """Scores items j for items i: a_i·b_j·cos(z_i, z_j) + (1 − a_i)·C_ij.

    b grows to 1 with an item's rows, since two rare items' vectors agree whenever a person or two
    happened to have both. C is the cosine of their features, from which a hands over likewise.
    """

    def __init__(self, scorer: Scorer) -> None:
        n_rows = scorer.data.item_counts
        directions = unit(scorer.item_vectors())
        support = _share(n_rows, _ROWS_BEYOND_CHANCE).square()
        super().__init__(scorer.data, directions, directions * support[:, None])
        self._links = scorer.feature_links()
        self._trust = _share(n_rows, _ROWS_WITHOUT_FEATURES)

    def interest(self, users: Tensor, pairs: Pairs) -> Tensor:
        cosines = super().interest(users, pairs)
        if self._links is None:
            return cosines
        trust = self._trust[users]
        themselves = SparsePattern(torch.arange(len(users) + 1, device=users.device), users)
        by_features = link_sums(SparseMatrix(themselves, 1 - trust), self._links, pairs)
        return by_features.addcmul_(cosines, pairs.of_users(trust))


def _share(n_rows: Tensor, enough: int) -> Tensor:
    """Never 0, so that unrated items keep an order."""
    return ((n_rows + 1) / (enough + 1)).clamp(max=1)
