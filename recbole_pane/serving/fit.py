"""From a user's ratings to a model that can serve."""

from collections.abc import Mapping
from dataclasses import replace
from logging import getLogger
from typing import Any, Literal, overload

import torch

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.ratings import read_ratings
from recbole_pane.data.signs import LIKE, Thresholds, check_has_likes
from recbole_pane.errors import PaneError
from recbole_pane.models.registry import Model
from recbole_pane.output.files import PathLike, check_writable
from recbole_pane.output.text import for_terminal
from recbole_pane.serving.contents import locked, write_contents
from recbole_pane.serving.new_items import Features, layout_of_items, with_items
from recbole_pane.serving.rating_predictor import RatingPredictor
from recbole_pane.serving.recommender import Recommender
from recbole_pane.settings.checks import check_path
from recbole_pane.settings.config import ConfigFiles, file_list, file_settings, merged_settings
from recbole_pane.settings.traits import ModelTraits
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
    items: Table | None = None,
    features: Features | None = None,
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
    items: Table | None = None,
    features: Features | None = None,
    **settings: Any,
) -> Recommender | RatingPredictor | None:
    """Validate on some of the ratings, finish on all of them, and save the model.

    Args:
        ratings: A file, a folder of parts, a DataFrame or any other table that the reader takes.
        output: The model file to write, if any.
        config_files: YAML files of settings.
        config_dict: Settings, which override the files.
        model: A model's name, "my_module.MyModel", or a class.
        items: The catalogue: a table with a row for each item, rated or not.
        features: Its columns that describe an item, in place of those of text, categories and
            vectors.
        settings: The reader's options, further settings of the model, and `nproc` with the
            other options of several processes.

    Returns:
        A `Recommender` or, for IGMC, a `RatingPredictor`. Of several machines, the first gets
        it and the others None.
    """
    # Only training needs RecBole.
    from recbole_pane.training.fit_config import fit_config
    from recbole_pane.training.fitting import fit_contents
    from recbole_pane.training.workers import Workers

    if output is not None:
        check_path("output", output)
        check_writable(output, ratings, items, file_list(config_files), kind="model")
    from_files = file_settings(config_files)
    thresholds = {k: v for k, v in from_files.items() if k.endswith("like_threshold")}
    given = thresholds | merged_settings(config_dict, settings)
    layout = Layout.take_from(given)
    workers = Workers.take_from(given)
    config = fit_config(model, config_files, given)
    predicts_ratings = ModelTraits.of(config.model_class).predicts_ratings
    if predicts_ratings and items is not None:
        raise PaneError(f"{config['model']} makes no lists, so it has no use for --items.")
    read = read_ratings(ratings, replace(layout, title=None))
    getLogger(__name__).info("\n".join(map(for_terminal, read.account())))
    data = _without_signs(read.data) if predicts_ratings else _with_likes(read.data)
    memory = read.memory
    del read
    data = with_items(data, items, features, layout_of_items(layout), memory)
    contents = fit_contents(data, config, workers)
    if contents is None:
        return None
    contents["reading"] = memory
    if output is not None:
        with locked(output):
            write_contents(output, contents)
    return (RatingPredictor if predicts_ratings else Recommender)(contents, config["device"])


def _with_likes(data: Dataset) -> Dataset:
    values = data.rows.ratings.numpy()
    check_has_likes(data.thresholds or Thresholds.for_scale(values, None, None), values)
    return data


def _without_signs(data: Dataset) -> Dataset:
    """Each pair's standing rating, for a model that trains on them all."""
    events = data.with_rows(torch.ones(len(data.rows), dtype=torch.bool)).events
    unsigned = replace(events, signs=torch.full_like(events.signs, LIKE))
    return replace(data, events=unsigned, thresholds=None)
