"""The one ranking stage, for the evaluator, the choice of the rule, serving and `explain`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import torch
from torch import Tensor

from recbole_pane.nn.sparse.pattern import SparsePattern, row_offsets
from recbole_pane.ranking.cells import ListedCells
from recbole_pane.ranking.item_scorers import DenseItemScorer, SparseItemScorer
from recbole_pane.ranking.lists import TopLists
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.pane_scorer import PaneScorer
from recbole_pane.ranking.rule import Rule, Scores, Terms
from recbole_pane.ranking.scorer import Known, PopularityScorer, Scorer, VectorScorer

_SCORERS: list[type[Scorer]] = [
    PaneScorer,
    VectorScorer,
    PopularityScorer,
    DenseItemScorer,
    SparseItemScorer,
]


@dataclass(frozen=True)
class Ranker:
    """A scorer under a rule."""

    scorer: Scorer
    rule: Rule

    def state(self) -> dict[str, Any]:
        return {"kind": self.scorer.kind, "scorer": self.scorer.state(), "rule": asdict(self.rule)}

    @classmethod
    def from_state(cls, known: Known, state: Mapping[str, Any]) -> Self:
        scorer_class = {scorer.kind: scorer for scorer in _SCORERS}[state["kind"]]
        return cls(scorer_class.from_state(known, state["scorer"]), Rule(**state["rule"]))

    @torch.no_grad()
    def top(self, users: Tensor, k: int, mask: Mask) -> TopLists:
        """The best `k` items that `mask` leaves for each of `users`."""
        return self.scorer.top(users, self.rule, k, mask)

    @torch.no_grad()
    def pairs(self, users: Tensor, items: Tensor) -> Scores:
        """The scores of one item for each of `users`, who may repeat and come in any order."""
        distinct, rows = users.unique(return_inverse=True)
        rows, order = rows.sort(stable=True)
        pattern = SparsePattern(row_offsets(rows, len(distinct)), items[order])
        total, disinterest = self.listed(distinct, pattern)
        places = torch.empty_like(order).scatter_(0, order, torch.arange(len(order)).to(order))
        return Scores(total[places], None if disinterest is None else disinterest[places])

    @torch.no_grad()
    def listed(self, users: Tensor, items: SparsePattern) -> Scores:
        """The scores of each user's row of `items`, flat."""
        return self.rule.apply(self.listed_terms(users, items))

    @torch.no_grad()
    def listed_terms(self, users: Tensor, items: SparsePattern) -> Terms:
        blocks = [
            self.scorer.terms(users[block], self.rule, ListedCells(_rows_of(items, block)))
            for block in self.scorer.blocks(len(users))
        ]
        if len(blocks) == 1:
            return blocks[0]
        present = [name for name, term in vars(blocks[0]).items() if isinstance(term, Tensor)]
        return Terms(**{name: torch.cat([vars(each)[name] for each in blocks]) for name in present})


def _rows_of(pattern: SparsePattern, rows: slice) -> SparsePattern:
    offsets = pattern.offsets[rows.start : rows.stop + 1]
    if len(offsets) == len(pattern.offsets):
        return pattern
    return SparsePattern(offsets - offsets[0], pattern.columns[offsets[0] : offsets[-1]])
