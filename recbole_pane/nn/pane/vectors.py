"""What PANE-GNN makes of users or of items."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Vectors:
    """The interest score s and the disinterest score t are plain dot products of these."""

    interest: Tensor
    disinterest: Tensor | None = None

    def __len__(self) -> int:
        return len(self.interest)

    def __getitem__(self, index: Tensor) -> "Vectors":
        interest = self.interest.index_select(0, index)
        if self.disinterest is None:
            return Vectors(interest)
        return Vectors(interest, self.disinterest.index_select(0, index))


def with_bias(vectors: Tensor, bias: Tensor, *, of_users: bool) -> Tensor:
    """Two more columns, so that the dot product of a user and an item adds both their biases."""
    columns = [bias, torch.ones_like(bias)]
    return torch.cat([vectors, torch.stack(columns if of_users else columns[::-1], dim=1)], dim=1)
