"""This process's share of the work in a run of several workers."""

from dataclasses import dataclass

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Shard:
    rank: int = 0
    count: int = 1

    @classmethod
    def current(cls) -> "Shard":
        if distributed.is_available() and distributed.is_initialized():
            return cls(distributed.get_rank(), distributed.get_world_size())
        return cls()

    def of(self, size: int) -> slice:
        """The shards' slices cover range(size) once, in order of rank."""
        return slice(size * self.rank // self.count, size * (self.rank + 1) // self.count)

    def concatenate(self, rows: Tensor) -> Tensor:
        """Every shard's rows, in order of rank."""
        if self.count == 1:
            return rows
        sizes = rows.new_zeros(self.count, dtype=torch.long)
        sizes[self.rank] = len(rows)
        distributed.all_reduce(sizes)
        whole = rows.new_zeros(int(sizes.sum()), *rows.shape[1:])
        whole.split(sizes.tolist())[self.rank].copy_(rows)
        distributed.all_reduce(whole)
        return whole

    def average(self, tensors: list[Tensor]) -> None:
        """Replace each tensor with its mean over the shards."""
        if self.count == 1:
            return
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(flat)
        for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            torch.div(total.view_as(tensor), self.count, out=tensor)

    def broadcast(self, tensors: list[Tensor]) -> None:
        """Replace each tensor with the first shard's."""
        for tensor in tensors if self.count > 1 else []:
            distributed.broadcast(tensor, 0)
