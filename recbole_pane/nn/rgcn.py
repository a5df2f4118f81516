"""IGMC's network: a relational GNN over a subgraph, read out at the target pair."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_pane.nn.graph import LinearMap
from recbole_pane.nn.sparse import SparsePattern
from recbole_pane.nn.subgraphs import Subgraphs


class RelationSums:
    """out[v] = Σ_r Σ_{n ∈ N_r(v)} x[n, r] / √degree(v), as one sparse product.

    A mean for each relation would show which ratings a node has, but not how many of each.
    """

    def __init__(self, subgraphs: Subgraphs, n_relations: int, keep: Tensor | None = None) -> None:
        edges = subgraphs.users, subgraphs.items, subgraphs.relations
        users, items, relations = (
            edges if keep is None else (e.index_select(0, keep) for e in edges)
        )
        at_user, at_item = users * n_relations + relations, items * n_relations + relations
        groups, order = torch.cat([at_user, at_item]).sort()
        opposite = torch.cat([at_item, at_user]).index_select(0, order)
        everyone = torch.arange(
            len(subgraphs.nodes) * n_relations + 1, device=groups.device, dtype=groups.dtype
        )
        offsets = torch.searchsorted(groups, everyone)
        degrees = offsets[::n_relations].diff().clamp(min=1)
        share = degrees.rsqrt().repeat_interleave(n_relations)
        # Each edge runs both ways, so the one ordering serves the product and its transpose.
        forward, backward = (
            SparsePattern(offsets[::n_relations].contiguous(), opposite),
            SparsePattern(offsets, opposite // n_relations),
        )
        shares = share.index_select(0, groups)
        self._map = partial(forward.multiply, shares)
        self._n_target_groups = 2 * subgraphs.n_pairs * n_relations
        into_targets = slice(int(offsets[self._n_target_groups]))
        self._into_targets = (
            groups[into_targets],
            backward.columns[into_targets],
            shares[into_targets],
        )
        self._transpose = partial(backward.multiply, share.index_select(0, opposite))

    def __call__(self, messages: Tensor) -> Tensor:
        return LinearMap.apply(messages, self._map, self._transpose)

    def at_targets(self, x: Tensor) -> Tensor:
        """The scaled sum of x over each target's neighbours, a row for each target and relation."""
        groups, neighbours, shares = self._into_targets
        terms = x.index_select(0, neighbours) * shares[:, None]
        return x.new_zeros(self._n_target_groups, x.shape[1]).index_add(0, groups.long(), terms)


class RelationalLayer(nn.Module):
    """x'_v = x_v·W₀ + Σ_r Σ_{n ∈ N_r(v)} x_n·W_r / √degree(v) + c, where W_r = Σ_b a_rb·B_b."""

    def __init__(self, inputs: int, outputs: int, n_relations: int, n_bases: int) -> None:
        super().__init__()
        bound = (n_bases * inputs) ** -0.5
        self.bases = nn.Parameter(torch.empty(n_bases, inputs, outputs).uniform_(-bound, bound))
        self.mixture = nn.Parameter(torch.empty(n_relations, n_bases).uniform_(-bound, bound))
        self.own = nn.Linear(inputs, outputs)

    def weights(self) -> Tensor:
        return (self.mixture @ self.bases.flatten(1)).unflatten(1, self.bases.shape[1:])

    def forward(self, x: Tensor, sums: RelationSums) -> Tensor:
        messages = x @ self.weights().transpose(0, 1).flatten(1)
        return self.own(x) + sums(messages.view(-1, self.bases.shape[2]))

    def at_targets(self, x: Tensor, sums: RelationSums) -> Tensor:
        """The output's first rows, which are all that the last layer has to give."""
        weights = self.weights().flatten(0, 1)
        heard = sums.at_targets(x).view(-1, len(weights))
        return self.own(x[: len(heard)]) + heard @ weights


class IGMCNetwork(nn.Module):
    _HIDDEN, _DROPOUT = 128, 0.5

    def __init__(
        self,
        n_relations: int,
        hops: int,
        sizes: Sequence[int],
        n_bases: int,
        edge_dropout: float = 0,
    ) -> None:
        super().__init__()
        self.n_relations, self.n_labels, self.edge_dropout = n_relations, 2 * hops + 2, edge_dropout
        shapes = zip([self.n_labels, *sizes], sizes, strict=False)
        self.layers = nn.ModuleList(
            RelationalLayer(*shape, n_relations, n_bases) for shape in shapes
        )
        self.hidden, self.output = (
            nn.Linear(2 * sum(sizes), self._HIDDEN),
            nn.Linear(self._HIDDEN, 1),
        )

    def forward(self, subgraphs: Subgraphs, sums: RelationSums | None = None) -> Tensor:
        sums = sums or self._sums(subgraphs)
        x = torch.eye(
            self.n_labels, dtype=self.output.weight.dtype, device=subgraphs.labels.device
        )[subgraphs.labels]
        targets = []
        for layer in self.layers:
            step: Any = layer.at_targets if layer is self.layers[-1] else layer
            x = step(x, sums).tanh()
            targets.append(x[: 2 * subgraphs.n_pairs])
        pairs = torch.cat(torch.cat(targets, dim=1).chunk(2), dim=1)
        return self.output(
            functional.dropout(self.hidden(pairs).relu(), self._DROPOUT, self.training)
        )[:, 0]

    def _sums(self, subgraphs: Subgraphs) -> RelationSums:
        keep = None
        if self.training and self.edge_dropout:
            draws = torch.rand(len(subgraphs.users), device=subgraphs.users.device)
            keep = (draws >= self.edge_dropout).nonzero()[:, 0]
        return RelationSums(subgraphs, self.n_relations, keep)

    def adjacent_rating_penalty(self) -> Tensor:
        """Σ_r ‖W_{r+1} − W_r‖², summed over the layers."""
        layers = (layer for layer in self.modules() if isinstance(layer, RelationalLayer))
        return torch.stack([layer.weights().diff(dim=0).square().sum() for layer in layers]).sum()

    def averaged(self, subgraphs: Subgraphs, checkpoints: Sequence[Mapping[str, Tensor]]) -> Tensor:
        """The mean output under each set of weights."""
        inputs = subgraphs, self._sums(subgraphs)
        return torch.stack(
            [torch.func.functional_call(self, dict(c), inputs) for c in checkpoints]
        ).mean(0)
