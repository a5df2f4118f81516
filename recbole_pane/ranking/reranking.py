"""The best of each user's own candidates, with no other item scored."""

import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.data.item_lists import ItemLists
from recbole_pane.ranking.cells import ListedCells
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.stage import Ranker, TopLists


def top_candidates(
    ranker: Ranker, users: Tensor, k: int, mask: Mask, candidates: ItemLists, rows: Tensor
) -> TopLists:
    """As `Ranker.top`, among the `candidates` in each user's one of `rows`."""
    scores = []
    items = []
    for block in ranker.blocks(len(users)):
        listed = _padded(candidates, rows[block])
        totals = ranker.listed(users[block], ListedCells.in_rows(listed).pattern).total
        totals = totals.view_as(listed).masked_fill(mask[block].hides(listed), -torch.inf)
        best, places = totals.topk(min(k, listed.shape[1]))
        spare = (0, k - best.shape[1])
        scores.append(functional.pad(best, spare, value=-torch.inf))
        items.append(functional.pad(listed.gather(1, places), spare))
    return TopLists(torch.cat(scores), torch.cat(items))


def _padded(lists: ItemLists, rows: Tensor) -> Tensor:
    """A matrix as wide as the longest of these lists, filled up with the padding item."""
    positions, places = lists.places(rows)
    matrix = rows.new_zeros(len(rows), max(1, int(lists.sizes[rows].max())))
    columns = places - lists.offsets[rows][positions]
    matrix[positions, columns] = lists.rows.items[places].long()
    return matrix
