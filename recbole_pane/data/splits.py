"""RecBole's splits, row for row, without its loops over rows; and cross-validation folds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions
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
    """The part of each event. A tenth validate: drawn at random or, for half of them, the latest.

    A view cannot be a hit, so it is held out only where it would tell of the future.
    """
    users = events.users
    times = events.times
    is_seen = events.signs == SEEN
    is_rated = ~is_seen
    parts = torch.full_like(users, TRAIN, dtype=torch.int8)
    if not is_rated.any():
        return parts
    rated_times = None if times is None else times[is_rated]
    parts[is_rated] = _assign_ratings(users[is_rated], rated_times, seed)
    if times is not None:
        parts[is_seen & (times > times[is_rated & (parts == TRAIN)].max())] = VALID
    return parts


def _assign_ratings(users: Tensor, times: Tensor | None, seed: int) -> Tensor:
    share = min(_FIT_VALID_SHARE, _MOST_FIT_VALID_ROWS / len(users))
    is_late = torch.zeros_like(users, dtype=torch.bool)
    if times is not None:
        is_late = times > times.kthvalue(math.ceil(len(times) * (1 - share / 2))).values
    if is_late.any():
        share /= 2
    order = torch.randperm(len(users), generator=torch.Generator().manual_seed(seed))
    order = order[~is_late[order]]
    parts = torch.full_like(users, VALID, dtype=torch.int8)
    # Every so many rows along the users, but never a user's first.
    is_first = torch.ones_like(order, dtype=torch.bool)
    by_user = users[order].argsort(stable=True)
    is_first[1:] = users[order[by_user]].diff() > 0
    is_held = (torch.arange(len(order)) % round(1 / share) == 0) & ~is_first
    parts[order[by_user]] = torch.where(is_held, VALID, TRAIN).to(parts)
    return parts
