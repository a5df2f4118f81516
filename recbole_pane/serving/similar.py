"""The items that are most like some others."""

from functools import lru_cache

import numpy as np
import torch

from recbole_pane.data.ids import UNKNOWN, as_ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.errors import PaneError, some_of
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.reranking import Selection
from recbole_pane.serving.checks import Options, check_layout_is_used, checked_length
from recbole_pane.serving.columns import Columns, IdColumn, TitleColumn, read_item_titles
from recbole_pane.serving.item_filters import ItemFilters
from recbole_pane.serving.served_model import ServedModel


@torch.inference_mode()
def similar_items(model: ServedModel, to: object, k: int, options: Options) -> Columns:
    """The answer of `Recommender.similar`."""
    check_layout_is_used(options)
    titles = read_item_titles(model, options)
    filters = ItemFilters.read(model, options, checked_length(k))
    if filters.denied or filters.candidates:
        raise PaneError("Similar items are for no user, so --allow and --deny can name none.")
    texts = as_ids(to)
    items = model.item_ids.numbers(texts)
    if (items == UNKNOWN).any():
        unknown = [texts[place] for place in np.flatnonzero(items == UNKNOWN)]
        raise PaneError(f"Unknown item: {some_of(unknown)}.")
    numbers = model.tensor(items)
    mask = Mask.of(_each_alone(len(model.item_ids), model.device), numbers)
    selection = Selection(mask.barring(filters.barred), shaping=filters.shaping)
    lists = selection.top(model.likeness, numbers, min(k, len(model.item_ids)))
    scores = lists.scores.cpu().numpy()
    is_kept = np.isfinite(scores)
    positions, ranks = np.nonzero(is_kept)
    nearest = lists.items.cpu().numpy()[is_kept]
    columns: Columns = {
        "item_id": IdColumn(model.item_ids.array, items[positions]),
        "similar_item_id": IdColumn(model.item_ids.array, nearest),
        "rank": ranks + 1,
        "score": scores[is_kept],
    }
    if titles is not None:
        columns["title"] = TitleColumn(titles, nearest)
    return columns


@lru_cache(maxsize=2)
def _each_alone(n_items: int, device: torch.device) -> ItemLists:
    """For each item, a list of itself."""
    items = torch.arange(n_items, device=device)
    return ItemLists(Interactions(items, items, items, items), n_items)
