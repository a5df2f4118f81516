"""From the reader's rows to a data set."""

import numpy as np
import pyarrow as pa
import torch
from pyarrow import compute
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.events import order_of
from recbole_pane.data.ids import PADDING, Ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.reading.rows import Rows
from recbole_pane.data.signs import LIKE, Thresholds


def dataset_of(rows: Rows, thresholds: Thresholds | None) -> tuple[Dataset, np.ndarray]:
    """The data set, and the place in `rows` of each of its events.

    `thresholds` give the signs, where `rows` have none. Without them, all are likes.
    """

    def column(name: str, dtype: type) -> Tensor | None:
        return torch.from_numpy(rows.values[name].astype(dtype)) if name in rows.values else None

    user_ids, users = _numbered(rows, "user")
    item_ids, items = _numbered(rows, "item")
    ratings = rows.values["rating"].astype(np.float32)
    signs = column("sign", np.int8)
    if signs is None:
        all_likes = np.full(len(rows), LIKE, np.int8)
        signs = torch.from_numpy(thresholds.signs(ratings) if thresholds else all_likes)
    weights = column("weight", np.float32)
    counts = None
    if rows.is_log:
        counts = column("count" if "count" in rows.values else "weight", np.float32)
        counts = torch.ones(len(rows)) if counts is None else counts
    if weights is not None and (weights == 1).all():
        weights = None
    times = column("timestamp", np.int64)
    events = Interactions(users, items, torch.from_numpy(ratings), signs, weights, times, counts)
    order = order_of(events)
    return Dataset(user_ids, item_ids, events[order], thresholds), order.numpy()


def _numbered(rows: Rows, role: str) -> tuple[Ids, Tensor]:
    """The ids in use, shortest first so that 9 comes before 10; and each row's number."""
    codes = rows.values[f"{role}_id"]
    texts = rows.ids[role]
    order = compute.array_sort_indices(texts).to_numpy()
    order = order[compute.utf8_length(texts).to_numpy()[order].argsort(stable=True)]
    is_used = np.zeros(len(texts), dtype=bool)
    is_used[codes] = True
    used = order[is_used[order]]
    numbers = np.zeros(len(texts), np.int32)
    numbers[used] = np.arange(1, len(used) + 1)
    names = pa.concat_arrays([pa.array([PADDING], texts.type), texts.take(used)])
    return Ids(names, rows.id_types[role]), torch.from_numpy(numbers[codes])
