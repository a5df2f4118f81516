"""What any ranking model exports: all that it takes to rank, with no RecBole in it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.errors import PaneError
from recbole_pane.nn.blocks import slices, top_k, users_at_once
from recbole_pane.ranking.cells import ALL_ITEMS, Cells
from recbole_pane.ranking.lists import TopK, TopLists
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.rule import Rule, Scores, Terms
from recbole_pane.system.allocator import reserved_heap


class Known(NamedTuple):
    """The rows that a scorer was trained on, on its device. The counts include the padding."""

    rows: Interactions
    n_users: int
    n_items: int


class Scorer(ABC):
    """Scores items for users, both by number.

    Args:
        known: The training rows. A model file holds them once, apart from the scorer's `state`.
    """

    kind: ClassVar[str]  # its name in a model file
    has_ties: ClassVar[bool] = False

    def __init__(self, known: Known) -> None:
        self.known = known
        self.n_users = known.n_users
        self.n_items = known.n_items
        self.device = known.rows.users.device

    @abstractmethod
    def terms(self, users: Tensor, rule: Rule, cells: Cells = ALL_ITEMS) -> Terms:
        """The terms to which `rule` gives a weight, for these users' `cells`."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Tensors and plain values, from which `from_state` makes the scorer again."""

    @classmethod
    def from_state(cls, known: Known, state: Mapping[str, Any]) -> Self:
        return cls(known, **state)

    def prepare(self, rule: Rule) -> None:  # noqa: B027
        """Work out now whatever is slow that `rule` needs, so that `state` holds it."""

    def scores(self, users: Tensor, rule: Rule, cells: Cells = ALL_ITEMS) -> Scores:
        return rule.apply(self.terms(users, rule, cells))

    def blocks(self, n_users: int) -> list[slice]:
        """Of as many users as are scored for all items at once."""
        return slices(n_users, users_at_once(self.n_items, self.device))

    def spaced_users(self) -> Tensor:
        """About a block of users, evenly spaced, to stand for them all."""
        stride = max(1, self.n_users // users_at_once(self.n_items, self.device))
        return torch.arange(1, self.n_users, stride, device=self.device)

    def top(self, users: Tensor, rule: Rule, k: int, mask: Mask) -> TopLists:
        blocks = self.blocks(len(users))
        block_bytes = 4 * self.n_items * blocks[0].stop
        # Only PyTorch's own top-k breaks ties as RecBole does.
        pick: TopK = torch.topk if self.has_ties else top_k
        lists = []
        with reserved_heap(4 * block_bytes) if len(blocks) > 1 else nullcontext():
            for block in blocks:
                scores = self.scores(users[block], rule)
                mask[block].apply_(scores.total)
                lists.append(TopLists.of(scores, k, pick))
        return TopLists.joined(lists)

    def for_histories(self, histories: Interactions, trained: Tensor) -> "Scorer":
        """A scorer of the same items for other users.

        Args:
            histories: Those users' rows.
            trained: For each of them, their number here, or 0 if they are new.
        """
        raise PaneError(
            "This model has a vector only for each user that it was trained on, so it cannot take "
            "a --history. PANEGNN, EASE, SignedEASE, ItemKNN, Pop and RecentPop can."
        )

    def item_vectors(self) -> Tensor:
        """A row for each item, whose cosines say how alike two items are."""
        raise PaneError("This model knows nothing of how alike two items are.")

    @cached_property
    def rated(self) -> ItemLists:
        """Each user's rows, less the neutral ones."""
        return ItemLists(
            self.known.rows.for_training(sign_aware=True, uses_seen=True), self.n_users
        )

    def _known_from(self, histories: Interactions, trained: Tensor) -> Known:
        return Known(histories, len(trained), self.n_items)


class VectorScorer(Scorer):
    """Scores by the dot product of a user's vector and an item's.

    Args:
        known: The training rows.
        users: A row for each user.
        items: A row for each item.
    """

    kind = "vectors"

    def __init__(self, known: Known, users: Tensor, items: Tensor) -> None:
        super().__init__(known)
        self.users = users
        self.items = items

    def terms(self, users: Tensor, rule: Rule, cells: Cells = ALL_ITEMS) -> Terms:
        return Terms(cells.dots(self.users.index_select(0, users), self.items))

    def state(self) -> dict[str, Any]:
        return {"users": self.users, "items": self.items}

    def item_vectors(self) -> Tensor:
        return self.items


class PopularityScorer(Scorer):
    """Gives every user the same `counts`."""

    kind = "popularity"
    has_ties = True

    def __init__(self, known: Known, counts: Tensor) -> None:
        super().__init__(known)
        self.counts = counts

    def terms(self, users: Tensor, rule: Rule, cells: Cells = ALL_ITEMS) -> Terms:
        return Terms(cells.of_items(self.counts) + cells.of_users(torch.zeros_like(users)))

    def state(self) -> dict[str, Any]:
        return {"counts": self.counts}

    def for_histories(self, histories: Interactions, trained: Tensor) -> Scorer:
        return PopularityScorer(self._known_from(histories, trained), self.counts)
