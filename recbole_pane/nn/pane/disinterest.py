"""PANE-GNN's disinterest embeddings."""

import torch
from torch import Tensor, nn

from recbole_pane.nn.division import UNDIVIDED, Division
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
    division = graph.division
    draws = torch.rand(division.total(len(graph)), generator=torch.Generator().manual_seed(seed))
    own = draws[division.place(len(graph))]
    return graph.subgraph((own >= drop_rate).to(graph.users.device))


def starting_bias(ratings: Tensor, dislikes: Tensor, division: Division = UNDIVIDED) -> Tensor:
    """From each node's counts: biases whose sum for a pair combines two smoothed rates."""
    # Each row is counted at its user and at its item.
    n_dislikes = division.add_up_(division.owned(dislikes).sum())
    n_ratings = division.add_up_(division.owned(ratings).sum())
    overall = (n_dislikes + 2) / (n_ratings + 4)
    rates = (dislikes + _PRIOR_RATINGS * overall) / (ratings + _PRIOR_RATINGS)
    return rates.logit() - overall.logit() / 2


def contrast_views(
    view: Tensor,
    other: Tensor,
    groups: list[Tensor],
    temperature: float,
    dtype: torch.dtype | None,
    division: Division = UNDIVIDED,
) -> Tensor:
    """The mean InfoNCE between two views of each group of nodes, summed over the groups."""
    total = view.new_zeros(())
    # Each gather has a gradient of the whole table's size, so one serves all the groups.
    sizes = [len(nodes) for nodes in groups]
    gathered = (division.rows_at(each, torch.cat(groups)).split(sizes) for each in (view, other))
    for anchors, keys in zip(*gathered, strict=True):
        own = torch.arange(len(keys), device=keys.device)
        total = total + info_nce(anchors, keys, own, temperature, dtype=dtype) / max(1, len(keys))
    return total / division.shard.count if division.is_divided else total
