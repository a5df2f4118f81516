"""A model file's contents, as serving takes them."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, TypeAlias, TypedDict

import torch

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.signs import DISLIKE, LIKE, NEUTRAL, SEEN
from recbole_pane.errors import PaneError
from recbole_pane.output.files import PathLike
from recbole_pane.serving.checks import check_path
from recbole_pane.storage.model_file import read_model_file

Contents: TypeAlias = Mapping[str, Any]
_SIGN_NAMES = {"likes": LIKE, "dislikes": DISLIKE, "neutrals": NEUTRAL, "seen": SEEN}


class ModelInfo(TypedDict):
    """What a model file is. An older file has None for what it did not record."""

    model: str
    created: str | None
    version: str | None
    data: dict[str, int]
    thresholds: dict[str, float | None] | None
    rule: dict[str, float | None] | None
    validation: dict[str, Any] | None
    reading: dict[str, Any] | None
    settings: dict[str, Any]


def read_for_serving(path: PathLike) -> dict[str, Any]:
    """All of the file at `path` but the state of an unfinished run, on the CPU."""
    check_path(path)
    contents = read_model_file(path)
    contents.pop("training", None)
    if "events" not in contents:
        raise PaneError(f"{path} has no ids or history. RecBole's own trainer does not save them.")
    return contents


def predicts_ratings(contents: Contents) -> bool:
    return "checkpoints" in (contents["other_parameter"] or {})


def on_device(value: Any, device: torch.device) -> Any:
    """`value` with every tensor in it on `device`."""
    if isinstance(value, Mapping):
        return {name: on_device(each, device) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [on_device(each, device) for each in value]
    return value.detach().to(device) if isinstance(value, torch.Tensor) else value


def describe(contents: Contents) -> ModelInfo:
    signs = Dataset.from_state(contents).rows.signs
    data = {side: len(contents[side]) - 1 for side in ("users", "items")}
    data["ratings"] = len(signs)
    if contents["thresholds"]:
        data |= {name: int((signs == sign).sum()) for name, sign in _SIGN_NAMES.items()}
    info = ModelInfo(
        model=contents["config"]["model"],
        created=contents.get("created"),
        version=contents.get("written_by"),
        data=data,
        thresholds=contents["thresholds"],
        rule=(contents["other_parameter"] or {}).get("ranker", {}).get("rule"),
        validation=contents.get("validation"),
        reading=contents.get("reading"),
        settings=contents["config"],
    )
    return deepcopy(info)
