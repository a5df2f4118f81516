"""Scorers that sum item-to-item weights over a user's history."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import LIKE
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern, row_offsets
from recbole_pane.ranking.cells import ALL_ITEMS, Cells
from recbole_pane.ranking.rule import Rule, Terms
from recbole_pane.ranking.scorer import Known, Scorer


def input_values(signs: Tensor, dislike_weight: float) -> Tensor:
    return torch.where(signs == LIKE, 1.0, dislike_weight)


class _HistoryScorer(Scorer):
    has_ties = True
    dislike_weight = 0.0  # of a dislike, where a like is 1

    @abstractmethod
    def _block(self, inputs: SparseMatrix) -> Tensor: ...

    @cached_property
    def _inputs(self) -> SparseMatrix:
        rows = self.known.rows.for_training(sign_aware=True)
        pattern = SparsePattern(row_offsets(rows.users, self.n_users), rows.items)
        return SparseMatrix(pattern, input_values(rows.signs, self.dislike_weight))

    def terms(self, users: Tensor, rule: Rule, cells: Cells = ALL_ITEMS) -> Terms:
        return Terms(cells.of_block(self._block(self._inputs.select(users))))

    def for_histories(self, histories: Interactions, trained: Tensor) -> Scorer:
        return self.from_state(self._known_from(histories, trained), self.state())


class DenseItemScorer(_HistoryScorer):
    """`weights` has a row for each rated item and a column for each scored one."""

    kind = "dense item weights"

    def __init__(self, known: Known, weights: Tensor, dislike_weight: float) -> None:
        super().__init__(known)
        self.weights = weights
        self.dislike_weight = dislike_weight

    def _block(self, inputs: SparseMatrix) -> Tensor:
        return inputs.pattern.multiply(inputs.values, self.weights)

    def state(self) -> dict[str, Any]:
        return {"weights": self.weights, "dislike_weight": self.dislike_weight}

    def item_vectors(self) -> Tensor:
        return self.weights


class SparseItemScorer(_HistoryScorer):
    """The same, with the weights as a SciPy matrix."""

    kind = "sparse item weights"

    def __init__(self, known: Known, weights: Any) -> None:
        super().__init__(known)
        self.weights = weights.tocsr()
        parts = self.weights.indptr, self.weights.indices, self.weights.data
        offsets, columns, values = (torch.tensor(part, device=self.device) for part in parts)
        self._matrix = SparseMatrix(SparsePattern(offsets, columns), values.float())

    def _block(self, inputs: SparseMatrix) -> Tensor:
        cells, left, right = inputs.product_terms(self._matrix, self.n_items)
        block = left.new_zeros(inputs.n_rows, self.n_items)
        block.view(-1).index_add_(0, cells, left * right)
        return block

    def state(self) -> dict[str, Any]:
        return {"weights": self.weights}
