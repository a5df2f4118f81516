"""Our defaults, layered between RecBole's and the user's."""

import copy
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from recbole_pane.data.folder import PROTOCOL_FILE, SIGNS_FILE
from recbole_pane.errors import PaneError
from recbole_pane.settings.parsing import read_settings

SIGNED_METRICS = ["Dislike", "SignedNDCG", "DislikeAUC", "UserDislikeAUC"]

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the folders inside the package; a checkout holds them beside it.
ROOT = _PACKAGE if (_PACKAGE / "properties").is_dir() else _PACKAGE.parent
_read_once = cache(read_settings)


def shipped(folder: str, name: str) -> dict[str, Any]:
    """The settings in `folder/name.yaml`; none if there is no such file."""
    path = ROOT / folder / f"{name}.yaml"
    return copy.deepcopy(_read_once(path)) if path.is_file() else {}


def model_defaults(model: str, recipe: object) -> dict[str, Any]:
    """Lowest first: the protocol, the shipped model, and its recipe (None for its default one)."""
    defaults = shipped("properties", "protocol") | shipped("properties", model)
    recipes = defaults.pop("recipes", None)
    if not recipes:
        return defaults
    recipe = defaults["recipe"] if recipe is None else recipe
    if not isinstance(recipe, str) or recipe not in recipes:
        raise PaneError(f"recipe is {recipe!r:.200}, but must be one of {', '.join(recipes)}.")
    return defaults | recipes[recipe]


def dataset_defaults(dataset: str, data_path: object) -> dict[str, Any]:
    """What we ship for the name, and then what the data set's own folder says."""
    defaults = shipped("dataset_configs", dataset)
    for name in (PROTOCOL_FILE, SIGNS_FILE):
        path = Path(str(data_path), dataset, name)
        if path.is_file():
            defaults |= read_settings(path)
    return defaults


def tuned_defaults(
    model: str, defaults: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """The settings tuned for this model in its default recipe, if `tuned` asks for them."""
    chosen = {**defaults, **given}
    is_default_recipe = chosen.get("recipe") == defaults.get("recipe")
    if not (chosen["tuned"] and chosen["signed"] and is_default_recipe):
        return {}
    return (chosen["tuned_settings"] or {}).get(model, {})


def with_signed_metrics(metrics: object) -> list[object]:
    listed = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
    names = {str(metric).lower() for metric in listed}
    return listed + [metric for metric in SIGNED_METRICS if metric.lower() not in names]


def usual_k(topk: list[int] | int) -> int:
    """10, or the first of `topk` where 10 is not among them."""
    lengths = topk if isinstance(topk, list) else [topk]
    return 10 if 10 in lengths else next(iter(lengths), 10)
