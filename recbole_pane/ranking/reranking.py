"""From a ranker's scores to a request's lists: the mask, the candidates, then the shaping."""

from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor

from recbole_pane.ranking.cells import ListedCells
from recbole_pane.ranking.lists import TopLists
from recbole_pane.ranking.mask import Mask, UserLists
from recbole_pane.ranking.rule import Scores
from recbole_pane.ranking.shaping import Shaping
from recbole_pane.ranking.stage import Ranker


@dataclass(frozen=True)
class Selection:
    """What the lists of some users, in order, may hold.

    Attributes:
        mask: What is never listed.
        candidates: If there are any, only an item that is in all of these is scored and listed.
        last: What is listed only after everything else.
        shaping: The quotas and the kept places.
    """

    mask: Mask = field(default_factory=Mask)
    candidates: tuple[UserLists, ...] = ()
    last: UserLists | None = None
    shaping: Shaping | None = None

    def __getitem__(self, positions: Tensor | slice) -> "Selection":
        return replace(
            self,
            mask=self.mask[positions],
            candidates=tuple(lists.at(positions) for lists in self.candidates),
            last=None if self.last is None else self.last.at(positions),
        )

    def top(self, ranker: Ranker, users: Tensor, k: int) -> TopLists:
        """As `Ranker.top`."""
        if not self.candidates and self.shaping is None:
            if self.last is None:
                return ranker.top(users, k, self.mask)
            lists = ranker.top(users, k, replace(self.mask, hidden=(*self.mask.hidden, self.last)))
            if lists.scores.isfinite().all():
                return lists
        blocks = ranker.scorer.blocks(len(users))
        return TopLists.joined([self[block]._rerank(ranker, users[block], k) for block in blocks])

    def _rerank(self, ranker: Ranker, users: Tensor, k: int) -> TopLists:
        items, scores = self._scores(ranker, users, k)
        total, disinterest = scores
        is_last = None if self.last is None else self.last.has(items)
        if is_last is not None:
            scores = Scores(_put_last(total, is_last), disinterest)
        if self.shaping is None:
            best = TopLists.of(scores, k)
        else:
            is_filtered = torch.zeros_like(total, dtype=torch.bool) if is_last is None else is_last
            if disinterest is not None:
                is_filtered = is_filtered | (disinterest >= ranker.rule.cut)
            listed = items if self.candidates else None
            best = TopLists.of(scores, k, partial(self.shaping.top, listed, is_filtered))
        return best._replace(items=items.gather(1, best.items))

    def _scores(self, ranker: Ranker, users: Tensor, k: int) -> tuple[Tensor, Scores]:
        """A row of at least k items for each user, and their scores: −inf for what is hidden."""
        if not self.candidates:
            scores = ranker.scorer.scores(users, ranker.rule)
            self.mask.apply_(scores.total)
            items = torch.arange(scores.total.shape[1], device=users.device)
            return items.expand(len(users), -1), scores
        items = _padded(self.candidates[0], k)
        is_hidden = self.mask.hides(items)
        for others in self.candidates[1:]:
            is_hidden |= ~others.has(items)
        total, disinterest = ranker.listed(users, ListedCells.in_rows(items).pattern)
        total = total.view_as(items).masked_fill(is_hidden, -torch.inf)
        return items, Scores(total, None if disinterest is None else disinterest.view_as(items))


def _put_last(scores: Tensor, is_last: Tensor) -> Tensor:
    """Lower these cells to below all the others of their row, in the same order."""
    is_shown = scores.isfinite()
    lowest = scores.masked_fill(~is_shown, torch.inf).amin(1, keepdim=True)
    span = scores.amax(1, keepdim=True) - lowest + 1
    return torch.where(is_last & is_shown, scores - span, scores)


def _padded(candidates: UserLists, width: int) -> Tensor:
    """These lists as a matrix of at least this `width`, filled up with the padding item."""
    lists, rows = candidates
    positions, places = lists.places(rows)
    matrix = rows.new_zeros(len(rows), max(width, int(lists.sizes[rows].max())))
    columns = places - lists.offsets[rows][positions]
    matrix[positions, columns] = lists.rows.items[places].long()
    return matrix
