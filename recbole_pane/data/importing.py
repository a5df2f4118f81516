"""A user's file as a RecBole data set."""

import os
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
import yaml

from recbole_pane.data.folder import SIGNS_FILE
from recbole_pane.data.reading.atomic import write_interactions
from recbole_pane.data.reading.layout import Layout, LayoutOptions, Table
from recbole_pane.data.reading.ratings import Ratings, read_ratings
from recbole_pane.data.reading.tables import input_paths
from recbole_pane.data.signs import Thresholds
from recbole_pane.data.sorting import order_by
from recbole_pane.errors import PaneError
from recbole_pane.output.files import PathLike, check_writable, write_text


def import_ratings(
    table: Table, name: str, data_path: PathLike = "dataset", **layout: Unpack[LayoutOptions]
) -> list[str]:
    """Write `data_path/name/name.inter`, and return an account of what was understood.

    Thresholds that the scale does not imply are kept beside the file, where training finds them.

    Args:
        table: Ratings or a log of events.
        name: The data set's name.
        data_path: The folder of data sets.
        **layout: How to read `table`: the fields of `Layout`.
    """
    if not isinstance(name, str) or Path(name).name != name or name in ("", ".."):
        raise PaneError(f"--name is {name!r}, but must be a plain name with no folder in it.")
    if not isinstance(data_path, str | os.PathLike):
        raise PaneError(f"--data_path is {data_path!r}, but must be a path.")
    target = Path(data_path, name, f"{name}.inter")
    check_writable(target, *input_paths(table))
    ratings = read_ratings(table, Layout(**layout))
    pairs = standing_rows(ratings)
    if "timestamp" in pairs:
        pairs["timestamp"] = ratings.rows.values["file_time"][pairs.index]
    write_interactions(target, pairs)
    _keep_thresholds(target.with_name(SIGNS_FILE), ratings.declared)
    return [*ratings.account(), f"Wrote {target}"]


def standing_rows(ratings: Ratings) -> pd.DataFrame:
    """Each pair's standing row and its weight, by user and then by time or else by item.

    The index is each row's place in the frame of `ratings`.
    """
    data, table_rows = ratings.numbered
    places, weights = data.standing
    order = np.arange(len(places))
    if data.events.times is not None:
        order = order_by(places.numpy(), None)
    pairs = ratings.frame.filter(["user_id", "item_id", "rating", "timestamp"])
    pairs = pairs.take(table_rows[places.numpy()[order]])
    return pairs if weights is None else pairs.assign(weight=weights.numpy()[order])


def _keep_thresholds(path: Path, thresholds: Thresholds | None) -> None:
    if thresholds is None:
        path.unlink(missing_ok=True)
        return
    settings = {
        "like_threshold": thresholds.like,
        "dislike_threshold": thresholds.dislike,
        "seen_rating": thresholds.seen,
    }
    kept = {name: float(value) for name, value in settings.items() if value is not None}
    write_text(path, yaml.safe_dump(kept))
