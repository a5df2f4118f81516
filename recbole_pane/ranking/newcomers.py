"""Validation users with their histories cut short, to stand for newcomers."""

from dataclasses import replace

import torch
from torch import Tensor

from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.ranking.candidates import Candidates, Yardstick
from recbole_pane.ranking.pane_scorer import PaneScorer
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import Known
from recbole_pane.ranking.stage import Ranker

_LENGTHS = (1, 2, 4)
_MOST_USERS = 2400
_SOFTMAX_KEYS = 512


def newcomer_candidates(
    scorer: PaneScorer, rule: Rule, held_out: HeldOut, yardstick: Yardstick, seed: int
) -> Candidates:
    """Each user keeps their first few rows, and is judged by their validation rows alone.

    The rest of their training rows would flatter the vectors, which were trained on them.
    """
    held_out = held_out.sample(_MOST_USERS, seed)
    users = held_out.users
    history = _renumbered(scorer.rated, users)
    lengths = users.new_tensor(_LENGTHS).repeat(len(users))[: len(users)]
    first = history[_places_in_time(history, seed) < lengths[history.users]]
    fold_in = replace(scorer.fold_in, most_keys=_SOFTMAX_KEYS)
    known = Known(first, len(users), scorer.n_items)
    newcomers = PaneScorer(known, fold_in(first, len(users)), scorer.fold_in)
    masked = ItemLists(_renumbered(held_out.masked, users), len(users))
    rows = _renumbered(ItemLists(held_out.rows, scorer.n_users), users)
    return Candidates.of(Ranker(newcomers, rule), HeldOut.of(rows, masked), yardstick)


def _renumbered(lists: ItemLists, users: Tensor) -> Interactions:
    positions, places = lists.places(users)
    return replace(lists.rows[places], users=positions.int())


def _places_in_time(rows: Interactions, seed: int) -> Tensor:
    """Each row's place among its user's. Ties in time, and rows with none, fall at random."""
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))
    order = order.to(rows.users.device)
    if rows.times is not None:
        order = order[rows.times[order].argsort(stable=True)]
    order = order[rows.users[order].argsort(stable=True)]
    places = torch.arange(len(rows), device=order.device) - torch.searchsorted(
        rows.users, rows.users
    )
    return torch.empty_like(order).scatter_(0, order, places)
