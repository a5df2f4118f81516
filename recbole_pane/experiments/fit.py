"""From a user's ratings to a model that has trained on all of them."""

import tempfile
from collections.abc import Mapping
from logging import getLogger
from pathlib import Path
from typing import Any

from recbole_pane.data.dataset import SignedDataset
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.ratings import Ratings, read_ratings
from recbole_pane.data.signs import Thresholds
from recbole_pane.errors import PaneError
from recbole_pane.experiments.session import build_trainer, make_loaders
from recbole_pane.files import PathLike, check_writable
from recbole_pane.serving.rating_predictor import RatingPredictor
from recbole_pane.serving.recommender import Recommender
from recbole_pane.settings.config import ConfigFiles, build_config, file_settings

logger = getLogger(__name__)
_SERVERS: dict[str, Any] = {"PANEGNN": Recommender, "IGMC": RatingPredictor}
_VALID_SHARE, _MOST_VALID_ROWS = 0.1, 1_000_000
_EPOCHS_WITHOUT_VALIDATION = 100


def fit(
    ratings: Table,
    output: PathLike | None = None,
    config_files: ConfigFiles = None,
    config_dict: Mapping[str, Any] | None = None,
    *,
    model: str = "PANEGNN",
    **options: Any,
) -> Any:
    """Validate on a slice of `ratings`, train again on all of them, and save to `output`.

    The keywords are the fields of `Layout`, and settings. Returns a `Recommender` or, for IGMC,
    a `RatingPredictor`.
    """
    if model not in _SERVERS:
        raise PaneError(f"fit makes a model that can serve, which is {' or '.join(_SERVERS)}.")
    if output is not None:
        check_writable(output, ratings)
    given = {**(config_dict or {}), **options}
    thresholds = {
        k: v for k, v in file_settings(config_files).items() if k.endswith("like_threshold")
    }
    given = thresholds | given
    layout = Layout.take_from(given)
    config = build_config(model, "ratings", config_files, given)
    read = read_ratings(ratings, layout)
    logger.info("\n".join(read.account()))
    defaults = {
        "topk": [min(10, len(read.frame["item_id"].cat.categories))],
        "log_tensorboard": False,
    }
    defaults = {k: v for k, v in defaults.items() if k not in config.external_config_dict}
    config = build_config(model, "ratings", config_files, defaults | given | _fixed(read, config))

    loaders = make_loaders(config, SignedDataset(config, read.frame).build())
    if not loaders.valid and config["eval_step"]:
        logger.warning("There are too few ratings to validate on, so nothing is tuned.")
        config["eval_step"] = 0
        if "epochs" not in config.external_config_dict:
            config["epochs"] = min(config["epochs"], _EPOCHS_WITHOUT_VALIDATION)
    trainer = build_trainer(config, loaders.train.dataset)
    with tempfile.TemporaryDirectory() as folder:
        trainer.saved_model_file = str(output or Path(folder, "model.npz"))
        trainer.keeps_training_state = False
        trainer.fit(loaders.train, loaders.valid, show_progress=config["show_progress"])
        return _SERVERS[model].load(trainer.saved_model_file, config["device"])


def _fixed(read: Ratings, config: Any) -> dict[str, Any]:
    """Settings that see to it that every row is trained on, whatever a shared config file says."""
    share = min(_VALID_SHARE, _MOST_VALID_ROWS / len(read.frame))
    fixed = {
        "USER_ID_FIELD": "user_id",
        "ITEM_ID_FIELD": "item_id",
        "RATING_FIELD": "rating",
        "eval_args": config["eval_args"] | {"split": {"RS": [1 - share, share, 0]}},
        "benchmark_filename": None,
        "folds": None,
        "refit": True,
    }
    if config.model_class.predicts_ratings:
        return fixed
    thresholds = read.declared or Thresholds.settle(read.frame["rating"].to_numpy(), None, None)
    return fixed | {"like_threshold": thresholds.like, "dislike_threshold": thresholds.dislike}
