"""A job for a sequential, context or knowledge model that is compared with another kind."""

from functools import cached_property

from recbole.config import Config
from recbole.data.dataset import Dataset
from recbole.trainer import Trainer
from recbole.utils import ModelType, init_seed

from recbole_pane.errors import PaneError
from recbole_pane.experiments.adapter.dataset import SideData
from recbole_pane.experiments.adapter.model import AdaptedModel, AdaptedTrainer
from recbole_pane.experiments.job import Job
from recbole_pane.models.registry import model_class, stock_trainer
from recbole_pane.settings.checks import check_names
from recbole_pane.training.session import Loaders

# The protocol has filtered and split the rows already, so RecBole is to train on all it gets.
_ON_ALL_ROWS = {
    **dict.fromkeys(("benchmark_filename", "threshold", "rm_dup_inter", "val_interval")),
    **dict.fromkeys(("user_inter_num_interval", "item_inter_num_interval")),
    "filter_inter_by_user_or_item": False,
    "signed": False,
    "metrics": ["Recall"],
    "topk": [1],
    "valid_metric": "Recall@1",
    "valid_metric_bigger": True,
}
_FIELDS = ("USER_ID_FIELD", "ITEM_ID_FIELD", "TIME_FIELD")


class AdaptedJob(Job):
    """Its split, candidates, metrics and stopping are those that a general recommender gets."""

    @cached_property
    def _protocol(self) -> Job:
        # Pop has no settings of its own, so its config is the protocol's alone.
        return Job("Pop", self.dataset, self.given, {}, self.controls)

    @cached_property
    def _own(self) -> Job:
        model = model_class(self.model)
        if stock_trainer(model).fit is not Trainer.fit:
            raise PaneError(
                f"{model.__name__} is not trained in plain epochs, so it can be compared only with "
                "models of its own kind."
            )
        protocol = self._protocol.config()
        fixed = _ON_ALL_ROWS | {name: protocol[name] for name in _FIELDS}
        order = "RO"
        if model.type == ModelType.SEQUENTIAL:
            order = "TO"
            fixed["repeatable"] = True
        fixed["eval_args"] = {"split": {"RS": [1, 0, 0]}, "group_by": None, "order": order}
        # A context model learns from labels, and here those are likes against drawn items.
        negatives = {"train_neg_sample_args": {"distribution": "uniform"}}
        defaults = negatives if model.type == ModelType.CONTEXT else {}
        return Job(model, self.dataset, defaults | self.given | fixed, {})

    @cached_property
    def usable(self) -> frozenset[str]:
        return self._protocol.usable | self._own.usable

    def config(self) -> Config:
        """The protocol's settings, with the model's own."""
        check_names(str(self.model), self.settings, self.usable)
        config = self._protocol.config()
        own = self._own.config()
        for name in ("model", *(self._own.usable - self._protocol.usable)):
            config[name] = own[name]
        config.model_class = own.model_class
        return config

    def split(self) -> list[Dataset]:
        parts = self._protocol.split()
        parts[0].side_data = SideData(self._own.config(), parts[0])
        return parts

    def trainer(self, parts: list[Dataset]) -> tuple[Trainer, Loaders]:
        config = self._protocol.config()
        config["adapted_config"] = self._own.config()
        loaders = self._loaders(config, parts)
        init_seed(config["seed"], config["reproducibility"])
        return AdaptedTrainer(config, AdaptedModel(config, loaders.train.dataset)), loaders
