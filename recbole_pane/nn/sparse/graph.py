"""User-item graphs and propagation over them. Nodes are numbered users first, then items."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from recbole_pane.nn.division import UNDIVIDED, Division
from recbole_pane.nn.sparse.pattern import SparsePattern, row_offsets


class Graph:
    """Undirected edges between users and items, given in order of user.

    Under a `division` these are one worker's users, and `normalised` is of the whole graph.
    """

    def __init__(
        self,
        users: Tensor,
        items: Tensor,
        n_users: int,
        n_items: int,
        division: Division = UNDIVIDED,
    ) -> None:
        self.division = division
        self.users, self.items = users.int(), items.int()
        self.n_users, self.n_items = n_users, n_items
        self.user_rows = SparsePattern(row_offsets(self.users, n_users), self.items)
        sorted_items, by_item = self.items.sort(stable=True)
        self.by_item = by_item.int()
        self.item_rows = SparsePattern(row_offsets(sorted_items, n_items), self.users[by_item])

    def __len__(self) -> int:
        return len(self.users)

    @cached_property
    def pattern(self) -> SparsePattern:
        """Of the adjacency matrix: the users' rows, then the items'."""
        return SparsePattern(
            torch.cat([self.user_rows.offsets, self.item_rows.offsets[1:] + len(self)]),
            torch.cat([self.items + self.n_users, self.item_rows.columns]),
        )

    @property
    def degrees(self) -> Tensor:
        return torch.cat([self.user_rows.offsets.diff(), self.item_rows.offsets.diff()])

    def split(self, nodes: Tensor) -> tuple[Tensor, ...]:
        return nodes.split([self.n_users, self.n_items])

    def subgraph(self, keep: Tensor) -> "Graph":
        return Graph(self.users[keep], self.items[keep], self.n_users, self.n_items, self.division)

    def entries(self, to_user: Tensor, to_item: Tensor) -> Tensor:
        """Each edge's value in its two directions, laid out as `pattern` is."""
        return torch.cat([to_user, to_item.index_select(0, self.by_item)])

    def user_sums(self, edge_values: Tensor) -> Tensor:
        return edge_values.new_zeros(self.n_users).index_add_(0, self.users, edge_values)

    def item_sums(self, edge_values: Tensor) -> Tensor:
        return edge_values.new_zeros(self.n_items).index_add_(0, self.items, edge_values)

    def node_sums(self, edge_values: Tensor) -> Tensor:
        return torch.cat([self.user_sums(edge_values), self.item_sums(edge_values)])

    def at_ends(self, user_values: Tensor, item_values: Tensor) -> tuple[Tensor, Tensor]:
        """The value at each edge's user, and at its item."""
        return user_values.index_select(0, self.users), item_values.index_select(0, self.items)

    def normalised(self, weights: Tensor | None = None, self_loops: int = 0) -> "Adjacency":
        """D^-½ W D^-½, where W holds the edges' weights (1 by default) and D is W's row sums."""
        degrees = self.degrees.float() if weights is None else self.node_sums(weights)
        self.division.add_up_items_(degrees)
        scale = (degrees + self_loops).clamp(min=1e-7).rsqrt()
        at_user, at_item = self.at_ends(*self.split(scale))
        values = at_user * at_item if weights is None else at_user * weights * at_item
        return Adjacency(self.pattern, self.entries(values, values), division=self.division)

    def directed(self, to_user: Tensor, to_item: Tensor) -> "Adjacency":
        """The matrix with these weights on the messages to each edge's user and item."""
        return Adjacency(
            self.pattern, self.entries(to_user, to_item), self.entries(to_item, to_user)
        )

    def pair_scores(self, users: Tensor, items: Tensor) -> Tensor:
        """users[u] · items[i] for each edge (u, i)."""
        return _PairScores.apply(users, items, self)


class Adjacency:
    """A sparse matrix A with a symmetric pattern. Its values are too, unless `transposed`."""

    def __init__(
        self,
        pattern: SparsePattern,
        values: Tensor,
        transposed: Tensor | None = None,
        division: Division = UNDIVIDED,
    ) -> None:
        self.pattern = pattern
        self.values = values
        self.division = division
        self._transposed = transposed

    def to(self, _: torch.device) -> "Adjacency":
        """RecBole's constructors move their matrix; this one is built on the device."""
        return self

    @cached_property
    def reduced(self) -> "Adjacency":
        """Multiplies in bfloat16, so that twice as many of the rows it gathers stay in cache."""
        return Adjacency(self.pattern, self.values.bfloat16(), self._transposed, self.division)

    def __matmul__(self, nodes: Tensor) -> Tensor:
        return self._apply(self._multiply, nodes)

    def propagate(self, nodes: Tensor, n_layers: int) -> Tensor:
        """LightGCN's (X + AX + … + AᴷX) / (K + 1)."""

        def by_horners_rule(values: Tensor, start: Tensor) -> Tensor:
            total = start = start / (n_layers + 1)
            for _ in range(n_layers):
                total = self._multiply(values, total, plus=start)
            return total

        return self._apply(by_horners_rule, nodes)

    def _multiply(self, values: Tensor, nodes: Tensor, plus: Tensor | None = None) -> Tensor:
        if not self.division.is_divided:
            return self.pattern.multiply(values, nodes, plus)
        product = self.division.add_up_items_(self.pattern.multiply(values, nodes))
        return product if plus is None else product.add_(plus)

    def _backward(self, transpose: Callable[[Tensor], Tensor], gradient: Tensor) -> Tensor:
        """Each worker has a part of the items' gradient, and must pass on a part."""
        division = self.division
        if not division.is_divided:
            return transpose(gradient)
        whole = division.add_up_items_(gradient.clone(memory_format=torch.contiguous_format))
        passed_on = transpose(whole)
        if division.shard.rank:
            division.shared(passed_on).zero_()
        return passed_on

    def _apply(self, polynomial: Callable[[Tensor, Tensor], Tensor], nodes: Tensor) -> Tensor:
        transposed = self.values if self._transposed is None else self._transposed
        dtype = torch.bfloat16 if self.values.dtype == torch.bfloat16 else nodes.dtype
        forward = partial(polynomial, self.values)
        backward = partial(self._backward, partial(polynomial, transposed))
        return LinearMap.apply(nodes.to(dtype), forward, backward).to(nodes.dtype)


class LinearMap(torch.autograd.Function):
    """The backward pass of a linear map is its transpose, so nothing is stored."""

    @staticmethod
    def forward(ctx: Any, nodes: Tensor, linear_map: Any, transpose: Any) -> Tensor:
        ctx.transpose = transpose
        return linear_map(nodes)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transpose(gradient), None, None


class _PairScores(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, users: Tensor, items: Tensor, graph: Graph) -> Tensor:
        ctx.graph = graph
        ctx.save_for_backward(users, items)
        return graph.user_rows.dots(users, items)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        graph, (users, items) = ctx.graph, ctx.saved_tensors
        return (
            graph.user_rows.multiply(gradient.contiguous(), items),
            graph.item_rows.multiply(gradient.index_select(0, graph.by_item), users),
            None,
        )
