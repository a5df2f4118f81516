"""The steps from a config to a trainer, which every job shares."""

import copy
from typing import Any, NamedTuple

from recbole.data import create_dataset, data_preparation
from recbole.trainer import TraditionalTrainer, Trainer
from recbole.utils import EvaluatorType, get_trainer, init_seed

from recbole_pane.data.shard import Shard
from recbole_pane.errors import PaneError
from recbole_pane.models.base import PaneModel
from recbole_pane.training.memory import check_memory
from recbole_pane.training.trainer import PaneTrainer


class Loaders(NamedTuple):
    train: Any
    valid: Any
    test: Any


def load_dataset(config: Any) -> Any:
    init_seed(config["seed"], config["reproducibility"])
    return create_dataset(config)


def make_loaders(config: Any, parts: list[Any]) -> Loaders:
    """RecBole's `data_preparation`, on parts that are already split."""
    whole = copy.copy(parts[0])
    whole.build = lambda: parts
    if config["eval_type"] == EvaluatorType.RANKING and max(config["topk"]) >= whole.item_num:
        raise PaneError(f"topk is {config['topk']}, but there are only {whole.item_num - 1} items.")
    return Loaders(*data_preparation(config, whole))


def build_model(config: Any, train: Any) -> Any:
    check_memory(config, train)
    init_seed(config["seed"], config["reproducibility"])
    return config.model_class(config, train).to(config["device"])


def build_trainer(config: Any, train: Any) -> Any:
    """Ours, unless the model needs a special one of RecBole's."""
    model, stock = build_model(config, train), get_trainer(config["MODEL_TYPE"], config["model"])
    if isinstance(model, PaneModel) or stock in (Trainer, TraditionalTrainer):
        return PaneTrainer(config, model)
    if config["refit"] or Shard.current().count > 1:
        raise PaneError(
            f"{config['model']} has a trainer of its own, which cannot refit or share work."
        )
    return stock(config, model)
