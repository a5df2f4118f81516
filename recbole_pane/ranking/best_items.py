"""Each user's best items under the filter, a block of users at a time."""

import numpy as np
import torch
from torch import Tensor

from recbole_pane.nn.blocks import top_k
from recbole_pane.ranking.rule import Filter, Scores

# A smaller job ends before Numba has loaded, and a longer list is slow to keep in order.
_FEWEST_PRUNED_SCORES, _LONGEST_PRUNED_LIST = 2**24, 200
# Past this share of the items, one matrix product beats scoring them one by one.
_MOST_SCORED_SHARE = 0.15


class BestItems:
    def __init__(self, rule: Filter, n_scores: int, device: torch.device) -> None:
        self._rule = rule
        self._prunes = n_scores >= _FEWEST_PRUNED_SCORES and device.type == "cpu"

    def __call__(self, scores: Scores, k: int) -> tuple[Tensor, Tensor]:
        """The lists' scores and items. An interest of −inf hides an item."""
        if self._prunes and k <= _LONGEST_PRUNED_LIST:
            return self._pruned(scores, k)
        return top_k(scores.ranking(self._rule), k)

    def _pruned(self, scores: Scores, k: int) -> tuple[Tensor, Tensor]:
        from recbole_pane.ranking.numba_kernels import pruned_top

        interest, rule = scores.interest, self._rule
        best = torch.full((len(interest), k), -torch.inf)
        items = torch.zeros_like(best, dtype=torch.long)
        n_scored = pruned_top(
            *(x.numpy() for x in (interest, scores.users.disinterest, scores.items.disinterest)),
            np.float32(rule.gamma),
            float(rule.cut),
            *(x.numpy() for x in (scores.demotion()[:, 0], best, items)),
        )
        self._prunes = n_scored <= _MOST_SCORED_SHARE * interest.numel()
        return best, items
