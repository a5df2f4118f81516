"""The best of each user's own candidates, with no other item scored."""

import torch
from torch import Tensor

from recbole_pane.data.item_lists import ItemLists
from recbole_pane.ranking.cells import ListedCells
from recbole_pane.ranking.lists import TopLists
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.rule import Scores
from recbole_pane.ranking.stage import Ranker


def top_candidates(
    ranker: Ranker, users: Tensor, k: int, mask: Mask, candidates: ItemLists, rows: Tensor
) -> TopLists:
    """As `Ranker.top`, among the `candidates` in each user's one of `rows`."""
    lists = []
    for block in ranker.scorer.blocks(len(users)):
        listed = _padded(candidates, rows[block], k)
        total, disinterest = ranker.listed(users[block], ListedCells.in_rows(listed).pattern)
        total = total.view_as(listed).masked_fill(mask[block].hides(listed), -torch.inf)
        scores = Scores(total, None if disinterest is None else disinterest.view_as(listed))
        best = TopLists.of(scores, k)
        lists.append(best._replace(items=listed.gather(1, best.items)))
    return TopLists.joined(lists)


def _padded(lists: ItemLists, rows: Tensor, width: int) -> Tensor:
    """These lists as a matrix of at least this `width`, filled up with the padding item."""
    positions, places = lists.places(rows)
    matrix = rows.new_zeros(len(rows), max(width, int(lists.sizes[rows].max())))
    columns = places - lists.offsets[rows][positions]
    matrix[positions, columns] = lists.rows.items[places].long()
    return matrix
