"""Our defaults, layered between RecBole's and the user's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from recbole_pane.errors import PaneError
from recbole_pane.settings.parsing import read_settings
from recbole_pane.settings.shipped import shipped

SIGNS_FILE = "signs.yaml"
SIGNED_METRICS = ["Dislike", "SignedNDCG", "DislikeAUC"]


def protocol_defaults(
    model: str, dataset: str, stock: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Lowest first: the protocol, the model, its recipe, the data set, and what is tuned for it."""
    defaults = shipped("properties", "protocol") | shipped("properties", model)
    recipes = defaults.pop("recipes", None)
    is_default_recipe = True
    if recipes:
        recipe = given.get("recipe", defaults["recipe"])
        if not isinstance(recipe, str) or recipe not in recipes:
            raise PaneError(f"recipe is {recipe!r}, but must be one of {', '.join(recipes)}.")
        is_default_recipe = recipe == defaults["recipe"]
        defaults |= recipes[recipe]

    defaults |= shipped("dataset_configs", dataset)
    signs_file = Path(str(given.get("data_path", stock["data_path"])), dataset, SIGNS_FILE)
    if signs_file.is_file() and "like_threshold" not in given:
        defaults |= read_settings(signs_file)
    chosen = {**defaults, **given}
    if chosen["tuned"] and chosen["signed"] and is_default_recipe:
        defaults |= (chosen["tuned_settings"] or {}).get(model, {})
    return defaults


def complete_metrics(settings: dict[str, Any], valid_metric_is_given: bool) -> None:
    """Add the signed metrics, and choose by SignedNDCG unless told otherwise."""
    metrics = settings["metrics"]
    metrics = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
    listed = {str(metric).lower() for metric in metrics}
    settings["metrics"] = metrics + [m for m in SIGNED_METRICS if m.lower() not in listed]
    if not valid_metric_is_given:
        settings["valid_metric"] = f"SignedNDCG@{usual_k(settings['topk'])}"


def usual_k(topk: Any) -> int:
    """10, or the first of `topk` where 10 is not among them."""
    lengths = topk if isinstance(topk, list) else [topk]
    return 10 if 10 in lengths else next(iter(lengths), 10)
