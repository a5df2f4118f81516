"""A user's file as a RecBole data set."""

from pathlib import Path
from typing import Any

import yaml

from recbole_pane.data.reading.atomic import write_interactions
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.ratings import read_ratings
from recbole_pane.errors import PaneError
from recbole_pane.files import PathLike, check_writable, write_text
from recbole_pane.settings.layers import SIGNS_FILE


def import_ratings(
    table: Table, name: str, data_path: PathLike = "dataset", **layout: Any
) -> list[str]:
    """Write `data_path/name/name.inter`, and return an account of what was understood.

    The keywords are the fields of `Layout`. Thresholds that the scale does not imply are kept
    beside the file, where training finds them.
    """
    if Path(name).name != name or name in ("", ".."):
        raise PaneError(f"name is {name!r}, but must be a plain name with no folder in it.")
    target = Path(data_path, name, f"{name}.inter")
    check_writable(target, table)
    ratings = read_ratings(table, Layout(**layout))
    write_interactions(target, ratings.frame)
    if declared := ratings.declared:
        thresholds = {"like_threshold": declared.like, "dislike_threshold": declared.dislike}
        write_text(target.with_name(SIGNS_FILE), yaml.safe_dump(thresholds))
    else:
        target.with_name(SIGNS_FILE).unlink(missing_ok=True)
    return [*ratings.account(), f"Wrote {target}"]
