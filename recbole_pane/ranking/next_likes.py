"""Later ratings, each as the one held-out row of all that its user did before it."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.ids import Ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.data.order import in_sequence
from recbole_pane.data.signs import SEEN
from recbole_pane.nn.sparse.pattern import contains, row_offsets, spread

_MOST_TARGETS = 2000


class NextLikes(NamedTuple):
    """A user for each held-out row: their history, and whose history it is."""

    histories: Dataset
    held_out: HeldOut
    owners: Tensor


def next_likes(data: Dataset, likes: Interactions, most_events: int, seed: int) -> NextLikes:
    """For some of `likes`, spread evenly over their users.

    Ties in time fall at random, so that the rest of a basket is history too.

    Args:
        data: All events, the later ones included.
        likes: Later pairs, in order.
        most_events: About the most that the histories hold in all.
        seed: Of the choice among the likes.
    """
    users = likes.users.unique().long()
    events = data.events_of(users)
    events = events[in_sequence(events)]
    starts = row_offsets(events.users, len(users))[events.users]
    is_liked_later = contains(likes.keys(), replace(events, users=users[events.users]).keys())
    places = torch.arange(len(events), device=starts.device)
    targets = places[is_liked_later & _is_first_rating(events) & (places > starts)]
    targets = targets[_in_turns(events.users[targets], seed)][:_MOST_TARGETS]
    lengths = targets - starts[targets]
    targets = targets[lengths.cumsum(0) - lengths < most_events].sort().values
    numbers, earlier = spread(starts[targets], targets - starts[targets])
    histories = data.with_events(
        replace(events[earlier], users=numbers.int()), Ids.numbered(len(targets))
    )
    rows = replace(events[targets], users=places[: len(targets)].int())
    held_out = HeldOut.of(rows, ItemLists(histories.rows.masked, len(targets)))
    return NextLikes(histories, held_out, users[events.users[targets]])


def _is_first_rating(events: Interactions) -> Tensor:
    """Whether each is the first of its pair that is more than a view."""
    rated = (events.signs != SEEN).nonzero()[:, 0]
    keys, order = events.keys()[rated].sort(stable=True)
    is_first = torch.zeros_like(events.signs, dtype=torch.bool)
    is_first[rated[order]] = keys.diff(prepend=keys[:1] - 1) > 0
    return is_first


def _in_turns(users: Tensor, seed: int) -> Tensor:
    """A random order of the rows, in which each of `users` has a turn before any has the next."""
    shuffle = torch.randperm(len(users), generator=torch.Generator().manual_seed(seed))
    shuffle = shuffle.to(users.device)
    owners, order = users[shuffle].sort(stable=True)
    turns = torch.empty_like(order)
    turns[order] = torch.arange(len(order)).to(order) - torch.searchsorted(owners, owners)
    return shuffle[turns.argsort(stable=True)]
