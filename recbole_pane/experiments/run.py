"""Train and evaluate one model: the Python side of `run_recbole`."""

import json
import math
import time
from collections.abc import Mapping
from importlib.metadata import version
from logging import getLogger
from pathlib import Path
from typing import Any

from recbole.utils import init_logger

from recbole_pane.data.shard import Shard
from recbole_pane.errors import PaneError
from recbole_pane.experiments.session import build_trainer, load_dataset, make_loaders
from recbole_pane.experiments.workers import Workers
from recbole_pane.files import PathLike, check_writable, write_text
from recbole_pane.settings.config import (
    ConfigFiles,
    build_config,
    file_settings,
    plain_settings,
    portable_settings,
)
from recbole_pane.storage.model_file import read_model_file

logger = getLogger(__name__)
_PACKAGES = ("recbole-pane", "recbole", "torch", "numpy", "scipy", "pandas")


def run(
    model: str | None = None,
    dataset: str | None = None,
    config_files: ConfigFiles = None,
    config_dict: Mapping[str, Any] | None = None,
    *,
    resume: PathLike | None = None,
    result_file: PathLike | None = None,
    saved: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    """Train `model` on `dataset`, test it, and return what `result_file` would hold.

    Settings come as keywords or in `config_dict`. With `resume`, the model file's settings stand
    unless they are given anew. A worker that is not the first of its run returns nothing.
    """
    settings = {**(config_dict or {}), **settings}
    workers = Workers.take_from(settings)
    from_files = file_settings(config_files)
    if resume is not None:
        stored = portable_settings(read_model_file(resume, only=["config"])["config"])
        if model not in (None, stored["model"]):
            raise PaneError(f"{resume} holds a {stored['model']}, not a {model}.")
        settings = {k: v for k, v in stored.items() if k not in from_files} | settings
    named = {"model": "PANEGNN", "dataset": "ml-100k", **from_files, **settings}
    if result_file is not None:
        check_writable(result_file)
    job = (model or named["model"], dataset or named["dataset"], config_files, settings)
    result = workers.run(_run_here, *job, resume, saved)
    if result and result_file is not None:
        write_text(result_file, json.dumps(without_nan(result), indent=2) + "\n")
    return result


def _run_here(
    model: str,
    dataset: str,
    config_files: ConfigFiles,
    settings: Mapping[str, Any],
    resume: PathLike | None,
    saved: bool,
) -> dict[str, Any]:
    config, is_first = (
        build_config(model, dataset, config_files, settings),
        Shard.current().rank == 0,
    )
    if is_first:
        start_log(config)
        logger.info(config)
    if saved and is_first and resume is None:
        check_writable(f"{config['checkpoint_dir']}/{model}")
    started = time.perf_counter()
    whole = load_dataset(config)
    logger.info(whole)
    loaders = make_loaders(config, whole.build())
    del whole
    loaded = time.perf_counter()

    trainer = build_trainer(config, loaders.train.dataset)
    logger.info(trainer.model)
    if resume is not None:
        trainer.resume_checkpoint(resume)
    show = config["show_progress"]
    score, valid_result = trainer.fit(loaders.train, loaders.valid, saved=saved, show_progress=show)
    trained = time.perf_counter()
    test_result = trainer.evaluate(
        loaders.test, load_best_model=saved, show_progress=show and is_first
    )
    seconds = {
        "load": loaded - started,
        "train": trained - loaded,
        "evaluate": time.perf_counter() - trained,
    }
    logger.info("best valid : %s", valid_result)
    logger.info("test result: %s", test_result)
    if not is_first:
        return {}
    return {
        "best_valid_score": score,
        "valid_score_bigger": config["valid_metric_bigger"],
        "best_valid_result": valid_result,
        "test_result": test_result,
        **_choices(trainer),
        "model_file": str(Path(trainer.saved_model_file).absolute()) if saved else None,
        "config": plain_settings(config),
        "versions": {package: version(package) for package in _PACKAGES},
        "seconds": seconds,
    }


def _choices(trainer: Any) -> dict[str, Any]:
    choices = {}
    if hasattr(trainer, "progress"):
        choices["best_epochs"] = trainer.progress.best_epochs
    if rule := getattr(trainer.model, "filter", None):
        choices["filter"] = {"gamma": rule.gamma, "delta": rule.delta}
    return choices


def start_log(config: Any) -> None:
    """RecBole's log, unless the program has set up its own: RecBole would leave an empty file."""
    if not getLogger().handlers:
        init_logger(config)


def without_nan(value: Any) -> Any:
    """JSON has no NaN, which is what DislikeAUC is on data with no dislikes."""
    if isinstance(value, Mapping):
        return {name: without_nan(each) for name, each in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
