"""The config of `fit` and `update`, which are handed their data and choose their own split."""

import os
from collections.abc import Mapping
from typing import Any

from recbole.config import Config

from recbole_pane.data.dataset import Dataset
from recbole_pane.errors import PaneError
from recbole_pane.models.base import ScoringModel
from recbole_pane.models.registry import Model, model_class
from recbole_pane.settings.checks import check_effect
from recbole_pane.settings.config import ConfigFiles, file_settings
from recbole_pane.settings.traits import ModelTraits
from recbole_pane.training.accepted_settings import check_own_settings
from recbole_pane.training.config import build_config, recorded_model, recorded_settings

_OF_ATOMIC_FILES = (
    *("field_separator", "seq_separator", "seq_len", "load_col", "unload_col", "unused_col"),
    *("USER_ID_FIELD", "ITEM_ID_FIELD", "RATING_FIELD", "TIME_FIELD", "LABEL_FIELD"),
    *("additional_feat_suffix", "numerical_features", "preload_weight", "discretization"),
    *("rm_dup_inter", "val_interval", "filter_inter_by_user_or_item", "threshold", "seen_rating"),
    *("alias_of_user_id", "alias_of_item_id", "normalize_field", "normalize_all"),
)
_OF_SPLITS = ("eval_args", "benchmark_filename", "folds", "fold", "mask_valid", "split_seed")
_OF_A_RUNS_FILES = ("checkpoint_dir", "log_tensorboard", "state", "loss_decimal_place")
_IDLE = (
    dict.fromkeys(_OF_ATOMIC_FILES, "in fit, whose reader has options of its own")
    | dict.fromkeys(_OF_SPLITS, "in fit, which chooses its own validation rows and has no test")
    | dict.fromkeys(_OF_A_RUNS_FILES, "in fit, which writes only --output")
)
# Refused before the config is built, which sets these itself.
_OF_A_RUN = dict.fromkeys(("dataset", "data_path"), "in fit, which is given its ratings") | {
    "model": "among the settings of fit: give it as --model"
}
_FILTERS = ("user_inter_num_interval", "item_inter_num_interval")


def fit_config(model: Model, config_files: ConfigFiles, settings: Mapping[str, Any]) -> Config:
    """Refuses a model that could not serve, or bad settings, before a large file is read."""
    check_effect({**file_settings(config_files), **settings}, {"model": model}, _OF_A_RUN)
    config = config_for(model, settings, config_files)
    check_own_settings(config, settings)
    return config


def config_for(
    model: Model, settings: Mapping[str, Any], config_files: ConfigFiles = None
) -> Config:
    """From settings that may be a record of an earlier config's."""
    chosen = model_class(model)
    is_ranker = issubclass(chosen, ScoringModel) and chosen.ranks_by_scorer()
    if not (is_ranker or ModelTraits.of(chosen).predicts_ratings):
        raise PaneError(
            f"{chosen.__name__} exports no scorer, so its file could not serve. fit takes the "
            "models of this package, and your own that keep their full_sort_predict."
        )
    # No folder can lie below the null device, so no data set's own settings are taken up.
    config = build_config(chosen, "ratings", config_files, {**settings, "data_path": os.devnull})
    given = config.external_config_dict
    check_effect(given, config.internal_config_dict | {"log_tensorboard": False}, _IDLE)
    if is_ranker and not (config["signed"] or ModelTraits.of(chosen).sign_aware):
        raise PaneError(f"With --signed=false, {chosen.__name__} would store dislikes as likes.")
    for name, value in (config["fit_defaults"] or {}).items():
        config[name] = given.get(name, value)
    config["refit"] = config["refit"] or "warm"
    return config


def update_config(
    contents: Mapping[str, Any], model: Model | None, settings: Mapping[str, Any]
) -> Config:
    """The model's own settings and then `settings`. Every new row is kept, whatever filtered it."""
    chosen = recorded_model(contents, model)
    recorded = recorded_settings(contents["config"], chosen)
    kept = {name: value for name, value in recorded.items() if name not in (*_IDLE, *_FILTERS)}
    return config_for(chosen, kept | dict(settings))


def suit_to_data(config: Config, data: Dataset) -> None:
    """Set what only the data can say."""
    if data.thresholds:
        config["like_threshold"] = data.thresholds.like
        config["dislike_threshold"] = data.thresholds.dislike
        config["seen_rating"] = data.thresholds.seen
    n_items = data.n_items - 1
    if "topk" not in config.external_config_dict and n_items < max(config["topk"]):
        metric, at, _ = config["valid_metric"].partition("@")
        config["topk"] = [n_items]
        config["valid_metric"] = f"{metric}@{n_items}" if at else metric
