"""Refuses a job that cannot fit, before it has taken any time."""

from logging import getLogger
from pathlib import Path
from typing import Any

import psutil
import torch

from recbole_pane.errors import PaneError
from recbole_pane.models.base import DataSize, PaneModel

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_MOST_RATINGS = 2**30 - 1  # each is two entries of a matrix with 32-bit offsets


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    free = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        return min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


def check_memory(config: Any, train: Any) -> None:
    if not issubclass(config.model_class, PaneModel):
        return
    size, device = DataSize.of(train), config["device"]
    if size.ratings > _MOST_RATINGS:
        raise PaneError(f"There are {size.ratings:,} ratings, and the limit is {_MOST_RATINGS:,}.")
    needed, advice = config.model_class.memory_needed(config, size)
    free = free_memory(device)
    summary = f"about {needed / 1e9:.1f} GB on {device}, where {free / 1e9:.1f} GB is free"
    if needed > free:
        raise PaneError(f"Training {config['model']} would need {summary}. {advice}")
    getLogger(__name__).info("Training will need %s.", summary)
