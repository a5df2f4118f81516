"""Interactions as columns of tensors."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from recbole_pane.data.signs import DISLIKE, LIKE, NEUTRAL, SEEN
from recbole_pane.data.times import NO_TIME
from recbole_pane.nn.sparse.pattern import pair_keys, row_offsets


@dataclass(frozen=True)
class Interactions:
    """A row for each (user, item) pair, as a rule in order of user and then item; or events.

    Among events a pair may repeat, and the order is by user, then time, then arrival.

    Attributes:
        users: Each row's user, by number. 0 is padding.
        items: Each row's item, likewise.
        ratings: On the raw scale.
        signs: 1 for a like, −1 for a dislike, 0 for a neutral rating and 2 for an item only seen.
            An event may also be a return, −2, or an undoing, 3.
        weights: How much of it there was, such as a number of plays. None where all are 1.
        times: Nanoseconds, as int64. None where there are no times.
        counts: Only for the events of a log, whose repeats add up: how many times each happened,
            whatever its kind weighs. 0 marks a pair's total of events that were not kept.
    """

    users: Tensor
    items: Tensor
    ratings: Tensor
    signs: Tensor
    weights: Tensor | None = None
    times: Tensor | None = None
    counts: Tensor | None = None

    def __len__(self) -> int:
        return self.users.shape[0]

    def __getitem__(self, index: Tensor | slice) -> "Interactions":
        if isinstance(index, slice):
            return self._mapped(lambda column: column[index])
        if index.dtype == torch.bool and index.count_nonzero() == len(self):
            return self
        rows = index.nonzero()[:, 0] if index.dtype == torch.bool else index
        return self._mapped(lambda column: column.index_select(0, rows))

    def _mapped(self, change: Callable[[Tensor], Tensor]) -> "Interactions":
        return Interactions(**{name: change(column) for name, column in self.columns().items()})

    def columns(self) -> dict[str, Tensor]:
        """Those that are present, by name."""
        return {name: column for name, column in vars(self).items() if column is not None}

    def to(self, device: torch.device | str) -> "Interactions":
        """The same rows on `device`."""
        return self._mapped(lambda column: column.to(device))

    def keys(self) -> Tensor:
        """One number for each pair, which sorts by user and then by item."""
        return pair_keys(self.users, self.items)

    def in_order(self) -> "Interactions":
        """Sorted, with only the last row of each repeated pair."""
        keys = self.keys()
        if (keys[1:] > keys[:-1]).all():
            return self
        keys, order = keys.sort(stable=True)
        is_last = torch.ones_like(keys, dtype=torch.bool)
        is_last[:-1] = keys[1:] != keys[:-1]
        return self[order if is_last.all() else order[is_last]]

    def followed_by(self, later: "Interactions") -> "Interactions":
        """These rows and then the `later` ones, as they are."""
        first = self.with_columns_of(later).columns()
        second = later.with_columns_of(self).columns()
        return Interactions(**{name: torch.cat([first[name], second[name]]) for name in first})

    def joined(self, later: "Interactions") -> "Interactions":
        """The pairs of these rows and of the `later` ones, in order."""
        return self.followed_by(later).in_order()

    def with_columns_of(self, other: "Interactions") -> "Interactions":
        """These rows, with a filler for each column that only `other` has."""
        rows = self
        if self.weights is None and other.weights is not None:
            rows = replace(rows, weights=self.amounts)
        if self.times is None and other.times is not None:
            rows = replace(rows, times=torch.full_like(self.users, NO_TIME, dtype=torch.long))
        if self.counts is None and other.counts is not None:
            rows = replace(rows, counts=torch.zeros_like(self.ratings))
        return rows

    @property
    def amounts(self) -> Tensor:
        """The weights, even where all are 1."""
        return torch.ones_like(self.ratings) if self.weights is None else self.weights

    @property
    def likes(self) -> "Interactions":
        """The rows that are likes."""
        return self[self.signs == LIKE]

    @property
    def dislikes(self) -> "Interactions":
        """The rows that are dislikes."""
        return self[self.signs == DISLIKE]

    @property
    def masked(self) -> "Interactions":
        """What a list leaves out. An item that was only seen may still be recommended."""
        return self[self.signs != SEEN]

    def is_training_row(self, sign_aware: bool, uses_seen: bool = False) -> Tensor:
        """Whether each row is one of `for_training`, given `sign_aware` and `uses_seen`."""
        is_chosen = self.is_signed if sign_aware else self.signs == LIKE
        return is_chosen | (self.signs == SEEN) if uses_seen else is_chosen

    def for_training(self, sign_aware: bool, uses_seen: bool = False) -> "Interactions":
        """The likes, with the dislikes if `sign_aware` and the seen rows if `uses_seen`."""
        return self[self.is_training_row(sign_aware, uses_seen)]

    @property
    def is_signed(self) -> Tensor:
        """Whether each row is a like or a dislike."""
        return self.signs.abs() == 1

    def has_taste(self, n_users: int) -> Tensor:
        """Whether each of `n_users` has a row that is not neutral."""
        n_neutral = self.users[self.signs == NEUTRAL].bincount(minlength=n_users)
        return row_offsets(self.users, n_users).diff() > n_neutral

    def fingerprint(self) -> list[int]:
        """Checksums of all that training reads, which leaves out the times."""
        columns = replace(self, times=None).columns().values()
        return [zlib.crc32(column.contiguous().cpu().numpy().data) for column in columns]
