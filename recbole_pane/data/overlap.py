"""Stored events together with newer ones, of which some may have been sent before."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_pane.data.events import order_of
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import DISLIKE
from recbole_pane.data.times import NO_TIME
from recbole_pane.nn.sparse.pattern import contains

# Times are compared to the millisecond. Untimed events are stamped within a few nanoseconds after
# all others, so a second sending of them meets the first.
_SAME_MOMENT = 10**6
_STAMPS = 100
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def with_newer(stored: Interactions, new: Interactions, latest: int | None) -> Interactions:
    """The events of both, in order, where one that is in both counts once.

    Identical events within `new` are real repeats: two stored and three new ones make three.

    Args:
        stored: Events, in order.
        new: Events in order, with the same numbers for ids. Those with no time are the latest.
        latest: The time of the latest event that the model holds, if it has times.
    """
    stored = stored.with_columns_of(new)
    new = new.with_columns_of(stored)
    places = _shares_a_pair(stored, new).nonzero()[:, 0]
    met = stored[places]
    untimed = new
    if new.times is not None:
        new, is_untimed = _stamped(new[~_is_among(new, met)], latest)
        untimed = new[is_untimed]
    if stored.counts is not None and (stored.counts[places] == 0).any():
        amounts = _less_what_totals_held(met, new[~_is_among(new, met)])
        stored = replace(stored, weights=stored.amounts.index_copy(0, places, amounts))
    is_left = stored.amounts > 0
    # Only their order says which untimed event stands, so the new copy is the one that is kept.
    is_left[places[_is_among(met, untimed)]] = False
    events = stored[is_left].followed_by(new[order_of(new)])
    is_all_later = new.times is not None and latest is not None and (new.times >= latest).all()
    # As on most nights. Each user's events are then in order of time already.
    return events[order_of(replace(events, times=None) if is_all_later else events)]


def _stamped(new: Interactions, latest: int | None) -> tuple[Interactions, Tensor]:
    """`new` with a latest time for each event that has none, and which those are."""
    assert new.times is not None
    is_untimed = new.times == NO_TIME
    if not is_untimed.any():
        return new, is_untimed
    known = new.times.cpu().numpy().max(initial=NO_TIME if latest is None else latest)
    # Each user's are spread evenly, in their order. Were all to tie, none would count as recent.
    users = new.users[is_untimed]
    first = torch.searchsorted(users, users)
    sizes = torch.searchsorted(users, users, right=True) - first
    places = torch.arange(len(users), device=users.device) - first
    shares = (places + (users.double() * _GOLDEN_RATIO).frac()) / sizes
    stamps = int(known) + 1 + (shares * _STAMPS).long()
    return replace(new, times=new.times.masked_scatter(is_untimed, stamps)), is_untimed


def _is_among(events: Interactions, others: Interactions) -> Tensor:
    """Which of `events` have a copy in `others`. Each copy stands for one, the last first."""
    is_among = torch.zeros_like(events.signs, dtype=torch.bool)
    if not len(events) or not len(others):
        return is_among
    shared = _shares_a_pair(events, others).nonzero()[:, 0].flip(0)
    if not len(shared):
        return is_among
    identities = _identities(events[shared])
    copies = np.sort(_identities(others[_shares_a_pair(others, events)]))
    order = np.argsort(identities, stable=True)
    identities = identities[order]
    n_before = np.arange(len(order)) - np.searchsorted(identities, identities)
    n_copies = np.searchsorted(copies, identities, "right") - np.searchsorted(copies, identities)
    is_among[shared[torch.from_numpy(order[n_before < n_copies]).to(shared)]] = True
    return is_among


def _shares_a_pair(events: Interactions, others: Interactions) -> Tensor:
    return contains(others.keys().sort().values, events.keys())


def _identities(events: Interactions) -> np.ndarray:
    """A 64-bit hash of each event. In a log, what its kind weighs is no part of it."""
    times = None if events.times is None else events.times // _SAME_MOMENT
    weights = events.weights if events.counts is None else None
    identities = np.zeros(len(events), np.uint64)
    for column in replace(events, times=times, weights=weights).columns().values():
        cells = column.cpu().numpy()
        identities = pd.util.hash_array(identities + cells.view(f"u{cells.itemsize}"))
    return identities


def _less_what_totals_held(stored: Interactions, new: Interactions) -> Tensor:
    """The weights of `stored`, once each total has given up the `new` events that it counted.

    Files of format 2 and of `run_recbole` hold such totals, each at its last event's time.
    """
    assert stored.counts is not None
    totals = (stored.counts == 0).nonzero()[:, 0]
    keys, order = stored[totals].keys().sort(stable=True)
    new = new[contains(keys, new.keys())]
    places = totals[order[torch.searchsorted(keys, new.keys())]]
    was_counted = new.signs.clamp(min=DISLIKE) == stored.signs[places]
    if new.times is not None and stored.times is not None:
        was_counted &= new.times <= stored.times[places]
    return stored.amounts.index_add(0, places, new.amounts * was_counted, alpha=-1)
