"""A model with newer events, or without some users: the work of `Recommender.update`."""

import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from logging import getLogger
from typing import Any

import numpy as np
import pandas as pd
import torch

from recbole_pane.data.catalogue import Catalogue
from recbole_pane.data.dataset import Dataset
from recbole_pane.data.ids import UNKNOWN, Ids
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.lists import IdList, read_users
from recbole_pane.data.reading.ratings import Ratings, read_ratings
from recbole_pane.data.reading.tables import input_paths
from recbole_pane.data.signs import Thresholds, describe_scale
from recbole_pane.data.times import NO_TIME
from recbole_pane.errors import PaneError, some_of
from recbole_pane.models.registry import Model
from recbole_pane.output.files import PathLike, check_writable
from recbole_pane.output.text import for_terminal
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.ranking.terms import with_catalogue_terms
from recbole_pane.serving.checks import check_layout_is_used, check_path, checked_options
from recbole_pane.serving.contents import (
    Contents,
    has_been_replaced,
    locked,
    read_for_serving,
    write_contents,
)
from recbole_pane.serving.new_items import Features, layout_of_items, with_items
from recbole_pane.serving.new_ratings import thresholds_for
from recbole_pane.serving.notices import warn, warn_of_skipped_rows
from recbole_pane.serving.options import RecommendOptions
from recbole_pane.serving.served_model import ServedModel

logger = getLogger(__name__)

_YEAR = 365 * 24 * 3600 * 10**9
_YEARS_BEFORE = 10
_USUAL_HIGHEST_RATINGS = (1, 5, 10, 20)
_RATINGS_THAT_SHOW_A_SCALE = 20


def update_model(
    served: ServedModel,
    table: Table | None,
    output: PathLike | None,
    items: Table | None,
    features: Features | None,
    forget: IdList | None,
    model: Model | None,
    options: dict[str, Any],
) -> Contents | None:
    """The new model, or None on every machine but the first. See `Recommender.update`."""
    # Only training needs RecBole.
    from recbole_pane.training.fit_config import update_config
    from recbole_pane.training.fitting import fit_contents
    from recbole_pane.training.warm_start import warm_start
    from recbole_pane.training.workers import Workers

    if all(given is None for given in (table, items, features, forget)):
        raise PaneError("There is nothing to update. Give new ratings, --items or --forget.")
    forget = [forget] if isinstance(forget, str) else forget
    workers = Workers.take_from(options)
    layout = Layout(**options)
    if table is None and items is None:
        check_layout_is_used(checked_options({"deny": forget, **options}, RecommendOptions))
    if output is not None:
        check_path(output)
        check_writable(output, *map(input_paths, (table, items, forget)), kind="model")
    output = output if workers.is_first_machine else None
    with nullcontext() if output is None else locked(output):
        if output is not None and has_been_replaced(served.contents, output):
            _say(f"{output} has changed since it was opened, so this update builds on the new one.")
            served = ServedModel(read_for_serving(output), served.device)
        contents = dict(served.contents)
        old = Dataset.from_state(contents)
        data, contents["reading"] = _changed(served, old, table, forget, layout)
        of_items = layout if table is None else layout_of_items(layout)
        data = with_items(data, items, features, of_items, contents["reading"])
        new_share = _share_changed(old, data)
        if new_share or len(data.events) != len(old.events):
            config = update_config(contents, model, _on(served.device, workers.nproc))
            fitted = fit_contents(data, config, workers, warm_start(contents, old, data, new_share))
            if fitted is None:
                return None
            contents = fitted | {name: contents.get(name) for name in ("reading", "validation")}
        elif data.catalogue is not old.catalogue:
            contents["catalogue"] = data.state()["catalogue"]
            contents["other_parameter"] = _for_catalogue(served, old.catalogue, data)
        else:
            _say("Nothing is new, so the model stays as it is.")
        if output is not None:
            if has_been_replaced(served.contents, output):
                raise PaneError(f"{output} was replaced during this update. Run it again.")
            write_contents(output, contents)
    return contents if workers.is_first_machine else None


def _for_catalogue(served: ServedModel, old: Catalogue | None, data: Dataset) -> dict[str, Any]:
    """The model's ranker for the catalogue of `data`, with no training."""
    saved = served.contents["other_parameter"]
    assert data.catalogue is not None
    if old is not None and old.has_same_features(data.catalogue):
        return saved
    scorer = served.ranker.scorer.with_catalogue(data.catalogue)
    if scorer is served.ranker.scorer:
        return saved
    rule = with_catalogue_terms(served.ranker.rule, fixed={})
    scorer.prepare(rule)
    return saved | {"ranker": Ranker(scorer, rule).state()}


def _on(device: torch.device, n_processes: int) -> dict[str, Any]:
    one_gpu = {"gpu_id": device.index or 0} if n_processes == 1 else {}
    return {"use_gpu": device.type == "cuda"} | one_gpu


def _say(*lines: str) -> None:
    logger.info("\n".join(map(for_terminal, lines)))


def _changed(
    served: ServedModel, old: Dataset, table: Table | None, forget: IdList | None, layout: Layout
) -> tuple[Dataset, Mapping[str, Any] | None]:
    """The new data set, and how the next table is to be read."""
    if old.thresholds is None and not (table is None and forget is None):
        raise PaneError("This model was trained with signed=False, and cannot be updated.")
    memory = served.contents.get("reading")
    forgotten = None if forget is None else read_users(forget, layout.encoding, memory)
    data = old
    if table is not None:
        ratings = read_ratings(table, replace(layout, title=None), remembered=memory or {})
        warn_of_skipped_rows(ratings.notes)
        memory = ratings.memory
        if len(ratings.rows):
            data = _with_ratings(old, replace(ratings, declared=_thresholds(served, ratings)))
        else:
            _say(*ratings.notes)
    if forgotten is not None:
        data = _without_users(data, forgotten)
    if not len(data.rows):
        raise PaneError("No ratings would be left.")
    return data, memory


