"""Config files, and a config as plain data."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recbole_pane.errors import PaneError
from recbole_pane.output.files import PathLike
from recbole_pane.settings.defaults import ROOT
from recbole_pane.settings.parsing import read_settings

if TYPE_CHECKING:
    from recbole.config import Config

ConfigFiles = Sequence[PathLike] | PathLike | None

# What RecBole works out anew from the other settings, and from the machine.
_DERIVED = {
    *("MODEL_TYPE", "MODEL_INPUT_TYPE", "eval_type", "device", "single_spec", "local_rank"),
    *("valid_neg_sample_args", "test_neg_sample_args", "tuned_settings", "fit_defaults"),
    *("dataset_save_path", "dataloaders_save_path"),
}


def file_list(config_files: ConfigFiles) -> list[str]:
    paths = config_files if isinstance(config_files, list | tuple) else [config_files]
    if not all(isinstance(path, str | os.PathLike | None) for path in paths):
        raise PaneError(f"config_files is {config_files!r:.100}, but must be a path or a list.")
    return [str(path) for path in paths if path is not None]


def file_settings(config_files: ConfigFiles) -> dict[str, Any]:
    """Each is a user's own or, failing that, a shipped one, as dataset_configs/ml-1m.yaml."""
    settings: dict[str, Any] = {}
    for name in file_list(config_files):
        is_shipped = not Path(name).exists() and (ROOT / name).is_file()
        settings |= read_settings(ROOT / name if is_shipped else name)
    return settings


def merged_settings(config_dict: object, keywords: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(config_dict, Mapping | None):
        raise PaneError(f"config_dict is {config_dict!r:.100}, but must be a dict of settings.")
    return {**(config_dict or {}), **keywords}


def plain_settings(config: "Config") -> dict[str, Any]:
    """The effective settings as plain data, from which the config can be built again."""
    settings = {k: v for k, v in config.final_config_dict.items() if k not in _DERIVED}
    settings["data_path"] = str(Path(settings["data_path"]).absolute().parent)
    if settings["train_neg_sample_args"]["distribution"] == "none":
        settings["train_neg_sample_args"] = None
    return json.loads(json.dumps(settings, default=str))
