"""The models of a comparison, each with a label and perhaps settings of its own."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from recbole.utils import EvaluatorType

from recbole_pane.errors import PaneError
from recbole_pane.experiments.job import PROTOCOL_SETTINGS, Job
from recbole_pane.settings.checks import check_names
from recbole_pane.settings.config import ConfigFiles, file_settings, setting_names
from recbole_pane.settings.parsing import parse_value

Models = Sequence[str] | Mapping[str, Mapping[str, Any]]
_ENTRY = re.compile(r"(?:(?P<label>.+?)=)??(?P<model>\w+)(?::(?P<settings>\w+=.*))?")


def read_entrants(
    models: Models, dataset: str, config_files: ConfigFiles, settings: Mapping[str, Any]
) -> dict[str, Job]:
    """A job for each label. A shared setting goes to the models that have it."""
    entries = (
        [(label, dict(own)) for label, own in models.items()]
        if isinstance(models, Mapping)
        else [_parse(text) for text in models]
    )
    if not entries or len({label for label, _ in entries}) < len(entries):
        raise PaneError("Name at least one model, and give each a label of its own: LABEL=MODEL.")
    shared, jobs = file_settings(config_files), {}
    for label, own in entries:
        model = own.pop("model", label)
        if fixed := sorted(own.keys() & PROTOCOL_SETTINGS):
            raise PaneError(f"{label} sets {fixed[0]}, which must be the same for every model.")
        common = {name: value for name, value in settings.items() if name in setting_names(model)}
        jobs[label] = Job(model, dataset, shared, common | own)
    known = frozenset().union(*(job.known for job in jobs.values()))
    check_names("This comparison", settings, known, shared=False)
    check_names("This comparison", shared, known, shared=True)
    _check_comparable({label: job.config() for label, job in jobs.items()})
    return jobs


def _parse(text: str) -> tuple[str, dict[str, Any]]:
    """[LABEL=]MODEL[:name=value,name=value]"""
    match = _ENTRY.fullmatch(text)
    if not match:
        raise PaneError(f"Cannot read {text!r} as [LABEL=]MODEL[:name=value,name=value].")
    pairs = (
        pair.partition("=") for pair in re.split(r",\s*(?=\w+=)", match["settings"] or "") if pair
    )
    return match["label"] or text, {"model": match["model"]} | {
        name: parse_value(value) for name, _, value in pairs
    }


def _check_comparable(configs: Mapping[str, Any]) -> None:
    rating = [
        label for label, config in configs.items() if config["eval_type"] == EvaluatorType.VALUE
    ]
    if ranking := [label for label in configs if label not in rating] if rating else []:
        raise PaneError(
            f"{rating[0]} predicts ratings and is judged by its error on held-out pairs, while "
            f"{ranking[0]} ranks items and is judged by its top lists. They share no metric, so "
            "compare them apart."
        )
    (first, model), *others = configs.items()
    for label, config in others:
        for name in ("signed", "eval_args", "metrics", "topk"):
            if config[name] != model[name]:
                raise PaneError(
                    f"{label} and {first} differ in {name}, so they would not meet the same test."
                )
