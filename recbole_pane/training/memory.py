"""Refuses a job that cannot fit, before it has taken any time."""

from logging import getLogger

from recbole.config import Config

from recbole_pane.errors import PaneError
from recbole_pane.machine import free_memory
from recbole_pane.models.hooks import DataSize, Hooks
from recbole_pane.protocol.dataset import SignedDataset

_MOST_RATINGS = 2**30 - 1  # each is two entries of a matrix with 32-bit offsets


def check_memory(config: Config, train: SignedDataset) -> None:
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
    free = free_memory(device)
    summary = f"about {need.n_bytes / 1e9:.1f} GB on {device}, where {free / 1e9:.1f} GB is free"
    if need.n_bytes > free:
        raise PaneError(f"Training {config['model']} would need {summary}. {need.advice}")
    getLogger(__name__).info("Training will need %s.", summary)
