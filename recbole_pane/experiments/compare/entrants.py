"""The models of a comparison, each with a label and perhaps settings of its own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from recbole.utils import ModelType

from recbole_pane.errors import PaneError
from recbole_pane.experiments.adapter.job import AdaptedJob
from recbole_pane.experiments.job import PROTOCOL_SETTINGS, Controls, Job
from recbole_pane.experiments.job_settings import JobSettings
from recbole_pane.models.registry import Model, model_class
from recbole_pane.settings.checks import check_names
from recbole_pane.settings.config import ConfigFiles, file_settings
from recbole_pane.settings.parsing import parse_value
from recbole_pane.training.accepted_settings import check_own_settings
from recbole_pane.training.config_layers import parse_values

Models = Sequence[str | type] | Mapping[str, Mapping[str, Any]]
Vary = Mapping[str, Sequence[Any]]

_FORM = "[LABEL=]MODEL[:name=value,name=value]"
_ENTRY = re.compile(r"(?:(?P<label>.+?)=)??(?P<model>\w+(?:\.\w+)*)(?::(?P<settings>\w+=.*))?")
_LEAVE_ONE_OUT = {"split": {"LS": "valid_and_test"}, "order": "TO", "group_by": "user"}


class Point(NamedTuple):
    """An entrant's place on a line of a sensitivity study."""

    line: str  # the label of the model that is varied
    setting: str
    value: Any


@dataclass(frozen=True)
class Entrant:
    """One row of the tables."""

    label: str
    job: Job
    own: dict[str, Any]  # the settings that were given to it, and not to every model
    point: Point | None = None


def read_entrants(
    models: Models,
    dataset: str,
    config_files: ConfigFiles,
    settings: Mapping[str, Any],
    vary: Vary | None,
) -> list[Entrant]:
    """The entrants on one data set. A shared setting goes to the models that have it.

    The arguments are those of `compare`.
    """
    vary = _checked_vary({} if vary is None else vary)
    given = file_settings(config_files) | parse_values(dict(settings))
    entries = _entries(models)
    kinds = {_kind(own["model"]) for _, own in entries}
    # Labelled pairs are a test that every kind of model meets in RecBole's own way.
    is_mixed = len(kinds) > 1 and "labeled" not in str(given.get("eval_args"))
    if is_mixed and ModelType.SEQUENTIAL in kinds:
        given |= _split_for_sequences(dataset, given)
    jobs = [(label, _job(label, own, dataset, given, is_mixed)) for label, own in entries]
    usable = [job.usable for _, job in jobs]
    check_names("This comparison", [*given, *vary], frozenset.union(*usable))

    # A size goes to every model that has one, so it favours none.
    fair = frozenset.intersection(*usable) | {"embedding_size"}
    entrants = []
    for label, job in jobs:
        _check_controls(label, job)
        if job.settings:
            check_own_settings(job.config(), job.settings)
        favours = {name: value for name, value in given.items() if name in job.usable - fair}
        entrant = Entrant(label, job, favours | job.settings)
        entrants += _varied(entrant, vary) or [entrant]
    labels = {entrant.label for entrant in entrants}
    if len(labels) < len(entrants):
        raise PaneError(
            "Give each model a label of its own, as in LABEL=MODEL, and --vary each value once."
        )
    _check_comparable({entrant.label: entrant.job.effective for entrant in entrants})
    return entrants


def _kind(model: Model) -> ModelType:
    kind = model_class(model).type
    return ModelType.GENERAL if kind == ModelType.TRADITIONAL else kind


def _split_for_sequences(dataset: str, given: dict[str, Any]) -> dict[str, object]:
    """Leave-one-out, unless the data set or the user has chosen a split."""
    protocol = Job("Pop", dataset, given, {}).effective
    eval_args = given.get("eval_args", {})
    has_split = protocol.benchmark_filename or protocol.eval_args["order"] == "TO"
    if has_split or eval_args.keys() - {"mode"}:
        return {}
    return {"eval_args": _LEAVE_ONE_OUT | eval_args}


