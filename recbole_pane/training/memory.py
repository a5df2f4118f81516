"""Refuses a job that cannot fit, before it has taken any time."""

import os
from logging import getLogger

import torch
from recbole.config import Config
from torch import distributed

from recbole_pane.errors import PaneError
from recbole_pane.models.hooks import DataSize, Hooks
from recbole_pane.nn.shard import Shard
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.system.machine import free_memory

_MOST_RATINGS = 2**30 - 1  # each is two entries of a matrix with 32-bit offsets


def _workers_on(device: torch.device) -> int:
    if device.type != "cpu" or Shard.current().count == 1:
        return 1
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


def check_memory(config: Config, train: SignedDataset) -> None:
    """Where the users are divided, `train` is this worker's share."""
    model = config.model_class
    if not issubclass(model, Hooks):
        return
    size = DataSize.of(train)
    if size.ratings > _MOST_RATINGS:
        raise PaneError(f"There are {size.ratings:,} ratings, and the limit is {_MOST_RATINGS:,}.")
    device = config["device"]
    need = model.memory_needed(model.settings_class.read(config), size, device)
    if need is None:
        return
    n_workers = _workers_on(device)
    if device.type == "cpu" and Shard.current().count > 1:
        # Until the others have loaded the data, they hold more than they will keep.
        distributed.barrier()
    free = free_memory(device)
    n_bytes = n_workers * need.n_bytes
    place = f"{device} for {n_workers} workers" if n_workers > 1 else device
    summary = f"about {n_bytes / 1e9:.1f} GB on {place}, where {free / 1e9:.1f} GB is free"
    if n_bytes > free:
        raise PaneError(f"Training {config['model']} would need {summary}. {need.advice}")
    getLogger(__name__).info("Training will need %s.", summary)
