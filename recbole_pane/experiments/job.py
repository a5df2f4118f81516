"""One model's settings with its data already split: what a sweep or a comparison hands out."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from recbole.config import Config
from recbole.data.dataset import Dataset
from recbole.trainer import Trainer
from recbole.utils.argument_list import dataset_arguments

from recbole_pane.experiments.job_settings import JobSettings
from recbole_pane.models.registry import Model
from recbole_pane.settings.config import ConfigFiles, file_settings
from recbole_pane.settings.schema import Settings
from recbole_pane.training.config import build_config, usable_settings
from recbole_pane.training.session import Loaders, build_trainer, load_dataset, make_loaders, split

# Settings that decide the rows, the candidates or the metrics, and so must not vary.
PROTOCOL_SETTINGS = {
    *dataset_arguments,
    *("signed", "like_threshold", "dislike_threshold", "seen_rating", "mask_valid", "refit"),
    *("test_threshold", "split_seed", "folds", "fold", "eval_args", "repeatable"),
    *("metrics", "topk", "valid_metric", "data_path", "dataset", "seed", "model"),
}


class Controls(Settings):
    """What a comparison can do to any model, to show what PANE-GNN itself adds."""

    all_ratings: bool = False  # it trains on every rating as a like
    bias_filter: bool = False  # it ranks by our rule, with dislikes predicted from biases

    @property
    def in_force(self) -> dict[str, bool]:
        return {name: True for name, is_on in self if is_on}


@dataclass(frozen=True)
class Job:
    model: Model
    dataset: str
    shared: dict[str, Any]  # may also hold other models' settings
    settings: dict[str, Any]
    controls: Controls = field(default_factory=Controls)

    def with_settings(self, settings: Mapping[str, Any]) -> "Job":
        return replace(self, settings={**self.settings, **settings})

    def config(self) -> Config:
        quiet = {"log_tensorboard": False} if "log_tensorboard" in self.usable else {}
        shared = {name: value for name, value in self.shared.items() if name in self.usable}
        return build_config(self.model, self.dataset, None, shared | self.settings | quiet)

    @property
    def given(self) -> dict[str, Any]:
        """All that the user has set."""
        return self.shared | self.settings

    @cached_property
    def effective(self) -> JobSettings:
        """With every default in its place."""
        return JobSettings.read(self.config())

    @cached_property
    def usable(self) -> frozenset[str]:
        """The settings that would have an effect."""
        return usable_settings(self.model, self.given)

    def split(self) -> list[Dataset]:
        """The three parts, cut loose from the config, which names this machine's device."""
        parts = split(load_dataset(self.config()))
        for part in parts:
            part.config = None
        return parts

    def trainer(self, parts: list[Dataset]) -> tuple[Trainer, Loaders]:
        config = self.config()
        loaders = self._loaders(config, parts)
        return build_trainer(config, loaders.train.dataset), loaders

    def _loaders(self, config: Config, parts: list[Dataset]) -> Loaders:
        parts = [copy.copy(part) for part in parts]
        for part in parts:
            part.config = config
        if self.controls.all_ratings:
            parts[0] = parts[0].with_all_as_likes()
        return make_loaders(config, parts)


def new_job(
    model: Model, dataset: str, config_files: ConfigFiles, settings: Mapping[str, Any]
) -> Job:
    build_config(model, dataset, config_files, settings)
    return Job(model, dataset, file_settings(config_files), dict(settings))


def without_test(parts: list[Dataset]) -> list[Dataset]:
    """Train, valid, and valid again where RecBole expects the test part."""
    train, valid = map(copy.copy, parts[:2])
    for part in (train, valid):
        # A slice would carry the whole table, test rows included, when it is sent.
        table = part.inter_feat
        part.inter_feat = type(table)({name: table[name].clone() for name in table})
    return [train, valid, valid]
