"""Mistakes in settings that RecBole would pass over, or meet only after training."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from logging import getLogger
from pathlib import Path
from typing import Any

from recbole_pane.errors import PaneError, suggestion
from recbole_pane.settings.shipped import ROOT

# RecBole reads these, but gives them no default.
_WITHOUT_DEFAULT = {
    *("model", "dataset", "config_files", "config_file", "encoding"),
    *("nproc", "world_size", "ip", "port", "offset", "group_offset", "local_rank"),
}
_WHOLE_LIST_METRICS = {"gauc", "auc", "mae", "rmse", "logloss", "dislikeauc"}


@cache
def _settings_of_any_model() -> frozenset[str]:
    import recbole

    folders = [Path(recbole.__file__).with_name("properties"), ROOT / "properties"]
    files = [path for folder in folders for path in folder.rglob("*.yaml")]
    text = "\n".join(path.read_text(encoding="utf-8") for path in files if "url" not in path.name)
    return frozenset(re.findall(r"^ *(\w+):", text, re.MULTILINE))


def check_names(model: str, names: Iterable[str], known: Collection[str], *, shared: bool) -> None:
    """Refuse unknown settings. `shared` ones may be meant for another model, and only warn."""
    for name in names:
        if name in known or name in _WITHOUT_DEFAULT:
            continue
        if not (shared and name in _settings_of_any_model()):
            raise PaneError(f"{model} has no setting {name!r}.{suggestion(name, known)}")
        getLogger(__name__).warning("%s is not among the settings of %s.", name, model)


def check_metrics(settings: Mapping[str, Any], known: Collection[str]) -> None:
    metrics, topk = settings["metrics"], settings["topk"]
    metrics = [str(m).lower() for m in (metrics if isinstance(metrics, list) else [metrics])]
    topk = topk if isinstance(topk, list) else [topk]
    if not topk or not all(type(k) is int and k > 0 for k in topk):
        raise PaneError(f"topk is {settings['topk']!r}, but must list whole numbers above 0.")
    for metric in metrics:
        if metric not in known:
            raise PaneError(f"There is no metric {metric!r}.{suggestion(metric, known)}")
    reported = [m for m in metrics if m in _WHOLE_LIST_METRICS]
    reported += [f"{m}@{k}" for m in metrics if m not in _WHOLE_LIST_METRICS for k in topk]
    if str(settings["valid_metric"]).lower() not in reported:
        raise PaneError(
            f"valid_metric is {settings['valid_metric']!r}, but metrics and topk give only "
            f"{', '.join(reported)}."
        )
