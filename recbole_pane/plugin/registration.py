"""Tells RecBole's look-ups about our models, data set, loaders and trainer."""

import sys
from collections.abc import Callable, Container
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from logging import getLogger
from types import ModuleType
from typing import Any

from recbole_pane.models.registry import (
    NEW_MODELS,
    Model,
    is_shipped,
    our_model,
    stock_models,
    stock_trainer,
)

# By its trainer's name, each model that RecBole lacks: our name for it, or a user's class.
_TRAINED: dict[str, Model] = {f"{name}Trainer": name for name in NEW_MODELS}


def _answer_lazily(module: ModuleType, names: Container[str], load: Callable[[str], Any]) -> None:
    def look_up(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return load(name)

    vars(module)["__getattr__"] = look_up


def _register(name: str, load: Callable[[str], Any]) -> None:
    spec = ModuleSpec(f"recbole.model.general_recommender.{name.lower()}", None)
    sys.modules[spec.name] = module_from_spec(spec)
    _answer_lazily(sys.modules[spec.name], {name}, load)


def register_models() -> None:
    for name in NEW_MODELS:
        _register(name, our_model)


def register_own_model(model: type) -> None:
    """RecBole's functions find a config's model and trainer again by name."""
    name = model.__name__
    is_taken = name.lower() in (*stock_models(), *map(str.lower, NEW_MODELS))
    if not (is_shipped(model) or is_taken):
        _register(name, lambda _: model)
        _TRAINED[f"{name}Trainer"] = model


def register_trainers(package: ModuleType) -> None:
    def trainer(name: str) -> type:
        from recbole_pane.models.hooks import Hooks
        from recbole_pane.training.trainer import PaneTrainer

        model: Any = _TRAINED[name]
        if isinstance(model, str) or issubclass(model, Hooks):
            return PaneTrainer
        return stock_trainer(model)

    _answer_lazily(package, _TRAINED, trainer)


def adapt_stock_trainers(module: Any) -> None:
    """RecBole's own trainer evaluates under our protocol, where the config has it."""
    stock_init = module.Trainer.__init__

    def init(self: Any, config: Any, *args: Any, **kwargs: Any) -> None:
        stock_init(self, config, *args, **kwargs)
        if _follows_protocol(config):
            from recbole_pane.evaluation.evaluator import adapt_stock_trainer

            adapt_stock_trainer(self)

    module.Trainer.__init__ = init


def register_dataset(module: Any) -> None:
    """RecBole picks a data set by model name, but the protocol is a matter of the config."""

    def new(cls: Any, config: Any = None, *_: Any, **__: Any) -> Any:
        if cls is module.Dataset and config is not None and _follows_protocol(config):
            from recbole_pane.protocol.rating_files import RatingFiles

            cls = RatingFiles
        return object.__new__(cls)

    module.Dataset.__new__ = staticmethod(new)


def register_loaders(module: Any) -> None:
    from recbole.utils import EvaluatorType

    stock_samplers = module.create_samplers
    stock_loader = module.get_dataloader

    def create_samplers(config: Any, dataset: Any, parts: list[Any]) -> Any:
        if _follows_protocol(config):
            return None, None, None
        if config["eval_type"] == EvaluatorType.RANKING:
            getLogger(__name__).info(
                "Protocol: RecBole's stock one. Every held-out rating is a hit, so its figures "
                "cannot be compared with those of the signed protocol (signed=True)."
            )
        return stock_samplers(config, dataset, parts)

    def get_dataloader(config: Any, phase: str) -> Any:
        from recbole.config import Config

        from recbole_pane.training.config_layers import as_parent

        if not _follows_protocol(config):
            return stock_loader(as_parent(config) if isinstance(config, Config) else config, phase)
        from recbole_pane.training.loaders import evaluation_loader, training_loader

        make = training_loader if phase == "train" else evaluation_loader
        return lambda config, part, *_, **__: make(config, part)

    for owner in (module, sys.modules["recbole.data"]):
        if "get_dataloader" in vars(owner):
            vars(owner).update(create_samplers=create_samplers, get_dataloader=get_dataloader)


def _follows_protocol(config: Any) -> bool:
    from recbole_pane.settings.schema import ProtocolSettings

    return ProtocolSettings.in_force(config) is not None
