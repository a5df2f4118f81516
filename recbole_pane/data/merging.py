"""Stored rows together with newer ones."""

from dataclasses import replace

import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import SEEN
from recbole_pane.data.times import NO_TIME
from recbole_pane.nn.sparse.pattern import contains


def merged(old: Interactions, new: Interactions, is_log: bool) -> Interactions:
    """Each pair once, in order.

    Of a pair in both, the new row stands, unless their times show that it is the earlier one. A
    view never overrides a rating.

    Args:
        old: Rows in order.
        new: Rows with each pair once, in any order, and with the same numbers for ids.
        is_log: Whether a repeat of the standing sign adds its weight.
    """
    old_keys = old.keys()
    is_repeat = contains(old_keys, new.keys())
    repeats = new[is_repeat]
    stored = old[torch.searchsorted(old_keys, repeats.keys())]
    is_stale = torch.zeros_like(is_repeat)
    is_stale[is_repeat] = _is_stale(repeats, stored)
    rows = old.joined(new[~is_stale])
    agrees = repeats.signs == stored.signs
    if not (is_log and agrees.any()):
        return rows
    weights = _weights(rows).clone()
    places = torch.searchsorted(rows.keys(), repeats.keys()[agrees])
    weights[places] = (_weights(repeats) + _weights(stored))[agrees]
    return replace(rows, weights=weights)


def _is_stale(repeats: Interactions, stored: Interactions) -> Tensor:
    if repeats.times is None or stored.times is None:
        return torch.zeros_like(repeats.signs, dtype=torch.bool)
    is_earlier = (repeats.times != NO_TIME) & (repeats.times < stored.times)
    replaces_a_view = (stored.signs == SEEN) & (repeats.signs != SEEN)
    return is_earlier & ~replaces_a_view


def _weights(rows: Interactions) -> Tensor:
    return torch.ones_like(rows.ratings) if rows.weights is None else rows.weights
