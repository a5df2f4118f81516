"""Hands RecBole's `Config` the steps that our commands' config takes."""

from functools import wraps
from typing import Any

from recbole_pane.plugin.registration import register_own_model


def _config_layers() -> Any:
    """Imported on first use, since it imports RecBole's config, which is being patched."""
    from recbole_pane.training import config_layers

    return config_layers


def patch_config(module: Any) -> None:
    from recbole_pane.settings.shipped import read_config_files

    config = module.Config
    replacements = {
        "compatibility_settings": lambda _: _config_layers().restore_numpy_aliases(),
        "_convert_config_dict": lambda _, given: _config_layers().parse_values(given),
        "_load_config_files": lambda _, paths: read_config_files(paths),
        "_init_device": lambda self: _config_layers().choose_config_device(self),
    }
    _replace(config, replacements)


def add_our_defaults(module: Any) -> None:
    """Our defaults and checks, for our models, for those built on them, and given `signed`."""
    config = module.Config
    stock_get_model = config._get_model_and_dataset

    def get_model_and_dataset(self: Any, model: Any, dataset: Any) -> Any:
        from recbole_pane.models.registry import model_class

        named = self.external_config_dict.get("model") if model is None else model
        if isinstance(named, str) and "." in named:
            model = model_class(named)
        return stock_get_model(self, model, dataset)

    def load_defaults(self: Any, *_: object) -> None:
        register_own_model(self.model_class)
        _config_layers().load_defaults(self, is_command=False)

    replacements = {
        "_get_model_and_dataset": get_model_and_dataset,
        "_load_internal_config_dict": load_defaults,
        "_set_default_parameters": lambda self: _config_layers().derive_settings(
            self, is_command=False
        ),
    }
    _replace(config, replacements)


def _replace(config: type, replacements: dict[str, Any]) -> None:
    # `wraps` leaves the stock method where `inspect.unwrap` finds it.
    for name, replacement in replacements.items():
        setattr(config, name, wraps(getattr(config, name))(replacement))
