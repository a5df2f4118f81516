"""How alike two items are, as far as there is evidence for it."""

import torch
from torch import Tensor

from recbole_pane.nn.layers import unit
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.cells import Cells
from recbole_pane.ranking.links import link_sums
from recbole_pane.ranking.scorer import Scorer, VectorScorer

_TRUSTED_ROWS = 15


class Likeness(VectorScorer):
    """Scores items for items: a_i·a_j·cos(z_i, z_j) + (1 − a_i)·C_ij.

    a grows from near 0 to 1 with an item's rows, since two rare items' vectors agree whenever one
    person happened to have both. C is the cosine of their features.
    """

    def __init__(self, scorer: Scorer) -> None:
        counts = scorer.data.rows.items.bincount(minlength=scorer.n_items) + 1
        self._trust = (counts / (_TRUSTED_ROWS + 1)).clamp(max=1)
        self._links = scorer.feature_links()
        directions = unit(scorer.item_vectors()) * self._trust[:, None]
        super().__init__(scorer.data, directions, directions)

    def interest(self, users: Tensor, cells: Cells) -> Tensor:
        scores = super().interest(users, cells)
        if self._links is None:
            return scores
        themselves = SparsePattern(torch.arange(len(users) + 1, device=users.device), users)
        doubts = SparseMatrix(themselves, 1 - self._trust[users])
        return scores + link_sums(doubts, self._links, cells)
