"""RecBole's `Config`, as our commands build it and our files record it."""

import json
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import recbole
from recbole.config import Config
from recbole.utils import get_model

from recbole_pane.errors import PaneError, suggestion
from recbole_pane.files import PathLike
from recbole_pane.model_names import ACCELERATED_MODELS, NEW_MODELS, our_model
from recbole_pane.settings.shipped import read_config_files

ConfigFiles = Sequence[PathLike] | PathLike | None

# What RecBole works out anew from the other settings, and from the machine.
_DERIVED = {
    *("MODEL_TYPE", "MODEL_INPUT_TYPE", "eval_type", "device", "single_spec", "local_rank"),
    *("valid_neg_sample_args", "test_neg_sample_args", "tuned_settings"),
    *("dataset_save_path", "dataloaders_save_path"),
}


class QuietConfig(Config):
    """A config that leaves `sys.argv` to the program that owns it."""

    def _load_cmd_line(self) -> dict[str, Any]:
        return {}


class CommandConfig(QuietConfig):
    """Puts every general recommender under our protocol, and refuses unknown settings."""

    is_our_command = True


def model_class(name: str) -> Any:
    if name in NEW_MODELS + ACCELERATED_MODELS:
        return our_model(name)
    # RecBole's look-up would import every kind of model before it gave up.
    package = Path(recbole.__file__).parent
    has_module = any(path.stem == name.lower() for path in package.glob("model/*/*.py"))
    try:
        if has_module or f"recbole.model.general_recommender.{name.lower()}" in sys.modules:
            return get_model(name)
    except ImportError as error:
        raise PaneError(f"{name} needs a further package: {error}.") from None
    except (AttributeError, ValueError):
        pass
    stock = (path.stem for path in package.glob("properties/model/*.yaml"))
    raise PaneError(f"There is no model {name!r}.{suggestion(name, [*NEW_MODELS, *stock])}")


def file_list(config_files: ConfigFiles) -> list[str]:
    paths = config_files if isinstance(config_files, list | tuple) else [config_files]
    return [str(path) for path in paths if path is not None]


def file_settings(config_files: ConfigFiles) -> dict[str, Any]:
    return read_config_files(file_list(config_files))


def build_config(
    model: str, dataset: str, config_files: ConfigFiles, settings: Mapping[str, Any]
) -> Config:
    try:
        return CommandConfig(model_class(model), dataset, file_list(config_files), dict(settings))
    except PaneError:
        raise
    except (ValueError, NotImplementedError, RuntimeError, TypeError) as error:
        raise PaneError(f"RecBole refuses the settings: {error}") from error


def plain_settings(config: Config) -> dict[str, Any]:
    """The effective settings as plain data, from which `config_from` builds the config again."""
    settings = {k: v for k, v in config.final_config_dict.items() if k not in _DERIVED}
    settings["data_path"] = str(Path(settings["data_path"]).absolute().parent)
    if settings["train_neg_sample_args"]["distribution"] == "none":
        settings["train_neg_sample_args"] = None
    return json.loads(json.dumps(settings, default=str))


def portable_settings(recorded: Mapping[str, Any]) -> dict[str, Any]:
    """What `plain_settings` recorded, less the choice of GPU, which belongs to that machine."""
    settings = {name: value for name, value in recorded.items() if name != "gpu_id"}
    if hasattr(model := model_class(settings["model"]), "settings_class"):
        # A config file may have brought along settings of other models.
        known = setting_names(model.__name__)
        return {name: value for name, value in settings.items() if name in known}
    return settings


@cache
def setting_names(model: str) -> frozenset[str]:
    defaults = build_config(model, "any", None, {"use_gpu": False}).final_config_dict
    return frozenset([*defaults, "encoding"])


def config_from(recorded: Mapping[str, Any]) -> Config:
    if "signed" not in recorded:
        return QuietConfig(config_dict={k: v for k, v in recorded.items() if k != "gpu_id"})
    return build_config(recorded["model"], recorded["dataset"], None, portable_settings(recorded))
