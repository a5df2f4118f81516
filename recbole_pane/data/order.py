"""The order of a user's events. Those with equal times have none."""

import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions


def in_sequence(rows: Interactions) -> Tensor:
    """The rows' numbers by user and then time. Ties fall by a hash of the pair.

    So the order owes nothing to the order of the ids, or to that of the file.
    """
    order = hashed(rows.keys()).argsort(stable=True)
    if rows.times is not None:
        order = order[rows.times[order].argsort(stable=True)]
    return order[rows.users[order].argsort(stable=True)]


def counted_back(rows: Interactions) -> tuple[Interactions, Tensor]:
    """The rows in sequence, and for each how many of its user's come after it."""
    rows = rows[in_sequence(rows)]
    ends = rows.users.bincount(minlength=1).cumsum(0)
    return rows, ends[rows.users] - torch.arange(1, len(rows) + 1, device=ends.device)


def places_from_the_end(rows: Interactions) -> tuple[Tensor, Tensor]:
    """For each row: how many of its user's are later, and how many tie with it, itself included."""
    assert rows.times is not None
    moments = rows.times.unique(return_inverse=True)[1]
    keys = (rows.users.long() << 31) - moments
    distinct, groups, n_tied = keys.unique(return_inverse=True, return_counts=True)
    starts = n_tied.cumsum(0) - n_tied
    owners = (distinct + 2**31 - 1) >> 31
    n_later = starts - starts[torch.searchsorted(owners, owners)]
    return n_later[groups], n_tied[groups]


def hashed(keys: Tensor) -> Tensor:
    """For each of the int64 `keys`, an int32 that looks random."""
    for multiplier in (0x2545F4914F6CDD1D, 0x1CE4E5B9BF58476D):
        keys = (keys ^ (keys >> 29)) * multiplier
    return (keys >> 32).int()
