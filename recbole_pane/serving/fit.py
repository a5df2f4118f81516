"""From a user's ratings to a model that can serve."""

from collections.abc import Mapping
from logging import getLogger
from typing import Any, Literal, overload

from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.ratings import read_ratings
from recbole_pane.models.registry import Model
from recbole_pane.output.files import PathLike, check_writable
from recbole_pane.output.text import for_terminal
from recbole_pane.serving.rating_predictor import RatingPredictor
from recbole_pane.serving.recommender import Recommender
from recbole_pane.settings.checks import check_path
from recbole_pane.settings.config import ConfigFiles, file_list, file_settings, merged_settings
from recbole_pane.settings.needs import Needs
from recbole_pane.storage.model_file import write_model_file
from recbole_pane.system.host import host_preserved


@overload
def fit(  # type: ignore[overload-overlap]
    ratings: Table,
    output: PathLike | None = None,
    config_files: ConfigFiles = None,
    config_dict: Mapping[str, Any] | None = None,
    *,
    model: Literal["IGMC"],
    **settings: Any,
) -> RatingPredictor: ...


@overload
def fit(
    ratings: Table,
    output: PathLike | None = None,
    config_files: ConfigFiles = None,
    config_dict: Mapping[str, Any] | None = None,
    *,
    model: Model = "PANEGNN",
    **settings: Any,
) -> Recommender: ...


@host_preserved()
def fit(
    ratings: Table,
    output: PathLike | None = None,
    config_files: ConfigFiles = None,
    config_dict: Mapping[str, Any] | None = None,
    *,
    model: Model = "PANEGNN",
    **settings: Any,
) -> Recommender | RatingPredictor:
    """Validate on some of the ratings, finish on all of them, and save the model.

    Args:
        ratings: A file, a folder of parts, a DataFrame or any other table that the reader takes.
        output: The model file to write, if any.
        config_files: YAML files of settings.
        config_dict: Settings, which override the files.
        model: A model's name, "my_module.MyModel", or a class.
        settings: The reader's options, and further settings of the model.

    Returns:
        A `Recommender` or, for IGMC, a `RatingPredictor`.
    """
    # Only training needs RecBole.
    from recbole_pane.training.fitting import checked_config, fit_ratings

    if output is not None:
        check_path("output", output)
        check_writable(output, ratings, file_list(config_files), kind="model")
    from_files = file_settings(config_files)
    thresholds = {k: v for k, v in from_files.items() if k.endswith("like_threshold")}
    given = thresholds | merged_settings(config_dict, settings)
    layout = Layout.take_from(given)
    config = checked_config(model, config_files, given)
    read = read_ratings(ratings, layout)
    getLogger(__name__).info("\n".join(map(for_terminal, read.account())))
    contents = fit_ratings(read, config)
    if output is not None:
        write_model_file(output, contents)
    served = RatingPredictor if Needs.of(config.model_class).predicts_ratings else Recommender
    return served(contents, config["device"])
