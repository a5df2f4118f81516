"""IGMC's network: a relational GNN over a subgraph, read out at the target pair."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_pane.nn.igmc.subgraphs import Subgraphs
from recbole_pane.nn.sparse.graph import LinearMap
from recbole_pane.nn.sparse.pattern import SparsePattern


class RelationSums:
    """out[v] = Σ_r Σ_{n ∈ N_r(v)} x[n, r] / √degree(v), as one sparse product.

    A mean for each relation would show which ratings a node has, but not how many of each.
    """

    def __init__(self, subgraphs: Subgraphs, n_relations: int) -> None:
        at_user, at_item = (
            ends * n_relations + subgraphs.relations for ends in (subgraphs.users, subgraphs.items)
        )
        self._groups, order = torch.cat([at_user, at_item]).sort()
        opposite = torch.cat([at_item, at_user]).index_select(0, order)
        sizes = self._groups.bincount(minlength=len(subgraphs.nodes) * n_relations)
        offsets = functional.pad(sizes.cumsum(0), (1, 0))
        degrees = offsets[::n_relations].diff().clamp(min=1)
        self._share = degrees.rsqrt().repeat_interleave(n_relations)
        self._neighbours = torch.cat([subgraphs.items, subgraphs.users]).index_select(0, order)
        # Each edge runs both ways, so the one ordering serves the product and its transpose.
        self._map = partial(
            SparsePattern(offsets[::n_relations], opposite).multiply,
            self._share.index_select(0, self._groups),
        )
        self._transpose = partial(
            SparsePattern(offsets, self._neighbours).multiply, self._share.index_select(0, opposite)
        )
        self._n_target_groups = 2 * subgraphs.n_pairs * n_relations
        self._into_targets = slice(int(offsets[self._n_target_groups]))

    def __call__(self, messages: Tensor) -> Tensor:
        return LinearMap.apply(messages, self._map, self._transpose)

    def of_labels(self, labels: Tensor, n_labels: int) -> Tensor:
        """The scaled count of each label among the neighbours, for each node and relation."""
        cells = self._groups * n_labels + labels.int().index_select(0, self._neighbours)
        counts = cells.bincount(minlength=len(self._share) * n_labels)
        return counts.view(-1, n_labels) * self._share[:, None]

    def at_targets(self, x: Tensor) -> Tensor:
        """The scaled sum of x over the neighbours, for each target and relation."""
        share = self._share[: self._n_target_groups, None]
        terms = x.index_select(0, self._neighbours[self._into_targets])
        groups = self._groups[self._into_targets].long()
        return terms.new_zeros(len(share), x.shape[1]).index_add(0, groups, terms) * share


class RelationalLayer(nn.Module):
    """x'_v = x_v·W₀ + Σ_r Σ_{n ∈ N_r(v)} x_n·W_r / √degree(v) + c, where W_r = Σ_b a_rb·B_b."""

    def __init__(self, inputs: int, outputs: int, n_relations: int, n_bases: int) -> None:
        super().__init__()
        bound = (n_bases * inputs) ** -0.5
        self.bases = nn.Parameter(torch.empty(n_bases, inputs, outputs).uniform_(-bound, bound))
        # Smooth waves over the scale, so that the network starts out knowing the ratings' order.
        phases = (torch.arange(n_relations) + 0.5) * torch.pi / n_relations
        self.mixture = nn.Parameter(0.7 * phases.outer(torch.arange(float(n_bases))).cos())
        self.own = nn.Linear(inputs, outputs)

    def weights(self) -> Tensor:
        return (self.mixture @ self.bases.flatten(1)).unflatten(1, self.bases.shape[1:])

    def forward(self, x: Tensor, sums: RelationSums) -> Tensor:
        messages = x @ self.weights().transpose(0, 1).flatten(1)
        return self._with_own(x, sums(messages.view(-1, self.bases.shape[2])))

    def from_sums(self, x: Tensor, summed: Tensor) -> Tensor:
        """The output's first rows, given their neighbours' inputs summed for each relation."""
        weights = self.weights().flatten(0, 1)
        heard = summed.view(-1, len(weights))
        return self._with_own(x[: len(heard)], heard @ weights)

    def _with_own(self, x: Tensor, heard: Tensor) -> Tensor:
        return heard.addmm_(x, self.own.weight.T).add_(self.own.bias)


class IGMCNetwork(nn.Module):
    _HIDDEN = 128

    def __init__(
        self,
        n_relations: int,
        hops: int,
        sizes: Sequence[int],
        n_bases: int,
        dropout_rate: float = 0,
    ) -> None:
        super().__init__()
        self.n_relations, self.n_labels, self.dropout_rate = n_relations, 2 * hops + 2, dropout_rate
        shapes = zip([self.n_labels, *sizes], sizes, strict=False)
        self.layers = nn.ModuleList(
            RelationalLayer(*shape, n_relations, n_bases) for shape in shapes
        )
        self.hidden, self.output = (
            nn.Linear(2 * sum(sizes), self._HIDDEN),
            nn.Linear(self._HIDDEN, 1),
        )

    def forward(self, subgraphs: Subgraphs, sums: RelationSums | None = None) -> Tensor:
        sums, labels = sums or RelationSums(subgraphs, self.n_relations), subgraphs.labels
        x, targets = torch.eye(self.n_labels, device=labels.device).index_select(0, labels), []
        layers: Any = self.layers
        for layer in layers:
            # The first layer need only count labels, and the last only reach the targets.
            if layer is layers[0]:
                x = layer.from_sums(x, sums.of_labels(labels, self.n_labels))
            elif layer is layers[-1]:
                x = layer.from_sums(x, sums.at_targets(x))
            else:
                x = layer(x, sums)
            x = x.tanh_()
            targets.append(x[: 2 * subgraphs.n_pairs])
        hidden = self.hidden(torch.cat(torch.cat(targets, dim=1).chunk(2), dim=1)).relu()
        return self.output(functional.dropout(hidden, self.dropout_rate, self.training))[:, 0]

    def adjacent_rating_penalty(self) -> Tensor:
        """Σ_r ‖W_{r+1} − W_r‖², summed over the layers."""
        layers = (layer for layer in self.modules() if isinstance(layer, RelationalLayer))
        return torch.stack([layer.weights().diff(dim=0).square().sum() for layer in layers]).sum()

    def averaged(self, subgraphs: Subgraphs, checkpoints: Sequence[Mapping[str, Tensor]]) -> Tensor:
        """The mean output under each set of weights."""
        inputs = subgraphs, RelationSums(subgraphs, self.n_relations)
        return torch.stack(
            [torch.func.functional_call(self, dict(c), inputs) for c in checkpoints]
        ).mean(0)
