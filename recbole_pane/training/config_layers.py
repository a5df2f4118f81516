"""The steps of RecBole's `Config` that we take differently.

Our commands' config calls them directly, and the plug-in hands them to RecBole's own.
"""

import copy
import inspect
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.evaluator.register import metrics_dict
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import ModelType

from recbole_pane.errors import PaneError
from recbole_pane.evaluation.recbole_metrics import register_metrics
from recbole_pane.models.hooks import Hooks
from recbole_pane.models.registry import (
    NEW_MODELS,
    declared_defaults,
    shipped_parent,
)
from recbole_pane.settings.checks import check_effect, check_metrics, check_names
from recbole_pane.settings.defaults import (
    SIGNED_METRICS,
    dataset_defaults,
    model_defaults,
    tuned_defaults,
    usual_k,
    with_signed_metrics,
)
from recbole_pane.settings.parsing import parse_value
from recbole_pane.settings.traits import ModelTraits
from recbole_pane.system.machine import choose_device, supported_gpus
from recbole_pane.training.accepted_settings import idle_settings, known_settings


def restore_numpy_aliases() -> None:
    """RecBole's code uses these; its own list also reads names that NumPy 2 removed."""
    vars(np).update(int=np.int_, float=np.float64, complex=np.complex128)
    vars(np).update(object=np.object_, str=np.str_, unicode=np.str_)


def parse_values(given: dict[str, Any]) -> dict[str, Any]:
    return {name: _parsed(str(name), value) for name, value in given.items()}


def _parsed(name: str, value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if not isinstance(value, str):
        return value
    is_name = name == "dataset" or name.endswith(("_path", "_dir", "_FIELD", "_num_interval"))
    return value if is_name and value not in ("None", "~") else parse_value(value)


def choose_config_device(config: Config) -> None:
    """RecBole ignores use_gpu, and overwrites the devices that a scheduler has assigned."""
    settings = config.final_config_dict
    if "local_rank" in settings:
        return inspect.unwrap(Config._init_device)(config)
    gpu_id = settings["gpu_id"]
    gpus = ",".join(map(str, gpu_id)) if isinstance(gpu_id, list) else str(gpu_id)
    device = torch.device("cpu")
    if settings["use_gpu"] and gpu_id not in (None, ""):
        is_named = "gpu_id" in config.external_config_dict and supported_gpus()
        device = choose_device(f"cuda:{gpus.split(',')[0]}" if is_named else None)
    if device.type == "cuda":
        device = torch.device("cuda", supported_gpus()[0]) if device.index is None else device
        torch.cuda.set_device(device)
    settings.update(gpu_id=gpus, single_spec=True, local_rank=0, device=device)


def load_defaults(config: Config, is_command: bool) -> None:
    """RecBole's defaults and, wherever our protocol is in force, ours over them."""
    model = config.model_class
    parent = shipped_parent(model)
    inspect.unwrap(Config._load_internal_config_dict)(config, parent, model, config.dataset)
    register_metrics()
    defaults = config.internal_config_dict
    given = config.external_config_dict
    if not _follows_protocol(config, is_command):
        # Its presence is what marks a config as one of our protocol.
        given.pop("signed", None)
        if is_command and model.type == ModelType.SEQUENTIAL:
            defaults |= _sequential_defaults(defaults | given)
        defaults |= declared_defaults(model)
        return
    declared = declared_defaults(model)
    defaults |= model_defaults(parent, given.get("recipe", declared.get("recipe")))
    defaults |= declared
    defaults |= dataset_defaults(config.dataset, given.get("data_path", defaults["data_path"]))
    defaults |= tuned_defaults(parent, defaults, given)


def _sequential_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """RecBole's own load no times, and ask for negatives that a softmax loss then refuses."""
    defaults: dict[str, Any] = {}
    columns = settings["load_col"]
    if columns == {"inter": ["user_id", "item_id"]}:
        fields = ("USER_ID_FIELD", "ITEM_ID_FIELD", "TIME_FIELD")
        defaults["load_col"] = {"inter": [settings[field] for field in fields]}
    if settings.get("loss_type") == "CE":
        defaults["train_neg_sample_args"] = None
    return defaults


def _follows_protocol(config: Config, is_command: bool) -> bool:
    """It holds for our models and those built on them, in our commands, and given `signed`."""
    model = config.model_class
    given = config.external_config_dict
    if shipped_parent(model) in NEW_MODELS or (issubclass(model, Hooks) and not is_command):
        return True
    eval_args = given.get("eval_args")
    is_labelled = isinstance(eval_args, dict) and "labeled" in str(eval_args.get("mode"))
    if issubclass(model, GeneralRecommender) and not is_labelled:
        return is_command or bool(given.get("signed")) or ModelTraits.of(model).sign_aware
    if given.get("signed"):
        raise PaneError("The signed protocol is for general recommenders that rank items.")
    return False


def derive_settings(config: Config, is_command: bool) -> None:
    """Check the settings, and work out those that follow from others."""
    stock_derive = inspect.unwrap(Config._set_default_parameters)
    follows_protocol = _follows_protocol(config, is_command)
    if not (follows_protocol or is_command):
        return stock_derive(config)
    settings = config.final_config_dict
    given = config.external_config_dict
    check_names(config.model, given, known_settings(config))
    check_effect(given, config.internal_config_dict, idle_settings(config, is_command))
    _complete_metrics(config)
    own_folder = Path(settings["data_path"], config.dataset)
    stock_derive(config)
    check_effect(given, settings, {"valid_metric_bigger": "here: it follows from valid_metric"})
    # RecBole sends the name ml-100k to its bundled copy, whatever data_path says.
    if own_folder.is_dir():
        settings["data_path"] = str(own_folder)
    # RecBole unpickles any cache that it finds. No file can lie below the null device.
    nowhere = str(Path(os.devnull, "no-cache"))
    settings.update(dataset_save_path=nowhere, dataloaders_save_path=nowhere)


def as_parent(config: Config) -> Config:
    """RecBole picks a data set and loaders by the model's name."""
    parent = shipped_parent(config.model_class)
    if parent in ("", config["model"]):
        return config
    renamed = copy.copy(config)
    renamed.final_config_dict = config.final_config_dict | {"model": parent}
    return renamed


def _complete_metrics(config: Config) -> None:
    settings = config.final_config_dict
    predicts_ratings = ModelTraits.of(config.model_class).predicts_ratings
    is_signed = settings.get("signed") and not predicts_ratings
    if is_signed:
        settings["metrics"] = with_signed_metrics(settings["metrics"])
    elif any(metric.lower() in str(settings["metrics"]).lower() for metric in SIGNED_METRICS):
        raise PaneError(f"The metrics {', '.join(SIGNED_METRICS)} need the signed protocol.")
    is_stock_choice = config.internal_config_dict["valid_metric"] == "MRR@10"
    if is_stock_choice and "valid_metric" not in config.external_config_dict:
        metric = "SignedNDCG" if is_signed else "MRR"
        settings["valid_metric"] = f"{metric}@{usual_k(settings['topk'])}"
    if predicts_ratings:
        settings["eval_args"] = {**settings["eval_args"], "mode": "labeled"}
    check_metrics(settings["metrics"], settings["topk"], settings["valid_metric"], metrics_dict)
