"""PANE-GNN's disinterest embeddings."""

import torch
from torch import Tensor, nn

from recbole_pane.nn.losses.embedding import info_nce
from recbole_pane.nn.sparse.graph import Adjacency, Graph

_PRIOR_RATINGS = 5


class DisinterestEncoder(nn.Module):
    """V is a table propagated over the dislikes; Ṽ is the same over a distorted copy of them."""

    def __init__(self, table: Tensor, bias: Tensor | None, n_layers: int) -> None:
        super().__init__()
        self.n_layers = n_layers
        self.table = nn.Parameter(table)
        self.bias = None if bias is None else nn.Parameter(bias)

    def forward(self, dislikes: Adjacency) -> Tensor:
        return dislikes.propagate(self.table, self.n_layers)


def distorted(graph: Graph, drop_rate: float, seed: int) -> Graph:
    """Each edge is dropped with the given chance; the same ones on every device."""
    draws = torch.rand(len(graph), generator=torch.Generator().manual_seed(seed))
    return graph.subgraph((draws >= drop_rate).to(graph.users.device))


def starting_bias(ratings: Tensor, dislikes: Tensor) -> Tensor:
    """From each node's counts: biases whose sum for a pair combines two smoothed rates."""
    # Each row is counted at its user and at its item.
    overall = (dislikes.sum() + 2) / (ratings.sum() + 4)
    rates = (dislikes + _PRIOR_RATINGS * overall) / (ratings + _PRIOR_RATINGS)
    return rates.logit() - overall.logit() / 2


def contrast_views(
    view: Tensor, other: Tensor, groups: list[Tensor], temperature: float, dtype: torch.dtype | None
) -> Tensor:
    """The mean InfoNCE between two views of each group of nodes, summed over the groups."""
    total = view.new_zeros(())
    for nodes in groups:
        own = torch.arange(len(nodes), device=nodes.device)
        anchors, keys = view.index_select(0, nodes), other.index_select(0, nodes)
        total = total + info_nce(anchors, keys, own, temperature, dtype=dtype) / max(1, len(nodes))
    return total
