"""Ratings as columns of tensors, in order of user and then item."""

import zlib
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import Tensor

from recbole_pane.data.signs import DISLIKE, LIKE, NEUTRAL
from recbole_pane.nn.sparse.pattern import pair_keys


@dataclass(frozen=True)
class Rows:
    users: Tensor
    items: Tensor
    ratings: Tensor
    signs: Tensor

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, index: Tensor | slice) -> "Rows":
        if isinstance(index, slice):
            return Rows(*(column[index] for column in self.columns().values()))
        if index.dtype == torch.bool:
            index = index.nonzero()[:, 0]
        return Rows(*(column.index_select(0, index) for column in self.columns().values()))

    def columns(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to(self, device: Any) -> "Rows":
        return Rows(*(column.to(device) for column in self.columns().values()))

    def keys(self) -> Tensor:
        return pair_keys(self.users, self.items)

    def in_order(self) -> "Rows":
        """Sorted, with only the last row of each repeated pair."""
        keys, order = self.keys().sort(stable=True)
        is_last = torch.ones_like(keys, dtype=torch.bool)
        is_last[:-1] = keys[1:] != keys[:-1]
        return self[order if is_last.all() else order[is_last]]

    def joined(self, later: "Rows") -> "Rows":
        pairs = zip(self.columns().values(), later.columns().values(), strict=True)
        return Rows(*(torch.cat(pair) for pair in pairs)).in_order()

    @property
    def likes(self) -> "Rows":
        return self[self.signs == LIKE]

    @property
    def dislikes(self) -> "Rows":
        return self[self.signs == DISLIKE]

    def has_taste(self, n_users: int) -> Tensor:
        """Whether each user has a like or a dislike."""
        return self.users[self.signs != NEUTRAL].bincount(minlength=n_users) > 0

    def fingerprint(self) -> list[int]:
        return [zlib.crc32(column.cpu().numpy().data) for column in self.columns().values()]
