"""The one ranking stage, for the evaluator, the fit of the rule, serving and `explain`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.errors import PaneError
from recbole_pane.nn.sparse.pattern import SparsePattern, row_offsets
from recbole_pane.ranking import item_scorers, pane_scorer  # noqa: F401 (they register their kinds)
from recbole_pane.ranking.lists import TopLists
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.pairs import ListedPairs
from recbole_pane.ranking.rule import Rule, Scores
from recbole_pane.ranking.scorer import SCORERS, Scorer


@dataclass(frozen=True)
class Ranker:
    """A scorer under a rule."""

    scorer: Scorer
    rule: Rule

    def state(self) -> dict[str, Any]:
        return {"kind": self.scorer.kind, "scorer": self.scorer.state(), "rule": asdict(self.rule)}

    @classmethod
    def from_state(cls, data: Dataset, state: Mapping[str, Any]) -> Self:
        if state["kind"] not in SCORERS:
            raise PaneError(
                f"The model has a scorer of your own, of the kind {state['kind']!r}. Import the "
                "module that defines it, or give its name as --plugin."
            )
        scorer = SCORERS[state["kind"]].from_state(data, state["scorer"])
        return cls(scorer, Rule(**state["rule"]))

    def for_scenario(self, scenario: str) -> Self:
        """`again` only changes which items are ranked, where it has no weights of its own."""
        if scenario in self.rule.scenarios:
            return replace(self, rule=self.rule.of_scenario(scenario))
        if scenario != "next":
            return self
        if self.scorer.data.events.times is None:
            raise PaneError("--scenario=next cannot be had: the model's rows have no times.")
        raise PaneError(
            "--scenario=next cannot be had: this model has no weights for the order of a history. "
            "Fit PANEGNN anew, in its default recipe."
        )

    def with_novelty(self, novelty: float) -> Self:
        """Users with no likes have no taste to favour, and keep their weights."""
        if not novelty:
            return self
        weights = self.rule.weights
        changed = {
            name: term.weight_at(novelty, weights) for name, term in self.scorer.terms.items()
        }
        if not changed:
            raise PaneError("This model ranks by one score, so --novelty would have no effect.")
        cold_weights = dict.fromkeys(changed, 0.0) | {**weights, **self.rule.cold_weights}
        return replace(self, rule=replace(self.rule, weights=changed, cold_weights=cold_weights))

    @torch.no_grad()
    def top(self, users: Tensor, k: int, mask: Mask) -> TopLists:
        """The best `k` items that `mask` leaves for each of `users`."""
        return self.scorer.top(users, self.rule, k, mask)

    @torch.no_grad()
    def scores(self, users: Tensor) -> Scores:
        """Of all items, for one block of `users`."""
        return self.scorer.scores(users, self.rule)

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
        blocks = [
            self.scorer.scores(own, self.rule, pairs)
            for own, pairs in in_blocks(self.scorer, users, items)
        ]
        if len(blocks) == 1:
            return blocks[0]
        totals, disinterest = zip(*blocks, strict=True)
        return Scores(torch.cat(totals), None if disinterest[0] is None else torch.cat(disinterest))


def in_blocks(
    scorer: Scorer, users: Tensor, items: SparsePattern
) -> list[tuple[Tensor, ListedPairs]]:
    """The `users`, and their rows of `items`, as many at a time as `scorer` takes."""
    blocks = scorer.listed_blocks(len(users))
    return [(users[block], ListedPairs(_rows_of(items, block))) for block in blocks]


def _rows_of(pattern: SparsePattern, rows: slice) -> SparsePattern:
    offsets = pattern.offsets[rows.start : rows.stop + 1]
    if len(offsets) == len(pattern.offsets):
        return pattern
    return SparsePattern(offsets - offsets[0], pattern.columns[offsets[0] : offsets[-1]])
