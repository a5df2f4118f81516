"""Keeps the users and items that have as many ratings as the settings ask."""

import numpy as np
import torch
from recbole.config import Config

from recbole_pane.data.dataset import Dataset
from recbole_pane.errors import PaneError
from recbole_pane.nn.sparse.pattern import contains

NONE_LEFT = (
    "No ratings are left. Check the file, and the filters val_interval, user_inter_num_interval "
    "and item_inter_num_interval."
)


def core_of(data: Dataset, config: Config) -> Dataset:
    """The events of the pairs that `is_in_core` keeps."""
    rows = data.rows
    is_kept = torch.from_numpy(is_in_core(rows.users.numpy(), rows.items.numpy(), config))
    if not is_kept.any():
        raise PaneError(NONE_LEFT)
    if is_kept.all():
        return data
    return data.keeping(contains(rows[is_kept].keys(), data.events.keys()))


def is_in_core(users: np.ndarray, items: np.ndarray, config: Config) -> np.ndarray:
    """Which pairs are left, once leaving some out puts no other user or item out of bounds."""
    keep = np.ones(len(users), dtype=bool)
    while True:
        before = keep.copy()
        for column, side in ((users, "user"), (items, "item")):
            if intervals := config[f"{side}_inter_num_interval"]:
                keep &= _is_within(np.bincount(column, before), str(intervals))[column]
        if np.array_equal(keep, before):
            return keep


def _is_within(counts: np.ndarray, intervals: str) -> np.ndarray:
    """`intervals` are RecBole's, as in `[2,5);(9,inf)`."""
    is_within = np.zeros(len(counts), dtype=bool)
    for interval in map(str.strip, intervals.split(";")):
        low, high = map(float, interval[1:-1].split(","))
        is_above = counts >= low if interval.startswith("[") else counts > low
        is_within |= is_above & (counts <= high if interval.endswith("]") else counts < high)
    return is_within
