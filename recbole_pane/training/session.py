"""The steps from a config to a trainer, which every job shares."""

import copy
from typing import NamedTuple

from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.data.dataset import Dataset
from recbole.trainer import TraditionalTrainer, Trainer
from recbole.utils import EvaluatorType, init_seed
from torch import nn

from recbole_pane.errors import PaneError
from recbole_pane.evaluation.evaluator import adapt_stock_trainer, are_ours
from recbole_pane.models.hooks import Hooks
from recbole_pane.models.registry import stock_trainer
from recbole_pane.nn.division import UNDIVIDED
from recbole_pane.nn.shard import Shard
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.protocol.eval_loaders import AnyLoader
from recbole_pane.protocol.rating_files import RatingFiles
from recbole_pane.settings.schema import EvaluationSettings, ProtocolSettings, TrainingSettings
from recbole_pane.training.config_layers import as_parent
from recbole_pane.training.loaders import evaluation_loader, training_loader
from recbole_pane.training.memory import check_memory
from recbole_pane.training.optimiser import ADAMS
from recbole_pane.training.trainer import PaneTrainer


class Loaders(NamedTuple):
    train: AnyLoader
    valid: AnyLoader
    test: AnyLoader


def load_dataset(config: Config) -> Dataset:
    init_seed(config["seed"], config["reproducibility"])
    if ProtocolSettings.in_force(config):
        return RatingFiles(config)
    try:
        dataset = create_dataset(as_parent(config))
    except ValueError as error:
        raise _refusal(error) from error
    is_split_by_time = config["eval_args"]["order"] == "TO" and not config["benchmark_filename"]
    if is_split_by_time and dataset.time_field in dataset.inter_feat:
        # RecBole rounds the times to float32 before it sorts, but keeps the order of ties.
        table = dataset.inter_feat.sort_values(dataset.time_field, kind="stable")
        dataset.inter_feat = table.reset_index(drop=True)
    return dataset


def split(dataset: Dataset, workers: Shard | None = None) -> list[Dataset]:
    """The three parts. Where `workers` can divide the job, each gets only its own users."""
    try:
        if workers is not None and isinstance(dataset, RatingFiles):
            return dataset.build(dividing_workers(dataset.config))
        return dataset.build()
    except ValueError as error:
        raise _refusal(error) from error


def _refusal(error: ValueError) -> PaneError:
    if isinstance(error, PaneError):
        return PaneError(error.for_command_line)
    return PaneError(f"RecBole refuses the data set: {error} Check load_col and the fields' names.")


def dividing_workers(config: Config) -> Shard | None:
    """The workers of this job, if there are several and each can hold only its own users."""
    workers = Shard.current()
    return workers if workers.count > 1 and _can_divide(config) else None


def _can_divide(config: Config) -> bool:
    model = config.model_class
    if not (issubclass(model, Hooks) and model.divides_users(model.settings_class.read(config))):
        return False
    training = TrainingSettings.read(config)
    evaluation = EvaluationSettings.read(config)
    metrics = [*evaluation.metric_names, evaluation.valid_metric.lower().partition("@")[0]]
    ranks_all_items = set(config["eval_args"]["mode"].values()) == {"full"}
    is_plain_adam = training.learner.lower() in ADAMS and not training.clip_grad_norm
    return ranks_all_items and are_ours(metrics) and is_plain_adam


def check_topk(config: Config, train: Dataset) -> None:
    if config["eval_type"] == EvaluatorType.RANKING and max(config["topk"]) >= train.item_num:
        raise PaneError(f"topk is {config['topk']}, but there are only {train.item_num - 1} items.")


def make_loaders(config: Config, parts: list[Dataset]) -> Loaders:
    train, valid, test = parts
    check_topk(config, train)
    if isinstance(train, SignedDataset):
        held_out = (evaluation_loader(config, part) for part in (valid, test))
        return Loaders(training_loader(config, train), *held_out)
    whole = copy.copy(train)
    whole.build = lambda: parts
    return Loaders(*data_preparation(as_parent(config), whole))


def build_model(config: Config, train: Dataset) -> nn.Module:
    check_memory(config, train)
    division = train.division if isinstance(train, SignedDataset) else UNDIVIDED
    init_seed(division.own_seed(config["seed"]), config["reproducibility"])
    return config.model_class(config, train).to(config["device"])


def build_trainer(config: Config, train: Dataset) -> Trainer:
    """Ours, unless the model needs a special one of RecBole's."""
    model = build_model(config, train)
    if issubclass(config.model_class, Hooks):
        return PaneTrainer(config, model)
    stock = stock_trainer(config.model_class)
    if stock in (Trainer, TraditionalTrainer):
        return PaneTrainer(config, model)
    if config["refit"] or Shard.current().count > 1:
        raise PaneError(
            f"{config['model']} has a trainer of its own, which cannot refit or share work."
        )
    trainer = stock(config, model)
    if isinstance(train, SignedDataset):
        adapt_stock_trainer(trainer)
    return trainer