def _entries(models: Models) -> list[tuple[str, dict[str, Any]]]:
    """Each label, and its settings with its `model`."""
    if isinstance(models, str) or not isinstance(models, Mapping | Sequence) or not models:
        raise PaneError("--models must be a list of at least one model.")
    if not isinstance(models, Mapping):
        return [_entry(model) for model in models]
    if not all(isinstance(own, Mapping) for own in models.values()):
        raise PaneError("--models must map each label to settings, as in {'model': 'BPR'}.")
    return [(str(label), {"model": label, **own}) for label, own in models.items()]


def _entry(model: str | type) -> tuple[str, dict[str, Any]]:
    if isinstance(model, type):
        return model.__name__, {"model": model}
    match = _ENTRY.fullmatch(model) if isinstance(model, str) else None
    if not match:
        raise PaneError(f"Cannot read {model!r} as {_FORM}.")
    own = {"model": match["model"]}
    if match["settings"]:
        for pair in re.split(r",\s*(?=\w+=)", match["settings"]):
            name, _, value = pair.partition("=")
            own[name] = parse_value(value)
    return match["label"] or model, own


def _job(
    label: str, own: dict[str, Any], dataset: str, shared: dict[str, Any], is_mixed: bool
) -> Job:
    not_settings = {"model", *Controls.model_fields}
    settings = {name: value for name, value in own.items() if name not in not_settings}
    _check_not_protocol(label, settings)
    job_class = AdaptedJob if is_mixed and _kind(own["model"]) != ModelType.GENERAL else Job
    return job_class(own["model"], dataset, shared, settings, Controls.read(own))


def _check_controls(label: str, job: Job) -> None:
    if not job.controls.in_force:
        return
    if not (job.effective.signed and job.effective.ranks_items):
        raise PaneError(f"{label} has a control, which needs a ranking under the signed protocol.")
    if job.controls.bias_filter and {"gamma", "delta"} <= job.usable:
        raise PaneError(f"{label} has a filter of its own, so it cannot take bias_filter.")


def _check_not_protocol(label: str, own: Mapping[str, Any]) -> None:
    fixed = sorted(own.keys() & PROTOCOL_SETTINGS)
    if fixed:
        raise PaneError(f"{label} sets {fixed[0]}, which must be the same for every model.")


def _varied(entrant: Entrant, vary: Vary) -> list[Entrant]:
    """An entrant for each value of each setting that the model has, one setting at a time."""
    return [
        replace(
            entrant,
            label=f"{entrant.label} ({name}={value})",
            job=entrant.job.with_settings({name: value}),
            own={other: each for other, each in entrant.own.items() if other != name},
            point=Point(entrant.label, name, value),
        )
        for name, values in vary.items()
        if name in entrant.job.usable
        for value in values
    ]


def _checked_vary(vary: Vary) -> Vary:
    if not isinstance(vary, Mapping) or not all(
        isinstance(values, list | tuple | range) and values for values in vary.values()
    ):
        raise PaneError("--vary must give each setting a list of values.")
    _check_not_protocol("--vary", vary)
    return vary


def _check_comparable(settings: Mapping[str, JobSettings]) -> None:
    ranking = [label for label, each in settings.items() if each.ranks_items]
    rating = [label for label in settings if label not in ranking]
    if rating and ranking:
        raise PaneError(
            f"{rating[0]} predicts ratings and is judged by its error on held-out pairs, while "
            f"{ranking[0]} ranks items and is judged by its top lists. They share no metric, so "
            "compare them apart."
        )
    first, *others = settings
    for label in others:
        for name in ("signed", "eval_args", "metrics", "topk"):
            if getattr(settings[label], name) != getattr(settings[first], name):
                raise PaneError(
                    f"{label} and {first} differ in {name}, so they would not meet the same test."
                )
