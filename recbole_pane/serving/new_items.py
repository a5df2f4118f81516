"""The table of items that `fit` or `update` is given, as a data set's catalogue."""

from collections.abc import Sequence
from dataclasses import replace
from logging import getLogger
from typing import TypeAlias

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.reading.catalogue import read_catalogue
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.saved_layout import Remembered
from recbole_pane.errors import PaneError, some_of
from recbole_pane.output.text import for_terminal
from recbole_pane.serving.notices import warn_of_skipped_rows

Features: TypeAlias = str | Sequence[str]
_OF_ITEMS_TOO = ("title", "encoding", "decimal", "skip_bad_rows")


def layout_of_items(layout: Layout) -> Layout:
    """The options for the ratings that hold for the items beside them."""
    return Layout(**{name: getattr(layout, name) for name in _OF_ITEMS_TOO})


def with_items(
    data: Dataset,
    items: Table | None,
    features: Features | None,
    layout: Layout,
    memory: Remembered,
) -> Dataset:
    """`data` with `items` in its catalogue, over any cells that it had for them."""
    if items is None and layout.title is not None:
        raise PaneError("--title names a column of the --items, and there are none.")
    if items is None and features is None:
        return data
    catalogue = data.catalogue
    if items is not None:
        catalogue = read_catalogue(items, layout, memory, older=catalogue)
        warn_of_skipped_rows(catalogue.notes)
    if catalogue is None:
        raise PaneError("--features names columns of the --items, and there are none.")
    catalogue = catalogue.with_features(features)
    n_rated = int((catalogue.rows_of(data.items) >= 0).sum())
    if not n_rated:
        listed, rated = (ids.text_array[1:6].to_pylist() for ids in (catalogue.ids, data.items))
        raise PaneError(
            f"--items matches no item of the ratings. Its ids begin {some_of(listed)}, and theirs "
            f"{some_of(rated)}."
        )
    coverage = (
        f"Of its items {len(catalogue) - n_rated:,} have no rating. "
        f"Rated items that it lacks: {data.n_items - 1 - n_rated:,}."
    )
    getLogger(__name__).info("\n".join(map(for_terminal, [*catalogue.account(), coverage])))
    return replace(data, catalogue=catalogue)
