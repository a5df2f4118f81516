"""Tells RecBole's look-ups about our models, data set, loaders, trainer and metrics."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any

from recbole_pane.model_names import NEW_MODELS, our_model


def _answer_lazily(module: Any, names: list[str], load: Callable[[str], Any]) -> None:
    def look_up(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return load(name)

    module.__getattr__ = look_up


def register_models() -> None:
    for name in NEW_MODELS:
        spec = ModuleSpec(f"recbole.model.general_recommender.{name.lower()}", None)
        sys.modules[spec.name] = module_from_spec(spec)
        _answer_lazily(sys.modules[spec.name], [name], our_model)


def register_trainers(package: Any) -> None:
    def our_trainer(_: str) -> Any:
        from recbole_pane.training.trainer import PaneTrainer

        return PaneTrainer

    _answer_lazily(package, [f"{name}Trainer" for name in NEW_MODELS], our_trainer)


def allow_automatic_batch_size(module: Any) -> None:
    """Our loaders size their own batches, but RecBole's trainer needs a number for pairs."""
    stock_init = module.Trainer.__init__

    def init(self: Any, *args: Any, **kwargs: Any) -> None:
        stock_init(self, *args, **kwargs)
        if self.test_batch_size is None:
            from recbole_pane.evaluation.held_out_scores import PAIRS_AT_ONCE

            self.test_batch_size = PAIRS_AT_ONCE

    module.Trainer.__init__ = init


def register_dataset(module: Any) -> None:
    """RecBole picks a data set by model name, but the protocol is a matter of the config."""

    def new(cls: Any, config: Any = None, *_: Any, **__: Any) -> Any:
        if cls is module.Dataset and config is not None and "signed" in config:
            from recbole_pane.data.dataset import SignedDataset

            cls = SignedDataset
        return object.__new__(cls)

    module.Dataset.__new__ = staticmethod(new)


def register_loaders(module: Any) -> None:
    stock_samplers, stock_loader = module.create_samplers, module.get_dataloader

    def create_samplers(config: Any, dataset: Any, parts: list[Any]) -> Any:
        if "signed" not in config:
            return stock_samplers(config, dataset, parts)
        from recbole_pane.data.loaders import training_sampler

        return training_sampler(config, parts[0]), None, None

    def get_dataloader(config: Any, phase: str) -> Any:
        if "signed" not in config:
            return stock_loader(config, phase)
        from recbole_pane.data.loaders import loader_class

        return loader_class(config, phase) or stock_loader(config, phase)

    module.create_samplers, module.get_dataloader = create_samplers, get_dataloader
    if hasattr(package := sys.modules["recbole.data"], "get_dataloader"):
        vars(package).update(create_samplers=create_samplers, get_dataloader=get_dataloader)


def register_metrics() -> None:
    from recbole.evaluator import register

    from recbole_pane.evaluation.recbole_metrics import Dislike, DislikeAUC, SignedNDCG

    for metric in (Dislike, SignedNDCG, DislikeAUC):
        name = metric.__name__.lower()
        register.metrics_dict[name] = metric
        register.metric_information[name] = metric.metric_need
        register.metric_types[name] = metric.metric_type
        if metric.smaller and name not in register.smaller_metrics:
            register.smaller_metrics.append(name)


def register_collector(module: Any) -> None:
    """Lets RecBole's own evaluation loop gather what the signed metrics need."""
    collector = module.Collector
    stock_batch, stock_model = collector.eval_batch_collect, collector.model_collect

    def eval_batch_collect(self: Any, scores: Any, batch: Any, *likes: Any, **named: Any) -> None:
        stock_batch(self, scores, batch, *likes, **named)
        if hasattr(batch, "held_out"):
            from recbole_pane.evaluation.recbole_metrics import collect_batch

            collect_batch(self, scores, batch)

    def model_collect(self: Any, model: Any) -> None:
        stock_model(self, model)
        if hasattr(self, "held_out"):
            from recbole_pane.evaluation.recbole_metrics import collect_model

            collect_model(self, model)

    collector.eval_batch_collect, collector.model_collect = eval_batch_collect, model_collect
