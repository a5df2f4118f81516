"""From the reader's frame to a data set."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from pyarrow import compute
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.events import order_of
from recbole_pane.data.ids import PADDING, Ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import LIKE, Thresholds


def dataset_of(
    frame: pd.DataFrame, thresholds: Thresholds | None, id_types: Mapping[str, str], is_log: bool
) -> tuple[Dataset, np.ndarray]:
    """The data set, and the row in `frame` of each of its events.

    Args:
        frame: As in `Ratings`.
        thresholds: What gives the signs, where `frame` has none. Without them, all are likes.
        id_types: The type of the "user" and "item" ids.
        is_log: Whether repeats add up.
    """

    def column(name: str, dtype: type) -> Tensor | None:
        if name not in frame:
            return None
        return torch.from_numpy(frame[name].to_numpy(dtype, copy=True))

    user_ids, users = _numbered(frame["user_id"], id_types["user"])
    item_ids, items = _numbered(frame["item_id"], id_types["item"])
    ratings = frame["rating"].to_numpy(np.float32, copy=True)
    signs = column("sign", np.int8)
    if signs is None:
        all_likes = np.full(len(frame), LIKE, np.int8)
        signs = torch.from_numpy(thresholds.signs(ratings) if thresholds else all_likes)
    weights = column("weight", np.float32)
    counts = None
    if is_log:
        counts = column("count" if "count" in frame else "weight", np.float32)
        counts = torch.ones(len(frame)) if counts is None else counts
    if weights is not None and (weights == 1).all():
        weights = None
    times = column("timestamp", np.int64)
    events = Interactions(users, items, torch.from_numpy(ratings), signs, weights, times, counts)
    order = order_of(events)
    return Dataset(user_ids, item_ids, events[order], thresholds), order.numpy()


def _numbered(column: pd.Series, kind: str) -> tuple[Ids, Tensor]:
    """The ids in use, shortest first so that 9 comes before 10; and each row's number."""
    codes = column.cat.codes.to_numpy()
    texts = pa.array(column.cat.categories.to_numpy(), pa.large_string())
    keys = pa.table({"length": compute.utf8_length(texts), "text": texts})
    order = compute.sort_indices(keys, [("length", "ascending"), ("text", "ascending")]).to_numpy()
    is_used = np.zeros(len(texts), dtype=bool)
    is_used[codes] = True
    used = order[is_used[order]]
    numbers = np.zeros(len(texts), np.int32)
    numbers[used] = np.arange(1, len(used) + 1)
    names = pa.concat_arrays([pa.array([PADDING], pa.large_string()), texts.take(used)])
    return Ids(names, kind), torch.from_numpy(numbers[codes])
