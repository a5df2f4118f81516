"""IGMC's enclosing subgraphs, for a whole batch of pairs at once."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from recbole_pane.nn.sparse.graph import Graph
from recbole_pane.nn.sparse.pattern import contains, pair_keys, spread

# Cells of the table that finds an item's place in each pair's subgraph.
_LOOKUP_CELLS = 2**25


@dataclass(frozen=True)
class Subgraphs:
    """The first nodes are each pair's user, and the next each pair's item."""

    n_pairs: int
    owners: Tensor  # each node's pair
    nodes: Tensor  # its number in the whole graph
    labels: Tensor  # 2·hop for a user, 2·hop + 1 for an item
    users: Tensor  # each edge's two ends, as positions among the nodes
    items: Tensor
    relations: Tensor

    def thinned(self, most: float) -> "Subgraphs":
        """Edge dropout, which spares the targets' edges.

        Each subgraph drops its own share, from 0 to `most`, so the network meets sparser graphs
        than its own without losing sight of the whole one.
        """
        device = self.users.device
        shares = (1 - most) ** torch.rand(self.n_pairs, device=device)
        chances = shares.index_select(0, self.owners)
        chances[: 2 * self.n_pairs] = 1
        chance = torch.maximum(*(chances.index_select(0, end) for end in (self.users, self.items)))
        return self.with_edges(torch.rand_like(chance) < chance)

    def with_edges(self, keep: Tensor) -> "Subgraphs":
        kept, columns = keep.nonzero()[:, 0], (self.users, self.items, self.relations)
        users, items, relations = (column.index_select(0, kept) for column in columns)
        return replace(self, users=users, items=items, relations=relations)


class RatingGraph:
    """Ratings as edges, each with the number of its rating value."""

    def __init__(self, graph: Graph, relations: Tensor) -> None:
        self.graph, self.relations = graph, relations.int()

    def enclosing(
        self, users: Tensor, items: Tensor, hops: int, cap: int | None, at_random: bool
    ) -> Subgraphs:
        """The subgraph within `hops` of each pair, without the pair's own edge.

        A hop adds at most `cap` users and `cap` items. They are drawn `at_random`, or else by a
        rule that depends on the graph's shape alone, so ids have no say in a prediction.
        """
        n_users, pairs = self.graph.n_users, torch.arange(len(users), device=users.device)
        owners, nodes = pairs.repeat(2), torch.cat([users, items + n_users])
        labels, fringe = (nodes >= n_users).long(), slice(0, None)
        for hop in range(1, hops + 1):
            pattern = self.graph.pattern
            starts = pattern.offsets[nodes[fringe]].long()
            source, entries = spread(starts, pattern.offsets[nodes[fringe] + 1] - starts)
            keys = pair_keys(owners[fringe][source], pattern.columns[entries]).unique()
            keys = keys[~contains(pair_keys(owners, nodes).sort().values, keys)]
            new_owners, new_nodes = keys >> 31, keys & (2**31 - 1)
            groups = 2 * new_owners + (new_nodes >= n_users)
            if cap is not None and (groups.bincount() > cap).any():
                keep = self._sample(groups, new_nodes, nodes[: 2 * len(users)], cap, at_random)
                new_owners, new_nodes = new_owners[keep], new_nodes[keep]
            fringe = slice(len(nodes), None)
            owners, nodes = torch.cat([owners, new_owners]), torch.cat([nodes, new_nodes])
            labels = torch.cat([labels, 2 * hop + (new_nodes >= n_users)])
        whole = Subgraphs(
            len(users), owners, nodes, labels, *self._edges(len(users), owners, nodes)
        )
        return whole.with_edges((whole.users >= len(users)) | (whole.items >= 2 * len(users)))

    def some_edges(self, count: int) -> Tensor:
        """The numbers of up to `count` edges, picked by the graph's shape and not by ids."""
        at_user, at_item = self.graph.at_ends(*self.graph.split(self._colours))
        order = _mix(_mix(at_user + self.relations) + at_item)
        return order.topk(min(count, len(order))).indices

    def _sample(
        self, groups: Tensor, nodes: Tensor, targets: Tensor, cap: int, at_random: bool
    ) -> Tensor:
        """`groups` is twice each node's pair, plus 1 for an item."""
        if at_random:
            priority = torch.randint_like(nodes, 2**31)
        else:
            of_pair = self._colours[targets].view(2, -1).sum(0)
            priority = _mix(self._colours[nodes] + of_pair[groups // 2])
        order = pair_keys(groups, priority).argsort(stable=True)
        place = torch.arange(len(groups), device=groups.device) - torch.searchsorted(groups, groups)
        return order[place < cap]

    @cached_property
    def _colours(self) -> Tensor:
        """A hash of each node's surroundings, by three Weisfeiler-Leman rounds."""
        graph, colours = self.graph, self.graph.degrees.long()
        for _ in range(3):
            at_user, at_item = graph.at_ends(*graph.split(colours))
            heard = [_mix(64 * colour + self.relations) for colour in (at_item, at_user)]
            sums = [graph.user_sums(heard[0]), graph.item_sums(heard[1])]
            colours = _mix(colours + torch.cat(sums))
        return colours

    def _edges(self, n_pairs: int, owners: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Every rating of a subgraph's users whose item is in that subgraph too."""
        graph, is_item = self.graph, nodes >= self.graph.n_users
        user_places, item_places = (~is_item).nonzero()[:, 0], is_item.nonzero()[:, 0]
        # The table has a column only for the batch's own items; column 0 stands for all others.
        present, columns = (nodes[item_places] - graph.n_users).unique(return_inverse=True)
        column_of = torch.zeros(graph.n_items, dtype=torch.int32, device=nodes.device)
        column_of[present] = torch.arange(
            1, len(present) + 1, dtype=torch.int32, device=nodes.device
        )
        width, found = len(present) + 1, []
        step = max(1, _LOOKUP_CELLS // width)
        for first in range(0, max(1, n_pairs), step):
            is_here = (owners >= first) & (owners < first + step)
            users, items = user_places[is_here[user_places]], is_here[item_places]
            place_of = column_of.new_full((min(step, n_pairs) * width,), -1)
            place_of[(owners[item_places[items]] - first) * width + columns[items] + 1] = (
                item_places[items].int()
            )
            starts = graph.user_rows.offsets[nodes[users]]
            source, edges = spread(starts, graph.user_rows.offsets[nodes[users] + 1] - starts)
            cells = ((owners[users] - first) * width).int().index_select(0, source)
            cells += column_of.index_select(0, graph.items.index_select(0, edges))
            ends = place_of.index_select(0, cells)
            inside = (ends >= 0).nonzero()[:, 0]
            source, ends, edges = (
                column.index_select(0, inside) for column in (source, ends, edges)
            )
            found.append(
                (users.int().index_select(0, source), ends, self.relations.index_select(0, edges))
            )
        users, items, relations = (torch.cat(column) for column in zip(*found, strict=True))
        return users, items, relations


def _mix(values: Tensor) -> Tensor:
    """A 31-bit hash."""
    for multiplier in (0x2C1B3C6D, 0x297A2D39):
        values = ((values ^ (values >> 15)) & (2**31 - 1)) * multiplier
    return (values >> 16) & (2**31 - 1)
