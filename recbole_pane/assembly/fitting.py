"""From a user's ratings to the contents of a model file that has trained on all of them."""

from collections.abc import Mapping
from logging import INFO, getLogger
from typing import Any

import torch
from recbole.config import Config

from recbole_pane.assembly.configuration import build_config
from recbole_pane.assembly.session import build_trainer, make_loaders
from recbole_pane.data.reading.ratings import Ratings
from recbole_pane.data.signs import Thresholds
from recbole_pane.data.splits import assign_for_fit
from recbole_pane.errors import PaneError
from recbole_pane.evaluation.evaluator import judge_ranker
from recbole_pane.models.base import ScoringModel
from recbole_pane.models.registry import Model, model_class
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.protocol.eval_loaders import RankingLoader
from recbole_pane.ranking import baselines
from recbole_pane.ranking.rule import Rule
from recbole_pane.settings.config import ConfigFiles
from recbole_pane.settings.needs import Needs
from recbole_pane.training import validation
from recbole_pane.training.checkpoint import describe_run
from recbole_pane.training.loaders import training_loader
from recbole_pane.training.progress import is_beyond_noise
from recbole_pane.training.trainer import PaneTrainer

logger = getLogger(__name__)

_EPOCHS_WITHOUT_VALIDATION = 100
_CLEAR_LEAD = 1.645  # standard errors
# These see to it that every row is trained on, whatever a shared config file says.
_FIXED = {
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
    config = _fit_config(ratings, given)
    whole = SignedDataset(config, ratings.frame)
    users = torch.tensor(whole.inter_feat[whole.uid_field].to_numpy())
    loaders = make_loaders(config, whole.parts(assign_for_fit(users, whole.times, config["seed"])))
    train = loaders.train.dataset
    if not loaders.valid and config["eval_step"]:
        logger.warning("There are too few ratings to validate on, so nothing is tuned.")
        config["eval_step"] = 0
        if "epochs" not in given.external_config_dict:
            config["epochs"] = min(config["epochs"], _EPOCHS_WITHOUT_VALIDATION)
    everything = train.with_valid(loaders.valid.dataset)
    trainer = build_trainer(config, train if config["eval_step"] else everything)
    trainer.show_progress = config["show_progress"]
    figures = None
    if config["eval_step"]:
        valid = trainer.validation_loader(loaders.train, loaders.valid)
        trainer.train(loaders.train, valid)
        figures = _validation_figures(trainer, trainer.settle(valid), valid)
        trainer.refit(everything)
    else:
        trainer.run_epochs(training_loader(config, everything), range(trainer.epochs))
    contents = describe_run(config, everything, None) | trainer.finish()
    contents |= {"id_types": ratings.id_types, "reading": ratings.memory, "validation": figures}
    _report(trainer, figures)
    return contents


def _fit_config(ratings: Ratings, given: Config) -> Config:
    n_items = len(ratings.frame["item_id"].cat.categories)
    settings = {"topk": [min(10, n_items)], "log_tensorboard": False, "refit": "warm"}
    settings |= given["fit_defaults"] or {}
    settings |= given.external_config_dict | _FIXED
    settings["refit"] = settings["refit"] or "warm"
    if not Needs.of(given.model_class).predicts_ratings:
        values = ratings.frame["rating"].to_numpy()
        thresholds = ratings.declared or Thresholds.settle(values, None, None)
        settings["like_threshold"] = thresholds.like
        settings["dislike_threshold"] = thresholds.dislike
        settings["seen_rating"] = thresholds.seen
    return build_config(given.model_class, "ratings", None, settings)


def _validation_figures(
    trainer: PaneTrainer, result: dict[str, float] | None, valid: Any
) -> dict[str, Any]:
    figures: dict[str, Any] = {"metric": trainer.valid_metric, "model": result}
    ranker = trainer.hooks.ranker()
    if ranker is None or not isinstance(valid, RankingLoader):
        return figures
    yardstick = validation.yardstick(trainer.evaluation)
    rankers = {"model": ranker, "popularity": baselines.popularity(ranker.scorer.known)}
    values = {
        name: yardstick.of(judge_ranker(each, valid.held_out, yardstick.k))
        for name, each in rankers.items()
    }
    name = f"{yardstick.metric}@{yardstick.k}"
    return figures | {
        "metric": name,
        "popularity": {name: round(yardstick.sign * float(values["popularity"].nanmean()), 4)},
        "users": len(valid.held_out.users),
        "beats_popularity": is_beyond_noise(values["model"] - values["popularity"], _CLEAR_LEAD),
    }


def _report(trainer: PaneTrainer, figures: dict[str, Any] | None) -> None:
    ranker = trainer.hooks.ranker()
    if ranker is not None and ranker.rule != Rule() and logger.isEnabledFor(INFO):
        logger.info(validation.describe_rule(ranker))
    if figures is None:
        return
    metric = figures["metric"]
    line = f"Validation {metric}: {figures['model'][metric]:.4f}"
    if "popularity" not in figures:
        logger.info("%s.", line)
        return
    popular = figures["popularity"][metric]
    logger.info(
        "%s, against %.4f for popularity, over %s users.", line, popular, f"{figures['users']:,}"
    )
    if not figures["beats_popularity"]:
        logger.warning("On these rows, the model is no better than listing the most liked items.")
