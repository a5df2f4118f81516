"""What a pair's events amount to. Every route by which rows come in asks here."""

from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import DISLIKE, LIKE, RETURN, SEEN, UNDO
from recbole_pane.data.sorting import order_by, stable_sort

Signs = TypeVar("Signs", np.ndarray, Tensor)
_ROUNDING = 1e-6  # of float32 counts, so that 0.1 + 0.2 kg bought match 0.3 kg returned


class Standing(NamedTuple):
    """For each pair, in order of user and item: its standing event's place, and its weight."""

    places: Tensor
    weights: Tensor | None

    def rows_of(self, events: Interactions) -> Interactions:
        rows = replace(events, weights=None, counts=None)[self.places]
        return replace(rows, signs=_as_pair_signs(rows.signs), weights=self.weights)


def pairs_of(events: Interactions) -> Interactions:
    """A row for each pair of `events`, in order of user and item.

    The latest rating, like or dislike stands, and a view never overrides one. In a log, the
    events that agree with it add up their weights. Returns count against the pair's likes, and
    make a dislike once they match them. An undoing clears all that came before it.
    """
    return standing_of(events).rows_of(events)


def order_of(events: Interactions) -> Tensor:
    """The places of `events`, by user, then by time, and then as they arrived."""
    times = None if events.times is None else events.times.cpu().numpy()
    order = order_by(events.users.cpu().numpy(), times)
    return torch.from_numpy(order).to(events.users.device)


def standing_of(events: Interactions) -> Standing:
    """What `pairs_of` takes from `events`, among which each pair's latest is its last."""
    device = events.users.device
    items = events.items.cpu().numpy()
    keys = events.users.cpu().numpy() * np.int64(items.max(initial=0) + 1)
    keys += items
    order, keys = stable_sort(keys)
    signs = events.signs.cpu().numpy()[order]
    pairs = _Pairs(keys)
    if (signs == UNDO).any():
        is_left = np.arange(len(signs)) > pairs.spread(pairs.latest(signs == UNDO))
        order = order[is_left]
        signs = signs[is_left]
        pairs = _Pairs(keys[is_left])
    has_repeats = len(pairs.starts) < len(order)
    if has_repeats and events.counts is not None:
        counts = torch.where(events.counts > 0, events.counts, events.amounts).cpu().numpy()
        chosen, totals = _add_up(pairs, signs, counts[order], events.amounts.cpu().numpy()[order])
        has_weights = events.weights is not None or (totals != 1).any()
        weights = torch.from_numpy(totals).to(device) if has_weights else None
        return Standing(torch.from_numpy(order[chosen]).to(device, torch.int32), weights)
    if has_repeats:
        order = order[pairs.latest_or_last(signs != SEEN)]
    places = torch.from_numpy(order).to(device, torch.int32)
    return Standing(places, None if events.weights is None else events.weights[places])


class _Pairs:
    """The runs of equal `keys`, each of which is one pair's events."""

    def __init__(self, keys: np.ndarray) -> None:
        is_start = np.ones(len(keys), dtype=bool)
        np.not_equal(keys[1:], keys[:-1], out=is_start[1:])
        self.starts = np.flatnonzero(is_start)
        self._n_events = len(keys)

    def latest(self, is_wanted: np.ndarray) -> np.ndarray:
        """The place of each pair's latest wanted event, or −1."""
        places = np.where(is_wanted, np.arange(self._n_events, dtype=np.int32), -1)
        return np.maximum.reduceat(places, self.starts)

    def latest_or_last(self, is_wanted: np.ndarray) -> np.ndarray:
        latest = self.latest(is_wanted)
        return np.where(latest < 0, np.append(self.starts[1:], self._n_events) - 1, latest)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts, dtype=np.float64)

    def spread(self, of_pairs: np.ndarray) -> np.ndarray:
        """Each pair's value, for each of its events."""
        return np.repeat(of_pairs, np.diff(self.starts, append=self._n_events))


def _add_up(
    pairs: _Pairs, signs: np.ndarray, counts: np.ndarray, amounts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The standing event of each pair in a log, and the pair's weight."""
    chosen = pairs.latest_or_last((signs != SEEN) & (signs != RETURN))
    pair_signs = _as_pair_signs(signs)
    kept_share: np.ndarray | float = 1.0
    if (signs == RETURN).any():
        liked = pairs.total(counts * (signs == LIKE))
        returned = pairs.total(counts * (signs == RETURN))
        is_matched = (returned > 0) & (returned >= liked * (1 - _ROUNDING))
        chosen = np.where(is_matched, pairs.latest(pair_signs == DISLIKE), chosen)
        is_like = signs[chosen] == LIKE
        kept_share = 1 - np.divide(returned, liked, out=np.zeros_like(liked), where=is_like)
    agrees = pair_signs == pairs.spread(pair_signs[chosen])
    return chosen, (pairs.total(amounts * agrees) * kept_share).astype(np.float32)


def _as_pair_signs(signs: Signs) -> Signs:
    """With each return as a dislike, which is the next sign up."""
    return signs.clip(min=DISLIKE)
