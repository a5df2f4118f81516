"""The items that are most like some others."""

from collections.abc import Mapping

import numpy as np
import torch

from recbole_pane.data.ids import UNKNOWN, as_ids
from recbole_pane.errors import PaneError, some_of
from recbole_pane.ranking.mask import Mask
from recbole_pane.serving.checks import checked_length
from recbole_pane.serving.columns import Columns, IdColumn, Titles, TitleTable
from recbole_pane.serving.request import Query, checked_layout
from recbole_pane.serving.served_model import ServedModel


def similar_items(
    model: ServedModel,
    to: object,
    k: int,
    titles: TitleTable | None,
    options: Mapping[str, object],
) -> Columns:
    """The arguments are those of `Recommender.similar`."""
    k = min(checked_length(k), len(model.item_ids) - 1)
    names = Titles.read(model, titles, checked_layout(Query(titles=titles, layout=options)))
    texts = as_ids(to)
    items = model.item_ids.numbers(texts)
    if (items == UNKNOWN).any():
        unknown = [texts[place] for place in np.flatnonzero(items == UNKNOWN)]
        raise PaneError(f"Unknown item: {some_of(unknown)}.")
    # Every item is its own nearest, so one more is fetched.
    lists = model.likeness.top(model.tensor(items), k + 1, Mask())
    nearest = lists.items.cpu().numpy()
    is_other = torch.isfinite(lists.scores).cpu().numpy() & (nearest != items[:, None])
    ranks = is_other.cumsum(1)
    is_kept = is_other & (ranks <= k)
    columns: Columns = {
        "item_id": IdColumn(model.item_ids.array, items[np.nonzero(is_kept)[0]]),
        "similar_item_id": IdColumn(model.item_ids.array, nearest[is_kept]),
        "rank": ranks[is_kept],
        "score": lists.scores.cpu().numpy()[is_kept],
    }
    if names is not None:
        columns["title"] = names.of(nearest[is_kept])
    return columns
