"""The items' vectors, as their features predict them."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from recbole_pane.data.order import hashed
from recbole_pane.nn.layers import unit
from recbole_pane.nn.pane.vectors import Vectors
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.item_tables import ItemTables

_RIDGE = 0.7
_HALF_WEIGHT_ROWS = 20  # an item of so many rows counts half in the regression
_STEPS = 15
_STEPS_WITH_ALL = 15
_ONE_HELD_OUT_IN = 8
# What a prediction is worth beside an item's own rows, if it were to fit held-out items fully.
_ROWS_OF_A_PREDICTION = 10.0


class _Features:
    """X: some items' TF-IDF vectors and embeddings, side by side."""

    def __init__(self, words: sparse.csr_array, embeddings: Tensor) -> None:
        self._words = words
        self._embeddings = embeddings

    def __getitem__(self, items: np.ndarray) -> "_Features":
        return _Features(self._words[items], self._embeddings[items])

    def dots(self, other: "_Features") -> "_Gram":
        used = np.unique(other._words.indices)
        words = self._words[:, used], other._words[:, used].T.tocsr()
        return _Gram(words, (self._embeddings, other._embeddings.T))


class _Gram:
    """The dot products of two sets of items, kept as their factors."""

    def __init__(self, words: tuple[sparse.csr_array, ...], embeddings: tuple[Tensor, ...]) -> None:
        self._words = [_multiplier(matrix) for matrix in words]
        self._embeddings = embeddings

    def __matmul__(self, dense: Tensor) -> Tensor:
        (left, left_values), (right, right_values) = self._words
        product = left.multiply(left_values, right.multiply(right_values, dense))
        return product.addmm_(self._embeddings[0], self._embeddings[1] @ dense)


def _multiplier(matrix: sparse.csr_array) -> tuple[SparsePattern, Tensor]:
    pattern = SparsePattern(torch.from_numpy(matrix.indptr), torch.from_numpy(matrix.indices))
    return pattern, torch.from_numpy(matrix.data)


def with_features(trained: Vectors, tables: ItemTables) -> Vectors:
    """For each item of `tables`: its prediction, handing over to `trained` as its rows grow."""
    n_rows, n_signed_rows = tables.row_counts.cpu().T
    length = torch.linalg.vector_norm(trained.interest[1:], dim=1).mean()
    interest = unit(_blended(trained.interest, n_rows, tables))
    lengths = length.repeat(len(interest), 1)
    has_rows = n_rows[: len(trained), None].to(length.device) > 0
    own_lengths = torch.linalg.vector_norm(trained.interest, dim=1, keepdim=True)
    lengths[: len(trained)] = torch.where(has_rows, own_lengths, length)
    if trained.disinterest is None:
        return Vectors(interest * lengths)
    return Vectors(interest * lengths, _blended(trained.disinterest, n_signed_rows, tables))


def _blended(trained: Tensor, n_rows: Tensor, tables: ItemTables) -> Tensor:
    """Features that do not predict held-out items leave those with rows as they are."""
    description = tables.description
    features = _Features(description.tf_idf, description.embeddings)
    numbers = tables.catalogue_numbers
    rated = n_rows.nonzero()[:, 0]
    targets = trained.cpu()[rated]
    counts = n_rows[rated, None].float()
    weights = counts / (counts + _HALF_WEIGHT_ROWS)
    mean = (weights * targets).sum(0) / weights.sum().clamp(min=1e-9)
    own = features[numbers[rated].numpy()]
    duals, fit = _ridge(own.dots(own), targets - mean, weights)
    vectors = (features.dots(own) @ duals).add_(mean)[numbers]
    vectors[rated] = vectors[rated].lerp(targets, counts / (counts + _ROWS_OF_A_PREDICTION * fit))
    return vectors.to(trained.device)


def _ridge(gram: _Gram, targets: Tensor, weights: Tensor) -> tuple[Tensor, float]:
    """The dual coefficients, and the share of the variance of held-out `targets` explained."""
    is_held_out = hashed(torch.arange(len(targets)))[:, None] % _ONE_HELD_OUT_IN == 1
    duals = _solve(gram, targets, weights * ~is_held_out, torch.zeros_like(targets), _STEPS)
    judged = weights * is_held_out
    error = float((judged * (targets - gram @ duals).square()).sum())
    variance = float((judged * targets.square()).sum())
    fit = 1 - error / variance if error < variance else 0.0
    return _solve(gram, targets, weights, duals, _STEPS_WITH_ALL), fit


def _solve(gram: _Gram, targets: Tensor, weights: Tensor, duals: Tensor, n_steps: int) -> Tensor:
    """Conjugate gradients from `duals`, for all columns at once. SciPy's takes only one."""
    residuals = targets - gram @ duals - _RIDGE * duals / weights.clamp(min=1e-9)
    duals = duals.clone()
    direction = weights * residuals
    size = (direction * residuals).sum(0)
    penalties = _RIDGE / weights.clamp(min=1e-9)
    for _ in range(n_steps):
        image = (gram @ direction).addcmul_(penalties, direction)
        step = size / (direction * image).sum(0).clamp(min=1e-20)
        duals.addcmul_(step, direction)
        residuals.addcmul_(step, image, value=-1)
        weighted = weights * residuals
        previous = size
        size = (weighted * residuals).sum(0)
        direction = weighted.addcmul_(size / previous.clamp(min=1e-20), direction)
    return duals
