"""Train and evaluate one model: the Python side of `run_recbole`."""

import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from logging import getLogger
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from recbole.config import Config

from recbole_pane.models.registry import Model
from recbole_pane.nn.shard import Shard
from recbole_pane.output.files import PathLike, check_writable
from recbole_pane.output.results import package_versions, write_result
from recbole_pane.ranking.rule import Rule
from recbole_pane.settings.checks import check_path, check_switch
from recbole_pane.settings.config import (
    ConfigFiles,
    file_list,
    file_settings,
    merged_settings,
    plain_settings,
)
from recbole_pane.storage.model_file import read_model_file
from recbole_pane.system.allocator import release_freed_memory
from recbole_pane.system.host import host_preserved
from recbole_pane.training.accepted_settings import check_own_settings
from recbole_pane.training.config import build_config, recorded_model, recorded_settings
from recbole_pane.training.outputs import data_files
from recbole_pane.training.run_log import run_log
from recbole_pane.training.session import (
    build_trainer,
    load_dataset,
    make_loaders,
    split,
)
from recbole_pane.training.trainer import PaneTrainer
from recbole_pane.training.workers import Workers

logger = getLogger(__name__)


class RunResult(TypedDict):
    """What `run` returns, and its result file holds."""

    best_valid_score: float | None
    valid_score_bigger: bool
    best_valid_result: dict[str, float] | None
    test_result: dict[str, float] | None
    best_epochs: NotRequired[int]
    filter: NotRequired[dict[str, float | None]]  # the ranking rule's weights
    model_file: str | None
    config: dict[str, Any]
    versions: dict[str, str]
    seconds: dict[str, float]


@host_preserved()
def run(
    model: Model | None = None,
    dataset: str | None = None,
    config_files: ConfigFiles = None,
    config_dict: Mapping[str, Any] | None = None,
    *,
    resume: PathLike | None = None,
    result_file: PathLike | None = None,
    saved: bool = True,
    **settings: Any,
) -> RunResult:
    """Train a model on a data set, and test it.

    Args:
        model: A model's name, "my_module.MyModel", or a class. By default PANEGNN.
        dataset: The data set's name. By default ml-100k.
        config_files: YAML files of settings.
        config_dict: Settings, which override the files.
        resume: A model file to carry on from. Its settings stand unless they are given anew.
        result_file: Where to write the result as JSON.
        saved: Whether to write a model file.
        settings: Further settings, which override `config_dict`.

    Returns:
        The result. It is empty in a worker that is not the first of its run.
    """
    check_switch("saved", saved)
    given = merged_settings(config_dict, settings)
    workers = Workers.take_from(given)
    from_files = file_settings(config_files)
    settings = dict(given)
    if resume is not None:
        check_path("resume", resume)
        stored = read_model_file(resume, only=["config", "is_own_model"])
        model = recorded_model(stored, model)
        recorded = recorded_settings(stored["config"], model)
        settings = {k: v for k, v in recorded.items() if k not in from_files} | given
    named = {"model": "PANEGNN", "dataset": "ml-100k", **from_files, **settings}
    settings.pop("model", None)
    sources = (model or named["model"], dataset or named["dataset"], config_files, settings)
    if result_file is not None:
        check_path("result_file", result_file)
        inputs = [*file_list(config_files), resume, *data_files(build_config(*sources))]
        check_writable(result_file, inputs, kind="result")
    result = workers.run(partial(_run_here, *sources, given, resume, saved), named)
    if result and result_file is not None:
        write_result(result_file, result)
    return cast(RunResult, result)


def _run_here(
    model: Model,
    dataset: str,
    config_files: ConfigFiles,
    settings: dict[str, Any],
    given: Mapping[str, Any],
    resume: PathLike | None,
    saved: bool,
    own_gpu: dict[str, Any],
) -> dict[str, Any]:
    config = build_config(model, dataset, config_files, settings | own_gpu)
    check_own_settings(config, given)
    is_first = Shard.current().rank == 0
    if saved and is_first and resume is None:
        check_writable(Path(config["checkpoint_dir"], config["model"]))
    with run_log(config["model"], dataset, config["state"]) if is_first else nullcontext():
        result = _train_and_test(config, resume, saved, is_first)
    return dict(result) if is_first else {}


def _train_and_test(
    config: Config, resume: PathLike | None, saved: bool, is_first: bool
) -> RunResult:
    logger.info(config)
    started = time.perf_counter()
    whole = load_dataset(config)
    logger.info(whole)
    parts = split(whole, Shard.current())
    del whole
    if Shard.current().count > 1:
        release_freed_memory()
    loaders = make_loaders(config, parts)
    loaded = time.perf_counter()

    trainer = build_trainer(config, loaders.train.dataset)
    logger.info(trainer.model)
    if resume is not None:
        trainer.resume_checkpoint(resume)
    show = config["show_progress"] and is_first
    score, valid_result = trainer.fit(loaders.train, loaders.valid, saved=saved, show_progress=show)
    trained = time.perf_counter()
    test_result = trainer.evaluate(loaders.test, load_best_model=saved, show_progress=show)
    tested = time.perf_counter()
    logger.info("best valid : %s", valid_result)
    logger.info("test result: %s", test_result)
    result = RunResult(
        best_valid_score=score,
        valid_score_bigger=config["valid_metric_bigger"],
        best_valid_result=valid_result,
        test_result=test_result,
        model_file=str(Path(trainer.saved_model_file).absolute()) if saved else None,
        config=plain_settings(config),
        versions=package_versions(),
        seconds={"load": loaded - started, "train": trained - loaded, "evaluate": tested - trained},
    )
    if isinstance(trainer, PaneTrainer):
        result["best_epochs"] = trainer.progress.best_epochs
        if trainer.hooks.rule != Rule():
            result["filter"] = asdict(trainer.hooks.rule)
            del result["filter"]["calibrated"]
    return result
