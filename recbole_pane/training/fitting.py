"""From a user's ratings to the contents of a model file that has trained on all of them."""

from collections.abc import Mapping
from dataclasses import replace
from logging import getLogger
from typing import Any

import torch
from recbole.config import Config

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.reading.ratings import Ratings
from recbole_pane.data.signs import LIKE, Thresholds, check_has_likes
from recbole_pane.data.splits import TRAIN, assign_for_fit
from recbole_pane.errors import PaneError
from recbole_pane.models.base import ScoringModel
from recbole_pane.models.registry import Model, model_class
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.settings.config import ConfigFiles
from recbole_pane.settings.needs import Needs
from recbole_pane.training.checkpoint import describe_run
from recbole_pane.training.config import build_config
from recbole_pane.training.loaders import training_loader
from recbole_pane.training.session import build_trainer, make_loaders
from recbole_pane.training.validation_report import log_verdict, validation_figures

logger = getLogger(__name__)

_EPOCHS_WITHOUT_VALIDATION = 100
# These see to it that every row is trained on, whatever a shared config file says.
ON_ALL_ROWS = {
    "USER_ID_FIELD": "user_id",
    "ITEM_ID_FIELD": "item_id",
    "RATING_FIELD": "rating",
    "TIME_FIELD": "timestamp",
    "benchmark_filename": None,
    "folds": None,
    "fold": 1,
}


def checked_config(model: Model, config_files: ConfigFiles, settings: Mapping[str, Any]) -> Config:
    """Refuses a model that could not serve, or bad settings, before a large file is read."""
    chosen = model_class(model)
    is_ranker = issubclass(chosen, ScoringModel) and chosen.ranks_by_scorer()
    if not (is_ranker or Needs.of(chosen).predicts_ratings):
        raise PaneError(
            f"{chosen.__name__} exports no scorer, so its file could not serve. fit takes the "
            "models of this package, and your own that keep their full_sort_predict."
        )
    config = build_config(chosen, "ratings", config_files, settings)
    if is_ranker and not (config["signed"] or Needs.of(chosen).sign_aware):
        raise PaneError(f"With --signed=false, {chosen.__name__} would store dislikes as likes.")
    return config


def fit_ratings(ratings: Ratings, given: Config) -> dict[str, Any]:
    """Validate on some of the rows, and finish on all of them."""
    data = _data_to_fit(ratings, Needs.of(given.model_class))
    config = _fit_config(data, given)
    whole = SignedDataset(config, data)
    parts = whole.parts(_assigned(whole.data, config))
    loaders = make_loaders(config, parts)
    train = loaders.train.dataset
    if not loaders.valid and config["eval_step"]:
        logger.warning("There are too few ratings to validate on, so nothing is tuned.")
        config["eval_step"] = 0
        if "epochs" not in given.external_config_dict:
            config["epochs"] = min(config["epochs"], _EPOCHS_WITHOUT_VALIDATION)
    everything = train.with_valid(loaders.valid.dataset)
    trainer = build_trainer(config, train if config["eval_step"] else everything)
    trainer.show_progress = config["show_progress"]
    figures = []
    if config["eval_step"]:
        valid = trainer.validation_loader(loaders.train, loaders.valid)
        trainer.train(loaders.train, valid)
        trainer.settle(valid)
        figures = validation_figures(trainer, valid)
        trainer.refit(everything)
    else:
        trainer.run_epochs(training_loader(config, everything), range(trainer.epochs))
    contents = describe_run(config, everything, None) | trainer.finish()
    contents |= {"reading": ratings.memory, "validation": figures}
    log_verdict(trainer, figures)
    return contents


def _data_to_fit(ratings: Ratings, needs: Needs) -> Dataset:
    data = ratings.data
    if needs.predicts_ratings:
        events = data.with_rows(torch.ones(len(data.rows), dtype=torch.bool)).events
        unsigned = replace(events, signs=torch.full_like(events.signs, LIKE))
        return replace(data, events=unsigned, thresholds=None)
    values = data.rows.ratings.numpy()
    check_has_likes(data.thresholds or Thresholds.settle(values, None, None), values)
    return data


def _assigned(data: Dataset, config: Config) -> torch.Tensor:
    if not config["eval_step"]:
        return torch.full((len(data.events),), TRAIN)
    return assign_for_fit(data.events, config["seed"])


def _fit_config(data: Dataset, given: Config) -> Config:
    n_items = data.n_items - 1
    settings = {"topk": [min(10, n_items)], "log_tensorboard": False, "refit": "warm"}
    settings |= given["fit_defaults"] or {}
    settings |= given.external_config_dict | ON_ALL_ROWS
    settings["refit"] = settings["refit"] or "warm"
    if data.thresholds:
        settings |= threshold_settings(data.thresholds)
    return build_config(given.model_class, "ratings", None, settings)


def threshold_settings(thresholds: Thresholds) -> dict[str, float | None]:
    return {
        "like_threshold": thresholds.like,
        "dislike_threshold": thresholds.dislike,
        "seen_rating": thresholds.seen,
    }
