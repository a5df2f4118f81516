"""Patches to RecBole's `Config`."""

import os
from pathlib import Path
from typing import Any

from recbole_pane.errors import PaneError
from recbole_pane.model_names import NEW_MODELS
from recbole_pane.plugin.registration import register_metrics


def patch_config(module: Any) -> None:
    import numpy as np
    import torch

    from recbole_pane.settings.parsing import parse_value
    from recbole_pane.settings.shipped import read_config_files

    config = module.Config
    stock_init_device = config._init_device

    def restore_numpy_aliases(_: Any) -> None:
        # RecBole's code uses these; its own list also reads names that NumPy 2 removed.
        vars(np).update(int=np.int_, float=np.float64, complex=np.complex128)
        vars(np).update(object=np.object_, str=np.str_, unicode=np.str_)

    def parse_values(_: Any, given: dict[str, Any]) -> dict[str, Any]:
        def parse(name: str, value: Any) -> Any:
            if isinstance(value, np.generic):
                value = value.item()
            if isinstance(value, tuple | os.PathLike):
                return list(value) if isinstance(value, tuple) else os.fspath(value)
            is_name = name == "dataset" or name.endswith(("_path", "_dir", "_FIELD"))
            keep = not isinstance(value, str) or (is_name and value not in ("None", "~"))
            return value if keep else parse_value(value)

        return {name: parse(name, value) for name, value in given.items()}

    def init_device(self: Any) -> None:
        # RecBole ignores use_gpu, and overwrites the devices that a scheduler has assigned.
        settings = self.final_config_dict
        if "local_rank" in settings:
            return stock_init_device(self)
        gpu_id = settings["gpu_id"]
        gpus = ",".join(map(str, gpu_id)) if isinstance(gpu_id, list) else str(gpu_id)
        device = torch.device("cpu")
        if settings["use_gpu"] and gpu_id not in (None, "") and torch.cuda.is_available():
            first = gpus.split(",")[0]
            if not first.isdigit() or int(first) >= torch.cuda.device_count():
                count = torch.cuda.device_count()
                raise PaneError(f"gpu_id is {gpu_id!r}, but {count} GPUs are visible.")
            device = torch.device("cuda", int(first))
            torch.cuda.set_device(device)
        settings.update(gpu_id=gpus, single_spec=True, local_rank=0, device=device)

    config.compatibility_settings = restore_numpy_aliases
    config._convert_config_dict = parse_values
    config._load_config_files = staticmethod(read_config_files)
    config._init_device = init_device


def add_our_defaults(module: Any) -> None:
    """Layer our defaults over RecBole's wherever our protocol is in force.

    That is for our models, in our commands, and where `signed` is given. The mark of it is
    that the config has the key `signed`.
    """
    config = module.Config
    stock_load, stock_derive = config._load_internal_config_dict, config._set_default_parameters

    def load_defaults(self: Any, model: str, model_class: Any, dataset: str) -> None:
        from recbole_pane.settings.layers import protocol_defaults

        stock_load(self, model, model_class, dataset)
        register_metrics()
        if _uses_protocol(self):
            defaults, given = self.internal_config_dict, self.external_config_dict
            defaults |= protocol_defaults(model, dataset, defaults, given)

    def derive(self: Any) -> None:
        settings = self.final_config_dict
        if not (_uses_protocol(self) or _is_our_command(self)):
            return stock_derive(self)
        if not _uses_protocol(self):
            settings.pop("signed", None)
        _complete_and_check(self)
        own_folder = Path(settings["data_path"], self.dataset)
        stock_derive(self)
        # RecBole sends the name ml-100k to its bundled copy, whatever data_path says.
        if own_folder.is_dir():
            settings["data_path"] = str(own_folder)
        # RecBole unpickles any cache that it finds. No file can lie below the null device.
        nowhere = str(Path(os.devnull, "no-cache"))
        settings.update(dataset_save_path=nowhere, dataloaders_save_path=nowhere)
        settings.update(save_dataset=False, save_dataloaders=False)

    config._load_internal_config_dict = load_defaults
    config._set_default_parameters = derive


def _is_our_command(config: Any) -> bool:
    return getattr(type(config), "is_our_command", False)


def _uses_protocol(config: Any) -> bool:
    from recbole.model.abstract_recommender import GeneralRecommender

    given = config.external_config_dict
    if config.model in NEW_MODELS:
        return True
    eval_args = given.get("eval_args")
    is_labelled = isinstance(eval_args, dict) and "labeled" in str(eval_args.get("mode"))
    if issubclass(config.model_class, GeneralRecommender) and not is_labelled:
        return _is_our_command(config) or bool(given.get("signed"))
    if given.get("signed"):
        raise PaneError("The signed protocol is for general recommenders that rank items.")
    return False


def _complete_and_check(config: Any) -> None:
    from recbole.evaluator.register import metrics_dict

    from recbole_pane.settings.checks import check_metrics, check_names
    from recbole_pane.settings.layers import SIGNED_METRICS, complete_metrics, usual_k
    from recbole_pane.settings.schema import ProtocolSettings, TrainingSettings

    settings, known = config.final_config_dict, {*config.internal_config_dict, "signed"}
    typed = getattr(config.model_class, "settings_class", None)
    check_names(config.model, config.file_config_dict, known, shared=True)
    check_names(config.model, config.variable_config_dict, known, shared=typed is None)
    TrainingSettings.read(settings)
    if typed:
        typed.read(settings)
    is_signed = "signed" in settings and ProtocolSettings.read(settings).signed
    if is_signed and not getattr(config.model_class, "predicts_ratings", False):
        complete_metrics(settings, "valid_metric" in config.external_config_dict)
    elif any(metric.lower() in str(settings["metrics"]).lower() for metric in SIGNED_METRICS):
        raise PaneError(f"The metrics {', '.join(SIGNED_METRICS)} need the signed protocol.")
    elif settings["valid_metric"] == "MRR@10" and "valid_metric" not in config.external_config_dict:
        settings["valid_metric"] = f"MRR@{usual_k(settings['topk'])}"
    if getattr(config.model_class, "predicts_ratings", False):
        settings["eval_args"] = {**settings["eval_args"], "mode": "labeled"}
    check_metrics(settings, metrics_dict)
