"""RecBole's `Config`, as our commands build it."""

import copy
from collections.abc import Mapping
from typing import Any

from recbole.config import Config

from recbole_pane.errors import PaneError
from recbole_pane.models.registry import Model, is_shipped, model_class
from recbole_pane.settings.config import ConfigFiles, file_settings
from recbole_pane.training import config_layers
from recbole_pane.training.accepted_settings import idle_settings, known_settings

# By file. A comparison builds hundreds of configs, and parsing is nearly all that one costs.
_RECBOLES_DEFAULTS: dict[str, dict[str, Any]] = {}


class _QuietConfig(Config):
    """Evaluates nothing, and leaves `sys.argv` to the program that owns it."""

    compatibility_settings = staticmethod(config_layers.restore_numpy_aliases)
    _convert_config_dict = staticmethod(config_layers.parse_values)
    _load_config_files = staticmethod(file_settings)
    _init_device = config_layers.choose_config_device

    def _load_cmd_line(self) -> dict[str, Any]:
        return {}

    def _update_internal_config_dict(self, file: str) -> dict[str, Any]:
        if file not in _RECBOLES_DEFAULTS:
            _RECBOLES_DEFAULTS[file] = super()._update_internal_config_dict(file) or {}
        defaults = copy.deepcopy(_RECBOLES_DEFAULTS[file])
        self.internal_config_dict.update(defaults)
        return defaults


class _CommandConfig(_QuietConfig):
    """Puts every general recommender under our protocol, and refuses unknown settings."""

    def _load_internal_config_dict(self, *_: object) -> None:
        config_layers.load_defaults(self, is_command=True)

    def _set_default_parameters(self) -> None:
        config_layers.derive_settings(self, is_command=True)


class _LenientConfig(_CommandConfig):
    """Drops the settings that the model has no use for, which a record or a comparison holds."""

    def _set_default_parameters(self) -> None:
        self.usable = frozenset(known_settings(self) - idle_settings(self, is_command=True).keys())
        for name in self.external_config_dict.keys() - self.usable:
            del self.external_config_dict[name]
        self.final_config_dict = self._get_final_config_dict()
        super()._set_default_parameters()


def build_config(
    model: Model,
    dataset: str,
    config_files: ConfigFiles,
    settings: Mapping[str, Any],
    kind: type[Config] = _CommandConfig,
) -> Config:
    if not isinstance(dataset, str):
        raise PaneError(f"dataset is {dataset!r:.100}, but must be a data set's name.")
    chosen = model_class(model)
    try:
        return kind(chosen, dataset, config_files, copy.deepcopy(dict(settings)))
    except PaneError:
        raise
    except (ValueError, NotImplementedError, RuntimeError, TypeError) as error:
        raise PaneError(f"RecBole refuses the settings: {error!s:.500}") from error


def recorded_model(saved: Mapping[str, Any], model: Model | None) -> type:
    """The class of a model file. A file never names code to import, so the user names their own."""
    name = saved["config"]["model"]
    is_own = saved.get("is_own_model", False)
    if model is None and is_own:
        raise PaneError(f"The file holds your own model {name}. Name its class as --model.")
    chosen = model_class(name if model is None else model)
    if chosen.__name__ != name or (is_own and is_shipped(chosen)):
        raise PaneError(f"The file holds {'your own' if is_own else 'a'} {name}, not a {model}.")
    return chosen


def recorded_settings(recorded: Mapping[str, Any], model: type) -> dict[str, Any]:
    """The settings of a model file that its model uses, less the choice of that machine's GPU."""
    portable = {name: value for name, value in recorded.items() if name != "gpu_id"}
    config = build_config(model, recorded["dataset"], None, portable, _LenientConfig)
    return config.external_config_dict


def recorded_config(saved: Mapping[str, Any], model: Model | None = None) -> Config:
    recorded = saved["config"]
    if "signed" not in recorded and model is None:
        return _QuietConfig(config_dict={k: v for k, v in recorded.items() if k != "gpu_id"})
    chosen = recorded_model(saved, model)
    return build_config(chosen, recorded["dataset"], None, recorded_settings(recorded, chosen))


def usable_settings(model: Model, settings: Mapping[str, Any]) -> frozenset[str]:
    """The names of the settings that the model has, and that have an effect beside `settings`."""
    # RecBole refuses a sequential model's own defaults until it has no negatives.
    probe = {**settings, "use_gpu": False, "train_neg_sample_args": None}
    return build_config(model, "any", None, probe, _LenientConfig).usable
