"""One model's settings with its data already split: what a sweep or a comparison hands out."""

import copy
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from recbole.utils.argument_list import dataset_arguments

from recbole_pane.experiments.session import Loaders, build_trainer, load_dataset, make_loaders
from recbole_pane.settings.config import (
    ConfigFiles,
    build_config,
    file_settings,
    plain_settings,
    setting_names,
)

# Settings that decide the rows, the candidates or the yardstick, and so must not vary.
PROTOCOL_SETTINGS = {
    *dataset_arguments,
    *("signed", "like_threshold", "dislike_threshold", "mask_valid", "split_seed", "folds", "fold"),
    *(
        "eval_args",
        "metrics",
        "topk",
        "valid_metric",
        "refit",
        "repeatable",
        "data_path",
        "dataset",
    ),
    *("seed", "model"),
}
_WITHOUT_EFFECT = {"data_path", "checkpoint_dir", "show_progress", "state", "gpu_id", "use_gpu"}


@dataclass(frozen=True)
class Job:
    model: str
    dataset: str
    shared: dict[str, Any]  # from config files
    settings: dict[str, Any]

    def with_settings(self, settings: Mapping[str, Any]) -> "Job":
        return replace(self, settings={**self.settings, **settings})

    def config(self) -> Any:
        quiet = {"log_tensorboard": False} if "log_tensorboard" in self.known else {}
        shared = {name: value for name, value in self.shared.items() if name in self.known}
        return build_config(self.model, self.dataset, None, shared | self.settings | quiet)

    @property
    def known(self) -> frozenset[str]:
        return setting_names(self.model)

    def split(self) -> list[Any]:
        """The three parts, cut loose from the config, which names this machine's device."""
        parts = load_dataset(self.config()).build()
        for part in parts:
            part.config = None
        return parts

    def trainer(self, parts: list[Any]) -> tuple[Any, Loaders]:
        config, parts = self.config(), [copy.copy(part) for part in parts]
        for part in parts:
            part.config = config
        loaders = make_loaders(config, parts)
        return build_trainer(config, loaders.train.dataset), loaders

    def identity(self, parts: list[Any], *more: Any) -> str:
        """Changes with any setting that can change a result, and with the parts' rows."""
        settings = {
            k: v for k, v in plain_settings(self.config()).items() if k not in _WITHOUT_EFFECT
        }
        rows = [part.rows.fingerprint() if hasattr(part, "rows") else len(part) for part in parts]
        text = json.dumps([settings, rows, more], sort_keys=True, default=repr)
        return hashlib.sha256(text.encode()).hexdigest()[:16]


def new_job(
    model: str, dataset: str, config_files: ConfigFiles, settings: Mapping[str, Any]
) -> Job:
    build_config(model, dataset, config_files, settings)
    return Job(model, dataset, file_settings(config_files), dict(settings))


def without_test(parts: list[Any]) -> list[Any]:
    """Train, valid, and valid again where RecBole expects the test part."""
    train, valid = copy.copy(parts[0]), copy.copy(parts[1])
    for part in (train, valid):
        # A slice would carry the whole table, test rows included, when it is sent.
        table = part.inter_feat
        part.inter_feat = type(table)({name: table[name].clone() for name in table})
    return [train, valid, valid]
