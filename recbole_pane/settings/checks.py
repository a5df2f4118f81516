"""Mistakes in settings that RecBole would pass over, or meet only after training."""

import os
from collections.abc import Collection, Iterable, Mapping

from recbole_pane.errors import PaneError, suggestion

_WHOLE_LIST_METRICS = {"gauc", "auc", "mae", "rmse", "logloss", "dislikeauc", "userdislikeauc"}


def check_path(name: str, value: object) -> None:
    if not isinstance(value, str | os.PathLike):
        raise PaneError(f"--{name} is {value!r:.100}, but must be a path.")


def check_switch(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise PaneError(f"--{name} is {value!r:.100}, but must be True or False.")


def check_names(owner: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise PaneError(f"{owner} has no setting {name!r}.{suggestion(str(name), known)}")


def check_effect(
    given: Mapping[str, object], defaults: Mapping[str, object], idle: Mapping[str, str]
) -> None:
    """Refuse a setting that would do nothing, unless it merely repeats its default."""
    for name, reason in idle.items():
        if name in given and given[name] != defaults.get(name):
            raise PaneError(f"{name} would have no effect {reason}. Leave it out.")


def check_metrics(
    metrics: object, topk: object, valid_metric: object, known: Collection[str]
) -> None:
    names = [str(m).lower() for m in (metrics if isinstance(metrics, list) else [metrics])]
    lengths = topk if isinstance(topk, list) else [topk]
    if not lengths or not all(type(k) is int and k > 0 for k in lengths):
        raise PaneError(f"topk is {topk!r:.200}, but must list whole numbers above 0.")
    for name in names:
        if name not in known:
            raise PaneError(f"There is no metric {name!r:.200}.{suggestion(name, known)}")
    reported = [name for name in names if name in _WHOLE_LIST_METRICS]
    reported += [f"{m}@{k}" for m in names if m not in _WHOLE_LIST_METRICS for k in lengths]
    if str(valid_metric).lower() not in reported:
        raise PaneError(
            f"valid_metric is {valid_metric!r:.200}, but metrics and topk give only "
            f"{', '.join(reported)}."
        )
