"""Training that goes on from a model's weights, after its users and items have changed."""

from collections.abc import Mapping
from typing import Any, TypedDict

import torch
from recbole.config import Config
from torch import Tensor, nn

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.ids import UNKNOWN
from recbole_pane.errors import PaneError
from recbole_pane.ranking.rule import Rule
from recbole_pane.training.trainer import PaneTrainer

# The optimiser starts afresh, and its first steps are full-sized whatever the gradient.
_RATE_SHARE = 0.15
_FEWEST_EPOCHS = 3
_EPOCHS_IF_ALL_IS_NEW = 30
_USUAL_TABLES = {"user_embedding.weight": "users", "item_embedding.weight": "items"}


class WarmStart(TypedDict):
    """What an update takes from the old model. A model file can hold it."""

    state_dict: Mapping[str, Tensor]
    rule: Mapping[str, Any]
    users: Tensor  # each user's old number, or UNKNOWN
    items: Tensor
    n_users: int  # as there were
    n_items: int
    new_share: float  # of the rows


def warm_start(
    contents: Mapping[str, Any], old: Dataset, new: Dataset, new_share: float
) -> WarmStart:
    """From the `contents` of a model of the `old` data, for the `new`."""
    return WarmStart(
        state_dict=contents["state_dict"],
        rule=contents["other_parameter"]["ranker"]["rule"],
        users=torch.from_numpy(old.users.numbers_of(new.users)),
        items=torch.from_numpy(old.items.numbers_of(new.items)),
        n_users=old.n_users,
        n_items=old.n_items,
        new_share=new_share,
    )


def prepare_config(config: Config) -> None:
    config["learning_rate"] *= _RATE_SHARE
    if "initialisation" in config:
        # Rows near zero, so that a new user or item starts from its neighbours in the graph.
        config["initialisation"] = "xavier"


def take_up(trainer: PaneTrainer, start: WarmStart) -> None:
    """Give the model its old weights and rule, and as many epochs as the change calls for."""
    is_whole = _copy_weights(trainer, start)
    trainer.hooks.rule = Rule(**start["rule"])
    new_share = start["new_share"] if is_whole else 1.0
    n_epochs = _FEWEST_EPOCHS + round(_EPOCHS_IF_ALL_IS_NEW * new_share) if new_share else 0
    trainer.epochs = min(n_epochs, trainer.epochs)


@torch.no_grad()
def _copy_weights(trainer: PaneTrainer, start: WarmStart) -> bool:
    """Whether every parameter had an old value."""
    users = start["users"]
    items = start["items"]
    division = trainer.hooks.division
    if division.is_divided:
        users = users[division.users.start : division.users.stop]
    nodes = torch.cat([users, torch.where(items == UNKNOWN, UNKNOWN, items + start["n_users"])])
    old_numbers = {"users": users, "items": items, "nodes": nodes}
    old_lengths = {"users": start["n_users"], "items": start["n_items"]}
    old_lengths["nodes"] = sum(old_lengths.values())
    is_whole = True
    for name, parameter in trainer.model.named_parameters():
        old = start["state_dict"].get(name)
        if old is None or old.shape[1:] != parameter.shape[1:]:
            is_whole = False
            continue
        fitting = [
            kind
            for kind, numbers in old_numbers.items()
            if (old.shape[:1], parameter.shape[:1]) == ((old_lengths[kind],), numbers.shape)
        ]
        kind = _kind_of_table(trainer.model, name, fitting)
        if kind is not None:
            numbers = old_numbers[kind]
            rows = (numbers != UNKNOWN).nonzero()[:, 0]
            parameter[rows.to(parameter.device)] = old[numbers[rows].to(old.device)].to(parameter)
        elif old.shape == parameter.shape:
            parameter.copy_(old)
        else:
            is_whole = False
    return is_whole


def _kind_of_table(model: nn.Module, name: str, fitting: list[str]) -> str | None:
    """Whose rows a parameter holds: as the model declares, or else those that its length fits."""
    declared = getattr(model, "id_tables", {})
    kind = (_USUAL_TABLES | dict(declared)).get(name)
    if kind in fitting:
        return kind
    if name in declared:
        raise PaneError(f"id_tables says that {name} has a row for each of the {kind}: it has not.")
    if len(fitting) > 1:
        raise PaneError(
            f"There are as many users as items, so {name} could be either's. Declare which, as "
            f"in id_tables = {{{name!r}: 'users'}}."
        )
    return fitting[0] if fitting else None