def _thresholds(served: ServedModel, ratings: Ratings) -> Thresholds:
    """Those that give the stored rows and the new ones their own signs."""
    values = ratings.values
    own = served.data.thresholds
    assert own is not None
    declared = thresholds_for(served, ratings)
    if ratings.declared is None:
        _check_scale(values, served.rating_range[1])
    if np.array_equal(own.signs(values), declared.signs(values)):
        return own
    stored = served.data.rows.to("cpu")
    if np.array_equal(declared.signs(stored.ratings.numpy()), stored.signs.numpy()):
        return declared
    raise PaneError(
        f"The new rows ({declared}) are not on the model's scale ({own}). Bring them onto it, or "
        "fit anew."
    )


def _check_scale(values: np.ndarray, highest: float) -> None:
    """Five stars lie within 0 to 10, so only their number can tell."""
    top = next((top for top in _USUAL_HIGHEST_RATINGS if values.max() <= top), highest)
    if 2 * top > highest:
        return
    doubt = (
        f"All {len(values):,} new ratings ({describe_scale(values)}) are at most {top:g}, and the "
        f"model's scale goes up to {highest:g}."
    )
    if len(values) >= _RATINGS_THAT_SHOW_A_SCALE:
        raise PaneError(
            f"{doubt} Bring them onto it. If they are on it, say so with the model's own "
            "--like_threshold."
        )
    warn(f"{doubt} They are too few to show another scale, so they are read on the model's.")


def _with_ratings(old: Dataset, ratings: Ratings) -> Dataset:
    newer = ratings.data
    _say(*ratings.account())
    _refuse_far_times(old, newer)
    data = replace(old, thresholds=newer.thresholds).with_newer(newer)
    n_added = max(0, len(data.events) - len(old.events))
    _say(
        f"Added: {n_added:,} events, with {data.n_users - old.n_users:,} new users and "
        f"{data.n_items - old.n_items:,} new items. Held already: {len(newer.events) - n_added:,}."
    )
    if n_stale := _count_stale(old, newer):
        warn(f"Stale: {n_stale:,} pairs, for which the model holds a later rating or event.")
    _warn_of_text_ids("user", old.users, data.users)
    _warn_of_text_ids("item", old.items, data.items)
    return data


def _refuse_far_times(old: Dataset, newer: Dataset) -> None:
    """A date in the wrong unit would lose to every stored row, and one far ahead to no later."""
    if old.latest_time is None or old.events.times is None or newer.events.times is None:
        return
    stored, times = (each[each != NO_TIME] for each in (old.events.times, newer.events.times))
    if not len(stored) or not len(times):
        return
    earliest = int(stored.min())
    bounds = earliest - _YEARS_BEFORE * _YEAR, max(old.latest_time, time.time_ns()) + _YEAR
    for moment in map(int, times.aminmax()):
        if not bounds[0] <= moment <= bounds[1]:
            far, first, last = (
                f"{pd.Timestamp(each):%Y-%m-%d}" for each in (moment, earliest, old.latest_time)
            )
            raise PaneError(
                f"A new row is dated {far}, far outside the model's times ({first} to {last}). "
                "Mend the column, or give --time=none to take the rows as the latest."
            )


def _count_stale(old: Dataset, newer: Dataset) -> int:
    new = old.renumbering(newer).rows
    stored = old.rows
    if new.times is None or stored.times is None:
        return 0
    keys = stored.keys()
    places = torch.searchsorted(keys, new.keys()).clamp(max=len(keys) - 1)
    is_earlier = (new.times != NO_TIME) & (new.times < stored.times[places])
    return int((is_earlier & (keys[places] == new.keys())).sum())


def _warn_of_text_ids(side: str, old: Ids, new: Ids) -> None:
    if old.kind != "text" and old.array.type != new.array.type:
        added = new.text_array.to_pylist()[len(old) :]
        warn(
            f"The {side} ids were numbers, and will all come back as text, because of one of the "
            f"new ones: {some_of(sorted(added, key=str.isdecimal))}."
        )


def _without_users(data: Dataset, names: list[str]) -> Dataset:
    numbers, names = data.users.as_known(names)
    is_forgotten = torch.zeros(data.n_users, dtype=torch.bool)
    is_forgotten[torch.from_numpy(numbers)] = True
    is_gone = is_forgotten[data.events.users]
    left = data.keeping(~is_gone)
    known = [name for name, number in zip(names, numbers, strict=True) if number != UNKNOWN]
    _say(
        f"Forgot {len(known):,} users and their {int(is_gone.sum()):,} events"
        + (f": {some_of(known)}." if known else "."),
        f"Not in the model, so with nothing to forget: {len(names) - len(known):,} users.",
    )
    if left.n_items < data.n_items:
        lost = set(data.items.text_array.to_pylist()) - set(left.items.text_array.to_pylist())
        warn(f"{len(lost):,} items have no rating left, and are dropped: {some_of(sorted(lost))}.")
    return left


def _share_changed(old: Dataset, new: Dataset) -> float:
    """Roughly, of the events. It is 0 only if training would read the same ids and rows."""
    has_same_ids = all(
        before.text_array.equals(after.text_array)
        for before, after in ((old.users, new.users), (old.items, new.items))
    )
    if has_same_ids and _as_trained_on(old) == _as_trained_on(new):
        return 0.0
    return min(1.0, max(1, abs(len(new.events) - len(old.events))) / len(new.events))


def _as_trained_on(data: Dataset) -> list[int]:
    return replace(data.rows, weights=data.rows.amounts).fingerprint()
