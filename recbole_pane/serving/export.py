"""A model as plain arrays, for a nearest-neighbour index. docs/serving.md has their formula."""

import numpy as np
import torch
from torch import Tensor

from recbole_pane.output.files import PathLike, atomic_file, check_writable
from recbole_pane.serving.served_model import ServedModel


@torch.no_grad()
def export_vectors(model: ServedModel, path: PathLike) -> None:
    check_writable(path, kind="vectors")
    users = np.flatnonzero(model.has_taste[1:]) + 1
    parts = model.ranker.scorer.arrays(model.tensor(users), model.ranker.rule)
    arrays = {
        name: value.cpu().numpy() if isinstance(value, Tensor) else np.array(value)
        for name, value in parts.items()
    }
    arrays["user_ids"] = np.array(model.user_ids.names(users).tolist())
    arrays["item_ids"] = np.array(model.item_ids.names(np.arange(1, len(model.item_ids))).tolist())
    with atomic_file(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]
