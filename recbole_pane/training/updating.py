"""A fitted model with new rows, or without some users, trained on from its weights."""

from collections.abc import Mapping
from dataclasses import replace
from logging import getLogger
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.config import Config
from torch import Tensor, nn

from recbole_pane.data.ids import UNKNOWN, Ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.merging import merged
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
    old_ids = [Ids(contents[side]) for side in ("users", "items")]
    stored = Interactions(**contents["history"]).to("cpu")
    thresholds = _thresholds(contents, stored, ratings)
    frame = _all_rows(stored, old_ids, ratings, thresholds, forget)

    chosen = recorded_model(contents, model)
    settings = recorded_settings(contents["config"], chosen) | ON_ALL_ROWS
    settings |= threshold_settings(thresholds) | _on(device)
    config = build_config(chosen, "ratings", None, settings)
    train = SignedDataset(config, frame).parts(torch.full((len(frame),), TRAIN))[TRAIN]
    record = describe_run(config, train, None)

    _prepare_for_warm_start(config)
    trainer = build_trainer(config, train)
    users, items = (
        torch.from_numpy(ids.numbers(record[side].to_pylist()))
        for ids, side in zip(old_ids, ("users", "items"), strict=True)
    )
    is_whole = _copy_weights(trainer.model, contents["state_dict"], users, items, len(old_ids[0]))
    trainer.hooks.rule = Rule(**contents["other_parameter"]["ranker"]["rule"])
    n_changed = abs(len(frame) - len(stored)) if ratings is None else len(ratings.frame)
    new_share = min(1.0, n_changed / len(frame)) if is_whole else 1.0
    n_epochs = _FEWEST_EPOCHS + round(_EPOCHS_IF_ALL_IS_NEW * new_share)
    trainer.run_epochs(training_loader(config, train), range(min(n_epochs, trainer.epochs)))

    n_users, n_items = (int((numbers[1:] == UNKNOWN).sum()) for numbers in (users, items))
    logger.info(
        "Updated: %s rows, with %d new users and %d new items.", f"{len(frame):,}", n_users, n_items
    )
    kept = {
        name: contents[name] for name in ("id_types", "reading", "validation") if name in contents
    }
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


def _all_rows(
    stored: Interactions,
    ids: list[Ids],
    ratings: Ratings | None,
    thresholds: Thresholds,
    forget: list[str],
) -> pd.DataFrame:
    """As the reader would give them."""
    names = [pd.Index(each.texts(np.arange(len(each)))) for each in ids]
    rows = stored
    if ratings is not None:
        frame = ratings.frame
        users, names[0] = _numbered(frame["user_id"], ids[0], names[0])
        items, names[1] = _numbered(frame["item_id"], ids[1], names[1])
        values = frame["rating"].to_numpy(np.float32)
        new = Interactions(
            users, items, torch.tensor(values), torch.tensor(thresholds.signs(values))
        )
        for name, column in (("weights", "weight"), ("times", "timestamp")):
            if column in frame:
                new = replace(new, **{name: torch.tensor(frame[column].to_numpy())})
        rows = merged(stored, new.in_order(), ratings.is_log)
    rows = rows[~torch.isin(rows.users, _forgotten(forget, names[0]))]
    if not len(rows):
        raise PaneError("No ratings would be left.")
    columns = {
        # Without the padding, whose name a real id may share.
        "user_id": pd.Categorical.from_codes(rows.users.numpy() - 1, names[0][1:]),
        "item_id": pd.Categorical.from_codes(rows.items.numpy() - 1, names[1][1:]),
        "rating": rows.ratings,
        "weight": rows.weights,
        "timestamp": rows.times,
    }
    return pd.DataFrame({name: column for name, column in columns.items() if column is not None})


def _numbered(column: pd.Series, ids: Ids, names: pd.Index) -> tuple[Tensor, pd.Index]:
    """The number of each row's id, and `names` with the new ones at its end."""
    distinct = column.cat.categories
    numbers = ids.numbers(distinct.tolist())
    is_new = numbers == UNKNOWN
    numbers[is_new] = len(names) + np.arange(is_new.sum())
    return torch.from_numpy(numbers[column.cat.codes.to_numpy()]).int(), names.append(
        distinct[is_new]
    )


def _forgotten(forget: list[str], names: pd.Index) -> Tensor:
    numbers = Ids.of(names[1:].tolist()).numbers(forget) if forget else np.zeros(0, np.int64)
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
