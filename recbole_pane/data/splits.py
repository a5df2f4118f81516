"""RecBole's splits, row for row, without its loops over rows; and cross-validation folds."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from recbole_pane.data.accounts import account_weights
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.order import hashed
from recbole_pane.data.signs import SEEN
from recbole_pane.errors import PaneError

TRAIN, VALID, TEST = 0, 1, 2
_FOLD_VALID_SHARE = 0.05
_FIT_VALID_SHARE = 0.1
_MOST_FIT_VALID_ROWS = 500_000
_LEFT_OUT = {"valid_and_test": (1, 1), "valid_only": (1, 0), "test_only": (0, 1)}


def assign_parts(users: Tensor, eval_args: Mapping[str, Any]) -> Tensor:
    """The part of each row. Each user's last rows, in the order given, are held out."""
    group_by = str(eval_args["group_by"]).lower()
    if group_by not in ("user", "none"):
        raise PaneError(f"eval_args: group_by is {group_by!r}, but must be user or none.")
    match eval_args["split"]:
        case {"RS": [int() | float(), int() | float(), int() | float()] as ratios} if (
            min(ratios) >= 0 < ratios[0]
        ):
            groups = users if group_by == "user" else torch.zeros_like(users)
            sizes = groups.bincount()
            n_valid, n_test = _sizes_by_ratio(sizes, ratios)
        case {"LS": str() as mode} if mode in _LEFT_OUT:
            groups = users
            sizes = users.bincount()
            n_test = (sizes - 1).clamp(0, _LEFT_OUT[mode][1])
            n_valid = (sizes - 1 - n_test).clamp(0, _LEFT_OUT[mode][0])
        case other:
            raise PaneError(
                f"eval_args: split is {other!r}, but must be {{RS: [train, valid, test]}} or "
                f"{{LS: {' | '.join(_LEFT_OUT)}}}."
            )
    order = groups.int().argsort(stable=True)
    counts = torch.stack([sizes - n_valid - n_test, n_valid, n_test], dim=1)
    labels = torch.tensor([TRAIN, VALID, TEST], dtype=torch.int8).repeat(len(sizes))
    return torch.empty_like(order, dtype=torch.int8).scatter_(
        0, order, labels.repeat_interleave(counts.flatten())
    )


def _sizes_by_ratio(sizes: Tensor, ratios: Sequence[float]) -> tuple[Tensor, Tensor]:
    valid, test = (ratio / sum(ratios) * sizes.double() for ratio in ratios[1:])
    n_valid = valid.long()
    n_test = test.long()
    # A part whose share is under one row still gets one, while training can spare it.
    for share, count in ((test, n_test), (valid, n_valid)):
        count += (share > 0) & (share < 1) & (sizes - n_valid - n_test > 1)
    return n_valid, n_test


def assign_fold(n_rows: int, fold: int, folds: int) -> Tensor:
    """For shuffled rows: one fold is the test part, and a twentieth of the rest validates."""
    if fold > folds:
        raise PaneError(f"fold is {fold}, but there are only {folds} folds.")
    parts = torch.full((n_rows,), TRAIN, dtype=torch.int8)
    parts[: round(n_rows * _FOLD_VALID_SHARE)] = VALID
    parts[fold - 1 :: folds] = TEST
    return parts


def assign_for_fit(events: Interactions, seed: int) -> Tensor:
    """The part of each event. A tenth validate: whole pairs at random or, for half, the latest."""
    is_rated = events.signs != SEEN
    share = min(_FIT_VALID_SHARE, _MOST_FIT_VALID_ROWS / max(1, int(is_rated.sum())))
    is_late = torch.zeros_like(is_rated)
    if events.times is not None and is_rated.any():
        is_late = events.times > _cut_off(events[is_rated], share / 2)
    if is_late.any():
        share /= 2
    draws = hashed(events.keys() + (seed << 20)).double() / 2**32 + 0.5
    # Each user's highest draw stays, so that nobody loses their whole history by chance.
    users = events.users.long()
    highest = draws.new_zeros(int(users.max()) + 1)
    highest.scatter_reduce_(0, users, draws * (is_rated & ~is_late), "amax")
    is_drawn = (draws < share) & (draws < highest[users])
    return torch.where(is_late | is_drawn, VALID, TRAIN).to(torch.int8)


def _cut_off(events: Interactions, share: float) -> Tensor:
    """The time after which this `share` of the events lie. A busy account's count for less."""
    assert events.times is not None
    step = 1 + len(events) // _MOST_FIT_VALID_ROWS
    times, order = events.times[::step].sort()
    totals = account_weights(events.users)[::step][order].double().cumsum(0)
    return times[torch.searchsorted(totals, (1 - share) * totals[-1])]


def continues_each_history(train: Interactions, valid: Interactions) -> bool:
    """Whether each user's `valid` rows follow their own training rows, as in leave-one-out.

    That is not so of a split by date, in which they follow everyone's.
    """
    if valid.times is None or train.times is None or not len(valid):
        return False
    ends = valid.times.min().repeat(1 + int(max(train.users.max(), valid.users.max())))
    ends = ends.scatter_reduce_(0, train.users.long(), train.times, "amax")[valid.users]
    is_later = (valid.times >= ends).all() and (valid.times > ends).any()
    return bool(is_later and valid.times.min() < train.times.max())
