"""Ridge regression of the likes on the ratings, with no item predicting itself."""

import torch
from torch import Tensor

from recbole_pane.nn.blocks import users_at_once
from recbole_pane.nn.sparse.graph import Graph
from recbole_pane.nn.sparse.pattern import spread


def ease_weights(graph: Graph, inputs: Tensor, targets: Tensor, ridge: float) -> Tensor:
    """The B that minimises ‖P − XB‖² + ridge·‖B‖² with diag(B) = 0.

    X and P hold `inputs` and `targets` on the graph's edges. With Q = (XᵀX + ridge·I)⁻¹ and
    R = QXᵀP, it is R − Q·diag(diag(R) / diag(Q)).
    """
    gram = _cross_product(graph, inputs, inputs)
    gram.diagonal().add_(ridge)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    del gram
    if torch.equal(inputs, targets):
        weights = inverse / -inverse.diagonal()
    else:
        weights = inverse @ _cross_product(graph, inputs, targets)
        weights.addcmul_(inverse, weights.diagonal() / inverse.diagonal(), value=-1)
    return weights.fill_diagonal_(0).contiguous()


def _cross_product(graph: Graph, left: Tensor, right: Tensor) -> Tensor:
    """LᵀR, from a block of R's columns at a time."""
    offsets, step = graph.item_rows.offsets.long(), users_at_once(graph.n_users, left.device)
    left, right = left[graph.by_item], right[graph.by_item]
    product = left.new_empty(graph.n_items, graph.n_items)
    for start in range(0, graph.n_items, step):
        bounds = offsets[start : start + step + 1]
        columns, entries = spread(bounds[:-1], bounds.diff())
        block = right.new_zeros(graph.n_users, len(bounds) - 1)
        block[graph.item_rows.columns[entries], columns] = right[entries]
        product[:, start : start + step] = graph.item_rows.multiply(left, block)
    return product
