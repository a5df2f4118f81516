"""Scorers that sum item-to-item weights over a user's history."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.signs import LIKE
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.item_tables import by_user
from recbole_pane.ranking.links import link_sums
from recbole_pane.ranking.pairs import ALL_PAIRS, Pairs
from recbole_pane.ranking.scorer import Scorer


def input_values(signs: Tensor, dislike_weight: float) -> Tensor:
    return torch.where(signs == LIKE, 1.0, dislike_weight)


class _HistoryScorer(Scorer):
    has_ties = True
    dislike_weight = 0.0  # of a dislike, where a like is 1

    @abstractmethod
    def _block(self, inputs: SparseMatrix) -> Tensor: ...

    @cached_property
    def _inputs(self) -> SparseMatrix:
        rows = self.data.rows.for_training(sign_aware=True)
        return by_user(rows, input_values(rows.signs, self.dislike_weight), self.n_users)

    def interest(self, users: Tensor, pairs: Pairs) -> Tensor:
        return pairs.of_block(self._block(self._inputs.select(users)))

    def for_histories(self, histories: Dataset, is_active: Tensor, scenario: str) -> Scorer:
        return self.from_state(histories, self.state())


class DenseItemScorer(_HistoryScorer):
    """`weights` has a row for each rated item and a column for each scored one."""

    kind = "dense item weights"

    def __init__(self, data: Dataset, weights: Tensor, dislike_weight: float) -> None:
        super().__init__(data)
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

    def __init__(self, data: Dataset, weights: Any) -> None:
        super().__init__(data)
        self.weights = weights.tocsr()
        parts = self.weights.indptr, self.weights.indices, self.weights.data
        offsets, columns, values = (torch.tensor(part, device=self.device) for part in parts)
        self._matrix = SparseMatrix(SparsePattern(offsets, columns), values.float())

    def _block(self, inputs: SparseMatrix) -> Tensor:
        return link_sums(inputs, self._matrix, ALL_PAIRS)

    def state(self) -> dict[str, Any]:
        return {"weights": self.weights}
