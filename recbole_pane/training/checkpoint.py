"""What a run's model file holds, when it is written, and how it is taken up."""

import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from recbole.config import Config
from recbole.data.dataset import Dataset as RecBoleDataset
from torch import nn

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.interactions import Interactions
from recbole_pane.errors import PaneError
from recbole_pane.models.registry import is_shipped
from recbole_pane.nn.division import Division
from recbole_pane.nn.sparse.pattern import contains
from recbole_pane.output.files import PathLike
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.ranking.divided import all_rows
from recbole_pane.settings.config import plain_settings
from recbole_pane.training.divided_file import DividedFile
from recbole_pane.version import VERSION

# Training runs this many times as long as the last save took before it saves again.
_WORK_PER_SAVE = 30
# The saved scores and optimiser state mean nothing under other values of these.
_KEPT_ON_RESUMING = ("recipe", "variant", "learner", "valid_metric", "topk")
WEIGHTS = ("state_dict", "other_parameter")
IDENTITY = ("users", "items", "fingerprint")


def snapshot(model: Any) -> dict[str, Any]:
    weights = {name: value.detach().clone() for name, value in model.state_dict().items()}
    return {"state_dict": weights, "other_parameter": model.other_parameter()}


def restore(model: Any, saved: Mapping[str, Any]) -> None:
    try:
        model.load_state_dict(saved["state_dict"])
    except RuntimeError as error:
        reason = str(error).splitlines()[-1].strip()
        raise PaneError(
            f"The saved weights do not fit these settings and data: {reason}"
        ) from error
    model.load_other_parameter(saved["other_parameter"])


def describe_settings(config: Config) -> dict[str, Any]:
    """Which model a file holds, and what wrote it."""
    return {
        "model": config["model"],
        "is_own_model": not is_shipped(config.model_class),
        "config": plain_settings(config),
        "written_by": VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def describe_run(
    config: Config, train: RecBoleDataset, valid: RecBoleDataset | None
) -> dict[str, Any]:
    """The settings, the ids, and each user's history: the rows that the test would mask."""
    contents = describe_settings(config)
    if not isinstance(train, SignedDataset):
        return contents
    data = train.data
    if isinstance(valid, SignedDataset) and train.protocol.test_masks_valid:
        data = train.data_with(valid)
        contents["is_training_row"] = contains(train.rows.keys(), data.rows.keys())
    return contents | data_state(train, data) | _identity(train)


def data_state(train: SignedDataset, data: Dataset) -> dict[str, Any]:
    """This worker's piece of what a model file holds of `data`, whose users are `train`'s."""
    state = data.state()
    division = train.division
    if division.is_divided:
        state["users"] = train.all_users.text_array
        state["events"] = _numbered_in_full(data.events, division).columns()
        state["standing"]["places"] = data.standing.places + division.place(len(data.events)).start
    return state


def _identity(train: SignedDataset) -> dict[str, Any]:
    """What a model file records of its training rows and their ids, over all the workers."""
    rows = _numbered_in_full(replace(train.rows, times=None), train.division)
    return {
        "users": train.all_users.text_array,
        "items": train.data.items.text_array,
        "fingerprint": all_rows(rows, train.division).fingerprint(),
    }


def _numbered_in_full(rows: Interactions, division: Division) -> Interactions:
    """This worker's `rows`, with each user's number among those of all the workers."""
    return replace(rows, users=rows.users + division.users.start) if division.is_divided else rows


def check_same_data(saved: Mapping[str, Any], train: SignedDataset) -> None:
    if "fingerprint" in saved and any(saved[name] != own for name, own in _identity(train).items()):
        raise PaneError(
            "The training rows are not the ones that the model file was trained on. The data, "
            "the seed, the split or a threshold has changed."
        )


def read_resumable(path: PathLike, model: nn.Module, config: Config) -> dict[str, Any]:
    """This worker's part of a run's file, if `config` can carry that run on."""
    names = ("model", "config", "training", *WEIGHTS, *IDENTITY)
    saved = DividedFile(model).read(path, config["device"], names)
    if "training" not in saved:
        raise PaneError(f"{path} holds a finished model, with no state to resume from.")
    if saved["model"] != config["model"]:
        raise PaneError(f"{path} holds a {saved['model']}, not a {config['model']}.")
    for name in _KEPT_ON_RESUMING:
        if saved["config"].get(name) != config[name]:
            raise PaneError(f"A resumed run must keep its {name}, {saved['config'].get(name)}.")
    return saved


class CheckpointWriter:
    def __init__(self, path: str, fixed: Mapping[str, Any], model: nn.Module) -> None:
        self._file = DividedFile(model)
        self._path = path
        self._fixed = fixed
        self._next_due = 0.0

    @property
    def is_due(self) -> bool:
        """By the first worker's clock."""
        return self._file.division.plain_of_first(time.monotonic() >= self._next_due)

    def write(self, contents: Mapping[str, Any]) -> None:
        start = time.monotonic()
        self._file.write(self._path, {**self._fixed, **contents})
        self._next_due = start + _WORK_PER_SAVE * (time.monotonic() - start)
