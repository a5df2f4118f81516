"""From a ranker's scores to a request's lists: the mask, the candidates, then the shaping."""

from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor

from recbole_pane.ranking.lists import TopLists
from recbole_pane.ranking.mask import Mask, UserLists
from recbole_pane.ranking.pairs import ListedPairs
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.ranking.rule import Scores
from recbole_pane.ranking.shaping import Shaping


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
        if self.shaping is None or not len(users):
            lists = self._best(ranker, users, k)
        else:
            lists = self.shaping.top(partial(self._head, ranker, users), len(users), k)
        return lists if self.last is None else _put_last(lists, self.last.has(lists.items))

    def _head(
        self, ranker: Ranker, users: Tensor, positions: Tensor, k: int, barred: Tensor | None
    ) -> tuple[TopLists, Tensor]:
        """The lists at `positions` without the `barred` items, and their filtered places."""
        own = self[positions]
        lists = replace(own, mask=own.mask.barring(barred))._best(ranker, users[positions], k)
        is_filtered = torch.zeros_like(lists.items, dtype=torch.bool)
        if lists.disinterest is not None:
            is_filtered = lists.disinterest >= ranker.rule.cut
        return lists, is_filtered if own.last is None else is_filtered | own.last.has(lists.items)

    def _best(self, ranker: Ranker, users: Tensor, k: int) -> TopLists:
        """Before any shaping. The `last` items fill a short list, with their own scores."""
        if self.last is None:
            return _top(ranker, users, k, self.mask, self.candidates)
        without = replace(self.mask, hidden=(*self.mask.hidden, self.last))
        lists = _top(ranker, users, k, without, self.candidates)
        if lists.scores.isfinite().all():
            return lists
        rest = _top(ranker, users, k, self.mask, (self.last, *self.candidates))
        both = TopLists.joined([lists, rest], dim=1)
        order = both.scores.isinf().byte().argsort(dim=1, stable=True)
        return both.at(order[:, :k])


def _top(
    ranker: Ranker, users: Tensor, k: int, mask: Mask, candidates: tuple[UserLists, ...]
) -> TopLists:
    if not candidates:
        return ranker.top(users, k, mask)
    lists = []
    for block in ranker.scorer.blocks(len(users)):
        items = _padded(candidates[0].at(block), k)
        is_hidden = mask[block].hides(items)
        for others in candidates[1:]:
            is_hidden |= ~others.at(block).has(items)
        total, disinterest = ranker.listed(users[block], ListedPairs.in_rows(items).pattern)
        total = total.view_as(items).masked_fill(is_hidden, -torch.inf)
        scores = Scores(total, None if disinterest is None else disinterest.view_as(items))
        best = TopLists.of(scores, k)
        lists.append(best._replace(items=items.gather(1, best.items)))
    return TopLists.joined(lists)


def _put_last(lists: TopLists, is_last: Tensor) -> TopLists:
    """With the scores in these places lowered to below all the others of their list."""
    scores = lists.scores
    is_listed = scores.isfinite()
    lowest = scores.masked_fill(~is_listed, torch.inf).amin(1, keepdim=True)
    span = scores.amax(1, keepdim=True) - lowest + 1
    scores = torch.where(is_last & is_listed, scores - span, scores)
    return lists._replace(scores=scores).at(scores.argsort(dim=1, descending=True, stable=True))


def _padded(candidates: UserLists, width: int) -> Tensor:
    """These lists as a matrix of at least this `width`, filled up with the padding item."""
    lists, rows = candidates
    positions, places = lists.places(rows)
    matrix = rows.new_zeros(len(rows), max(width, int(lists.sizes[rows].max())))
    columns = places - lists.offsets[rows][positions]
    matrix[positions, columns] = lists.rows.items[places].long()
    return matrix
