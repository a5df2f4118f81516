"""Hands RecBole's `Config` the steps that our commands' config takes."""

from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any

from recbole_pane.models.registry import model_class
from recbole_pane.plugin.registration import register_own_model


def patch_config(module: ModuleType) -> None:
    """Our repairs; and our defaults and checks, for our models, their subclasses and `signed`."""
    from recbole_pane.settings.config import file_settings

    config = module.Config
    stock_get_model = config._get_model_and_dataset

    def ours() -> ModuleType:
        # Imported on first use, since it imports the module that is being patched.
        return import_module("recbole_pane.training.config_layers")

    def get_model_and_dataset(self: Any, model: object, dataset: object) -> object:
        named = self.external_config_dict.get("model") if model is None else model
        if isinstance(named, str) and "." in named:
            model = model_class(named)
        return stock_get_model(self, model, dataset)

    def load_defaults(self: Any, *_: object) -> None:
        register_own_model(self.model_class)
        ours().load_defaults(self, is_command=False)

    replacements: dict[str, Any] = {
        "compatibility_settings": lambda _: ours().restore_numpy_aliases(),
        "_convert_config_dict": lambda _, given: ours().parse_values(given),
        "_load_config_files": lambda _, paths: file_settings(paths),
        "_init_device": lambda self: ours().choose_config_device(self),
        "_get_model_and_dataset": get_model_and_dataset,
        "_load_internal_config_dict": load_defaults,
        "_set_default_parameters": lambda self: ours().derive_settings(self, is_command=False),
    }
    # `wraps` leaves the stock method where `inspect.unwrap` finds it.
    for name, replacement in replacements.items():
        setattr(config, name, wraps(getattr(config, name))(replacement))
