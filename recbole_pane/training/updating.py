"""A fitted model with new rows, or without some users, trained on from its weights."""

from collections.abc import Mapping
from dataclasses import replace
from logging import getLogger
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from torch import Tensor, nn

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.ids import UNKNOWN, Ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.reading.ratings import Ratings
from recbole_pane.data.signs import Thresholds
from recbole_pane.data.splits import TRAIN
from recbole_pane.errors import PaneError, some_of
from recbole_pane.models.registry import Model
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.ranking.rule import Rule
from recbole_pane.system.host import host_preserved
from recbole_pane.training.checkpoint import describe_run
from recbole_pane.training.config import build_config, recorded_model, recorded_settings
from recbole_pane.training.fitting import ON_ALL_ROWS, threshold_settings
from recbole_pane.training.loaders import training_loader
from recbole_pane.training.session import build_trainer

logger = getLogger(__name__)

# The optimiser starts afresh, and its first steps are full-sized whatever the gradient.
_RATE_SHARE = 0.15
_FEWEST_EPOCHS = 3
_EPOCHS_IF_ALL_IS_NEW = 30


@host_preserved()
def update_contents(
    contents: Mapping[str, Any],
    ratings: Ratings | None,
    forget: list[str],
    model: Model | None,
    device: torch.device,
) -> dict[str, Any]:
    """The contents of the new model file. `contents` stays as it is."""
    stored = Dataset.from_state(contents).to("cpu")
    old_ids = [stored.users, stored.items]
    thresholds = _thresholds(contents, stored.rows, ratings)
    data = replace(stored, thresholds=thresholds)
    if ratings is not None:
        data = data.with_newer(replace(ratings, declared=thresholds).data)
    data = data.keeping(~torch.isin(data.events.users, _forgotten(forget, data.users)))
    if not len(data.rows):
        raise PaneError("No ratings would be left.")
    frame = data.rows

    chosen = recorded_model(contents, model)
    settings = recorded_settings(contents["config"], chosen) | ON_ALL_ROWS
    settings |= threshold_settings(thresholds) | _on(device)
    settings |= {"user_inter_num_interval": None, "item_inter_num_interval": None}
    config = build_config(chosen, "ratings", None, settings)
    train = SignedDataset(config, data).parts(torch.full((len(data.events),), TRAIN))[TRAIN]
    record = describe_run(config, train, None)

    _prepare_for_warm_start(config)
    trainer = build_trainer(config, train)
    users, items = (
        torch.from_numpy(ids.numbers(record[side].to_pylist()))
        for ids, side in zip(old_ids, ("users", "items"), strict=True)
    )
    is_whole = _copy_weights(trainer.model, contents["state_dict"], users, items, len(old_ids[0]))
    trainer.hooks.rule = Rule(**contents["other_parameter"]["ranker"]["rule"])
    n_changed = abs(len(frame) - len(stored.rows)) if ratings is None else len(ratings.frame)
    new_share = min(1.0, n_changed / len(frame)) if is_whole else 1.0
    n_epochs = _FEWEST_EPOCHS + round(_EPOCHS_IF_ALL_IS_NEW * new_share)
    trainer.run_epochs(training_loader(config, train), range(min(n_epochs, trainer.epochs)))

    n_users, n_items = (int((numbers[1:] == UNKNOWN).sum()) for numbers in (users, items))
    logger.info(
        "Updated: %s rows, with %d new users and %d new items.", f"{len(frame):,}", n_users, n_items
    )
    kept = {name: contents[name] for name in ("reading", "validation") if name in contents}
    return kept | record | trainer.finish()


def _on(device: torch.device) -> dict[str, Any]:
    return {"use_gpu": device.type == "cuda", "gpu_id": device.index or 0}


def _prepare_for_warm_start(config: Config) -> None:
    config["learning_rate"] *= _RATE_SHARE
    if "initialisation" in config:
        # Rows near zero, so that a new user or item starts from its neighbours in the graph.
        config["initialisation"] = "xavier"


def _thresholds(
    contents: Mapping[str, Any], stored: Interactions, ratings: Ratings | None
) -> Thresholds:
    """Those that give the stored rows and the new ones their own signs."""
    if not contents["thresholds"]:
        raise PaneError("This model was trained with signed=False, and cannot be updated.")
    own = Thresholds(**contents["thresholds"])
    if ratings is None or ratings.declared is None:
        return own
    values = ratings.frame["rating"].to_numpy()
    if np.array_equal(own.signs(values), ratings.declared.signs(values)):
        return own
    if np.array_equal(ratings.declared.signs(stored.ratings.numpy()), stored.signs.numpy()):
        return ratings.declared
    raise PaneError(
        f"The new rows ({ratings.declared}) are not on the model's scale ({own}). Bring them onto "
        "it, or fit anew."
    )


def _forgotten(forget: list[str], ids: Ids) -> Tensor:
    numbers = ids.numbers(forget)
    unknown = [name for name, number in zip(forget, numbers, strict=True) if number == UNKNOWN]
    if unknown and len(unknown) == len(forget):
        raise PaneError(f"The model knows none of the users to --forget: {some_of(unknown)}.")
    if unknown:
        logger.warning("Not in the model, so there is nothing to forget: %s.", some_of(unknown))
    return torch.from_numpy(numbers).int()


@torch.no_grad()
def _copy_weights(
    model: nn.Module, saved: Mapping[str, Tensor], users: Tensor, items: Tensor, n_old_users: int
) -> bool:
    """Whether every parameter had an old value. `users` and `items` give each one's old number."""
    nodes = torch.cat([users, torch.where(items == UNKNOWN, UNKNOWN, items + n_old_users)])
    is_whole = True
    for name, parameter in model.named_parameters():
        old = saved[name].to(parameter) if name in saved else None
        numbers = {"user_embedding.weight": users, "item_embedding.weight": items}.get(name)
        if name.endswith(("table", "disinterest.bias")):
            numbers = nodes
        if old is not None and numbers is not None:
            rows = (numbers != UNKNOWN).nonzero()[:, 0]
            parameter[rows.to(parameter.device)] = old[numbers[rows].to(old.device)]
        elif old is not None and old.shape == parameter.shape:
            parameter.copy_(old)
        else:
            is_whole = False
    return is_whole
