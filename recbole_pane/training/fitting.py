"""From a data set to the contents of a model file that has trained on all of it."""

import logging
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from recbole.config import Config
from torch import nn

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.splits import TRAIN, assign_for_fit
from recbole_pane.models.registry import Model
from recbole_pane.nn.shard import Shard
from recbole_pane.protocol.core import core_of
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.protocol.parts import split_into_parts
from recbole_pane.settings.schema import TrainingSettings
from recbole_pane.storage.model_file import read_model_file, write_model_file
from recbole_pane.training import warm_start
from recbole_pane.training.checkpoint import data_state, describe_settings
from recbole_pane.training.divided_file import DividedFile
from recbole_pane.training.fit_config import config_for, suit_to_data
from recbole_pane.training.loaders import evaluation_loader, training_loader
from recbole_pane.training.session import build_trainer, check_topk, dividing_workers
from recbole_pane.training.validation_report import log_validation, validation_figures
from recbole_pane.training.warm_start import WarmStart
from recbole_pane.training.workers import Workers

logger = logging.getLogger(__name__)

_EPOCHS_WITHOUT_VALIDATION = 100
_TASK = "task.npz"
_RESULT = "model.npz"


def fit_contents(
    data: Dataset, config: Config, workers: Workers, start: WarmStart | None = None
) -> dict[str, Any] | None:
    """Validate on some of the events and finish on all of them, or else go on from `start`.

    Returns:
        None on every machine of `workers` but the first.
    """
    if workers.is_alone:
        return _train(data, config, start)[0]
    # By way of files, since a container's shared memory is often too small.
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_model_file(folder / _TASK, data.state() | {"start": start})
        settings = config.external_config_dict
        job = (config.model_class, settings, folder, logger.getEffectiveLevel())
        workers.run(partial(_train_in_worker, *job), settings)
        return read_model_file(folder / _RESULT) if (folder / _RESULT).exists() else None


def _train_in_worker(
    model: Model, settings: dict[str, Any], folder: Path, log_level: int, own_gpu: dict[str, Any]
) -> dict[str, Any]:
    is_first = Shard.current().rank == 0
    logging.basicConfig(format="%(message)s")
    for speaker in (__name__, log_validation.__module__):
        logging.getLogger(speaker).setLevel(log_level if is_first else logging.ERROR)
    task = read_model_file(folder / _TASK)
    config = config_for(model, settings | own_gpu)
    contents, trained = _train(Dataset.from_state(task), config, task["start"])
    file = DividedFile(trained)
    if file.division.replicas.rank == 0:
        file.write(folder / _RESULT, contents)
    return {}


def _train(
    data: Dataset, config: Config, start: WarmStart | None
) -> tuple[dict[str, Any], nn.Module]:
    """This worker's part of the contents, and its model."""
    data = core_of(data, config)
    suit_to_data(config, data)
    settings = TrainingSettings.read(config)
    validates = start is None and settings.eval_step > 0
    assigned = torch.full_like(data.events.signs, TRAIN)
    if validates:
        assigned = assign_for_fit(data.events, settings.seed)
    whole = SignedDataset(config, data)
    train, held_out, _ = split_into_parts(whole, assigned, dividing_workers(config))
    if train.division.is_divided:
        logger.info("The users are divided among %d workers.", train.division.shard.count)
    valid = evaluation_loader(config, held_out) if validates else None
    if validates and not valid:
        logger.warning("There are too few ratings to validate on, so nothing is tuned.")
        train = train.with_valid(held_out)
        valid = None
        if "epochs" not in config.external_config_dict:
            config["epochs"] = min(settings.epochs, _EPOCHS_WITHOUT_VALIDATION)
    if valid:
        check_topk(config, train)
    record = describe_settings(config)

    if start is not None:
        warm_start.prepare_config(config)
    trainer = build_trainer(config, train)
    trainer.show_progress = settings.show_progress and Shard.current().rank == 0
    if start is not None:
        warm_start.take_up(trainer, start)
    measure = partial(validation_figures, trainer)
    contents, figures = trainer.complete(training_loader(config, train), valid, measure)
    if start is None:
        log_validation(trainer, figures or [])
    record |= data_state(train, train.data_with(held_out))
    return record | contents | {"validation": figures or []}, trainer.model
