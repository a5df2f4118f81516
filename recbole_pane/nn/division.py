"""A job whose users are divided among its workers. Each holds its own users, and all the items.

A worker numbers its users from 0, and a table of nodes has those users and then the items. The
workers' losses add up to the whole loss. So a user's gradient is complete on its own worker, and
the gradient of anything that they share is the sum of the workers' gradients.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed

from recbole_pane.nn.shard import Shard

NODE_WORK = 30  # a node's dense layers cost as much as this many ratings
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Division:
    """Every worker must call the methods in the same order. The default divides nothing.

    Attributes:
        bounds: Each worker's first user, and then the number of all users.
        shard: This worker.
        device: Where tensors must be for the workers to exchange them.
    """

    bounds: tuple[int, ...] = ()
    shard: Shard = Shard()  # noqa: RUF009
    device: torch.device = _CPU

    @classmethod
    def balanced(cls, work: Tensor, shard: Shard, device: torch.device) -> "Division":
        """Runs of users with equal shares of their `work`, unless a worker would be left idle."""
        ends = work.cumsum(0)
        shares = torch.arange(1, shard.count) * ends[-1] // shard.count
        bounds = (0, *torch.searchsorted(ends, shares, right=True).tolist(), len(work))
        return cls(bounds, shard, device) if len(set(bounds)) == len(bounds) else cls()

    @property
    def is_divided(self) -> bool:
        return self.shard.count > 1

    @property
    def replicas(self) -> Shard:
        """The workers that hold the same users as this one, and so can share out a batch."""
        return Shard() if self.is_divided else Shard.current()

    @property
    def users(self) -> range:
        """This worker's users, by their numbers among all. Only a divided job has them."""
        return range(self.bounds[self.shard.rank], self.bounds[self.shard.rank + 1])

    def own_seed(self, seed: int) -> int:
        """So that different workers' users do not meet the same random numbers."""
        return seed ^ self.shard.rank

    def total(self, count: int) -> int:
        """The sum of the workers' counts."""
        return sum(self._each(count))

    def place(self, count: int) -> slice:
        """Where this worker's `count` rows lie among all the workers' rows."""
        start = sum(self._each(count)[: self.shard.rank])
        return slice(start, start + count)

    def _each(self, count: int) -> list[int]:
        return self.concatenate(torch.tensor([count])).tolist() if self.is_divided else [count]

    def mean(self, values: Tensor) -> Tensor:
        """Of all the workers' values."""
        if not self.is_divided:
            return values.mean()
        return self.add_up_(values.sum()) / self.total(len(values))

    def concatenate(self, rows: Tensor) -> Tensor:
        """Every worker's rows, in order."""
        if not self.is_divided:
            return rows
        return self.shard.concatenate(rows.to(self.device)).to(rows.device)

    def add_up_(self, part: Tensor) -> Tensor:
        """Replace `part` with its sum over the workers."""
        if self.is_divided:
            # Sums of bfloat16 would be rounded once for each worker.
            total = part.to(self.device, torch.float32 if part.dtype == torch.bfloat16 else None)
            distributed.all_reduce(total)
            part.copy_(total)
        return part

    def add_up_items_(self, nodes: Tensor) -> Tensor:
        """Replace the items' rows of `nodes` with their sums over the workers."""
        if self.is_divided:
            self.add_up_(self.shared(nodes))
        return nodes

    def of_first(self, values: Tensor) -> Tensor:
        """The first worker's `values`."""
        if not self.is_divided:
            return values
        first = values.to(self.device, copy=True)
        self.shard.broadcast([first])
        return first.to(values.device)

    def plain_of_first(self, value: Any) -> Any:
        """The first worker's `value`, which JSON can hold."""
        text = b"" if self.shard.rank else json.dumps(value).encode()
        codes = self.concatenate(torch.tensor(list(text), dtype=torch.uint8))
        return json.loads(bytes(codes.tolist()))

    def shared(self, table: Tensor) -> Tensor:
        """A view of the rows that every worker holds."""
        return table[len(self.users) :] if self.is_divided else table

    def owned(self, table: Tensor) -> Tensor:
        """The rows that this worker answers for, so that each is counted once."""
        return table[: len(self.users)] if self.shard.rank else table

    def rows_at(self, table: Tensor, nodes: Tensor) -> Tensor:
        """The rows of the whole table for `nodes`, which all workers give by their full numbers."""
        if not self.is_divided:
            return table.index_select(0, nodes)
        users = self.users
        is_item = nodes >= self.bounds[-1]
        is_own_user = (nodes >= users.start) & (nodes < users.stop)
        is_owned = is_own_user if self.shard.rank else is_own_user | is_item
        places = torch.where(is_item, nodes - self.bounds[-1] + len(users), nodes - users.start)
        return _Sum.apply(table.index_select(0, places * is_owned) * is_owned[:, None], self)

    def cut(self, whole: Tensor) -> Tensor:
        """This worker's copy of a table that starts with a row for each of all the users."""
        if not self.is_divided:
            return whole
        return torch.cat([whole[self.users.start : self.users.stop], whole[self.bounds[-1] :]])

    def in_turn(self, rows: Tensor) -> Iterator[Tensor]:
        """Every worker's rows, one worker's at a time."""
        for rank, count in enumerate(self._each(len(rows))):
            if rank == self.shard.rank:
                piece = rows.to(self.device).contiguous()
            else:
                piece = rows.new_empty(count, *rows.shape[1:], device=self.device)
            distributed.broadcast(piece, rank)
            yield piece


UNDIVIDED = Division()


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, part: Tensor, division: Division) -> Tensor:
        ctx.division = division
        return division.add_up_(part.clone())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.division.add_up_(gradient.clone(memory_format=torch.contiguous_format)), None
