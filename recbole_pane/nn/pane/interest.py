"""PANE-GNN's interest embeddings."""

import torch
from torch import Tensor, nn

from recbole_pane.nn.layers import dropout, dropout_of_rows
from recbole_pane.nn.sparse.graph import Adjacency


class InterestEncoder(nn.Module):
    """Z = α₁Z' + α₂Z'', with α = softmax(q·tanh(WZ' + c), q·tanh(WZ'' + c)) for each node.

    Z' is the table propagated over the likes. Z'' is an MLP of that table, or of `dense_table`.
    """

    def __init__(
        self,
        table: Tensor,
        dense_table: Tensor | None,
        n_layers: int,
        dropout_rate: float,
        is_reduced: bool,
        hidden_size: int | None = None,
    ) -> None:
        """`is_reduced` trains the dense layers in bfloat16, on a CPU.

        `hidden_size` is the width inside the MLP and the attention; by default the table's.
        """
        super().__init__()
        size = table.shape[1]
        hidden = hidden_size or size
        self.n_layers = n_layers
        self.dropout_rate = dropout_rate
        self._is_reduced = is_reduced
        self.table = nn.Parameter(table)
        self.dense_table = None if dense_table is None else nn.Parameter(dense_table)
        self.mlp = nn.ModuleList([nn.Linear(size, hidden), nn.Linear(hidden, size)])
        self.attention = nn.Linear(size, hidden)
        self.query = nn.Linear(hidden, 1, bias=False)

    @torch.no_grad()
    def quieten_dense_branch(self) -> None:
        """A random MLP adds much the same vector to every node, which would drown a good start."""
        self.mlp[-1].get_parameter("weight").mul_(0.1)
        self.mlp[-1].get_parameter("bias").zero_()

    def forward(self, likes: Adjacency, nodes: Tensor | None = None) -> Tensor:
        """Z, or only its rows for `nodes`, which spares the dense layers the others."""
        propagated = likes.propagate(self.table, self.n_layers)
        dense: Tensor = self.table if self.dense_table is None else self.dense_table
        if nodes is not None:
            propagated = propagated.index_select(0, nodes)
            dense = dense.index_select(0, nodes)
        with torch.autocast("cpu", torch.bfloat16, enabled=self._is_reduced and self.training):
            for layer in self.mlp:
                dense = self._dropout(layer(dense).relu_(), nodes)
            first, second = (
                self._dropout(self.attention(z).tanh_(), nodes) for z in (propagated, dense)
            )
            # A softmax over two values is the sigmoid of their difference.
            share = torch.sigmoid(self.query(first - second).to(propagated.dtype))
        dense = dense.to(propagated.dtype)
        return torch.addcmul(dense, share, propagated - dense)

    def _dropout(self, x: Tensor, nodes: Tensor | None) -> Tensor:
        if nodes is None or not self.training:
            return dropout(x, self.dropout_rate, self.training)
        return dropout_of_rows(x, self.dropout_rate, nodes, len(self.table))
