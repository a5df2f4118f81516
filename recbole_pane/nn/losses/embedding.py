"""Losses over embeddings."""

import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.nn.layers import unit
from recbole_pane.nn.losses.softmax import log_partition


def info_nce(
    anchors: Tensor,
    keys: Tensor,
    own_key: Tensor,
    temperature: float,
    weights: Tensor | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """−Σ_a weight_a · ln softmax_k(cos(a, k) / τ)[a's own key]."""
    anchors, keys = unit(anchors) / temperature, unit(keys)
    weights = anchors.new_ones(len(anchors)) if weights is None else weights.to(anchors.dtype)
    matched = (anchors * keys.index_select(0, own_key)).sum(1)
    return log_partition(anchors, keys, weights, dtype) - weights @ matched


def contrast_nodes(
    view: Tensor, keys: Tensor, nodes: Tensor, temperature: float, key_of: Tensor | None = None
) -> Tensor:
    """InfoNCE of a batch's nodes against all keys. A node's own key is key_of[node], or itself."""
    counts = None
    # Merging repeats saves arithmetic, but its shape would stop a CUDA graph from replaying.
    if not nodes.is_cuda:
        nodes, counts = nodes.unique(return_counts=True)
    own_key = nodes if key_of is None else key_of[nodes]
    return info_nce(view.index_select(0, nodes), keys, own_key, temperature, counts)


def preference_loss(higher: Tensor, lower: Tensor) -> Tensor:
    """−Σ ln σ(higher − lower)."""
    return functional.softplus(lower - higher).sum()


def embedding_penalty(*batches: Tensor, squared: bool = False) -> Tensor:
    """RecBole's `EmbLoss`, without its copy from the host."""
    terms = [b.square().sum() / 2 if squared else torch.linalg.vector_norm(b) for b in batches]
    return torch.stack(terms).sum() / len(batches[-1])
