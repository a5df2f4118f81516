"""What any ranking model exports: all that it takes to rank, with no RecBole in it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from recbole_pane.data.catalogue import Catalogue
from recbole_pane.data.dataset import Dataset
from recbole_pane.data.interactions import Interactions
from recbole_pane.errors import PaneError
from recbole_pane.nn.blocks import slices, top_k, users_at_once
from recbole_pane.nn.division import Division
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.ranking.lists import TopK, TopLists
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.pairs import ALL_PAIRS, Pairs
from recbole_pane.ranking.rule import Rule, Scores
from recbole_pane.ranking.terms.base import Term
from recbole_pane.system.allocator import reserved_heap

SCORERS: dict[str, type["Scorer"]] = {}


class DislikeShares(NamedTuple):
    """What each of a user's rows adds to an item's disinterest: by taste, and as a neighbour."""

    by_taste: Tensor
    by_neighbour: Tensor


class Scorer(ABC):
    """Scores items for users, both by number. A subclass gives `kind`, `interest` and `state`.

    Args:
        data: The training rows. A model file holds them once, apart from the scorer's `state`.

    Attributes:
        kind: Its name in a model file.
        has_ties: Whether scores often tie, so that lists must break ties as RecBole does.
    """

    kind: ClassVar[str]
    has_ties: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            SCORERS[cls.kind] = cls

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.n_users = data.n_users
        self.n_items = data.n_items
        self.device = data.events.users.device

    @abstractmethod
    def interest(self, users: Tensor, pairs: Pairs) -> Tensor:
        """The model's own score, for the `pairs` of these `users`."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Tensors and plain values, from which `from_state` makes the scorer again."""

    @classmethod
    def from_state(cls, data: Dataset, state: Mapping[str, Any]) -> Self:
        """By default, `data` and the names in `state` are the constructor's arguments."""
        return cls(data, **state)

    def for_histories(self, histories: Dataset, is_active: Tensor, scenario: str) -> "Scorer":
        """A scorer of the same items for other users.

        Args:
            histories: Those users' rows.
            is_active: Whether each is known to be active now, however old their times are.
            scenario: What they are ranked for.
        """
        raise PaneError(
            "This model has a vector only for each user that it was trained on, so it cannot take "
            "a --history. PANEGNN, EASE, SignedEASE, ItemKNN, Pop and RecentPop can."
        )

    def for_validation(self, histories: Dataset, scenario: str) -> "Scorer":
        """As `for_histories` for a `scenario` and many new users' `histories`, or rougher."""
        is_active = torch.ones(histories.n_users, dtype=torch.bool, device=self.device)
        return self.for_histories(histories, is_active, scenario)

    def gathered(self, users: Tensor, data: Dataset, division: Division) -> "Scorer":
        """For each worker's `users` in `division`, whose rows together are `data`."""
        raise NotImplementedError

    def only(self, users: Tensor) -> "Scorer | None":
        """For these `users` alone, numbered by their places, if that spares work on the others."""
        return None

    def with_later_events(self, data: Dataset) -> "Scorer":
        """For the same users, whose `data` has grown. One that ignores order stays as it is."""
        return self

    @property
    def uses_catalogue(self) -> bool:
        """Whether it ranks the items of a catalogue by their features."""
        return False

    def with_catalogue(self, catalogue: Catalogue) -> "Scorer":
        """For the items of `catalogue` too, with no training. One with no use for it stays."""
        return self

    def feature_links(self) -> SparseMatrix | None:
        """Each item's most alike, by their features. None if it draws on no catalogue."""
        return None

    def item_vectors(self) -> Tensor:
        """A row for each item, whose cosines say how alike two items are."""
        raise PaneError("This model knows nothing of how alike two items are.")

    def arrays(self, users: Tensor, rule: Rule) -> dict[str, Tensor | float]:
        """What `export` writes for these `users` under `rule`. The padding item is left out."""
        raise PaneError("This model has no vectors for users and items to export.")

    @property
    def terms(self) -> Mapping[str, Term]:
        """Those whose weights validation can fit, by name."""
        return {}

    def ranks_without_history(self, rule: Rule) -> bool:
        """Whether `rule` gives a list to user 0, of whom nothing is known."""
        weights = {**rule.weights, **rule.cold_weights}
        priors = [name for name, term in self.terms.items() if term.is_popularity]
        return any(weights.get(name) for name in priors)

    def term_values(self, name: str, users: Tensor, pairs: Pairs) -> Tensor:
        """The term of the rule with this `name`, for the `pairs` of these `users`."""
        return self.interest(users, pairs)

    @property
    def has_disinterest(self) -> bool:
        """Whether `disinterest` gives any."""
        return False

    def disinterest(self, users: Tensor, pairs: Pairs) -> Tensor:
        """t, the log-odds of a dislike, for the `pairs` of these `users`."""
        raise NotImplementedError

    def mean_residuals(self, users: Tensor, pairs: Pairs) -> Tensor:
        """How much worse than t these `users` found the neighbours of their `pairs`."""
        raise NotImplementedError

    def dislike_shares(self, user: Tensor, item: Tensor, rows: Interactions) -> DislikeShares:
        """For `explain`: what these `rows` of one `user` add to the disinterest of one `item`."""
        return DislikeShares(torch.zeros_like(rows.ratings), torch.zeros_like(rows.ratings))

    def spans(self, users: Tensor, rule: Rule) -> Tensor:
        """For each of `users`, more than two items' totals under `rule` can differ."""
        return 2 * self.total(users, rule, ALL_PAIRS).abs().amax(1) + 1

    @cached_property
    def is_cold(self) -> Tensor:
        """Whether each user has no like, and so gets the rule's `cold_weights`."""
        return self.data.rows.likes.users.bincount(minlength=self.n_users) == 0

    def user_weights(self, users: Tensor, rule: Rule) -> Tensor:
        """A row for each of `users`, with the weight of each of the names in `rule`."""
        table = _on_device(rule.weight_table(), self.device)
        if not rule.cold_weights:
            return table[:1].expand(len(users), -1)
        return table.index_select(0, self.is_cold.index_select(0, users).int())

    def contributions(self, users: Tensor, rule: Rule, pairs: Pairs) -> dict[str, Tensor]:
        """What each term of `rule` adds to the score, for the `pairs` of these `users`."""
        return {
            name: pairs.of_users(weights) * self.term_values(name, users, pairs)
            for name, weights in zip(rule.names, self.user_weights(users, rule).T, strict=True)
        }

    def total(self, users: Tensor, rule: Rule, pairs: Pairs) -> Tensor:
        """The sum of the `contributions` for `users`, `rule` and `pairs`."""
        return self.interest(users, pairs)

    def scores(self, users: Tensor, rule: Rule, pairs: Pairs = ALL_PAIRS) -> Scores:
        """Under the whole `rule`, for the `pairs` of these `users`."""
        total = self.total(users, rule, pairs)
        if not self.has_disinterest:
            return Scores(total, None)
        disinterest = self.disinterest(users, pairs)
        if rule.neighbour_weight:
            disinterest.add_(self.mean_residuals(users, pairs), alpha=rule.neighbour_weight)
        spans = pairs.of_users(self.spans(users, rule)) if rule.cut < torch.inf else 0.0
        return rule.apply(total, disinterest, spans)

    def top(self, users: Tensor, rule: Rule, k: int, mask: Mask) -> TopLists:
        """The best `k` items under `rule` that `mask` leaves for each of `users`."""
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

    def prepare(self, rule: Rule) -> None:  # noqa: B027
        """Work out now whatever is slow that `rule` needs, so that `state` holds it."""

    def blocks(self, n_users: int) -> list[slice]:
        """Of `n_users`, as many at a time as are scored for all items at once."""
        return slices(n_users, users_at_once(self.n_items, self.device))

    def listed_blocks(self, n_users: int) -> list[slice]:
        """The same for `n_users` of whom only some listed items are scored."""
        return self.blocks(n_users)

    def spaced_users(self) -> Tensor:
        """About a block of users, evenly spaced, to stand for them all."""
        stride = max(1, self.n_users // users_at_once(self.n_items, self.device))
        return torch.arange(1, self.n_users, stride, device=self.device)


@lru_cache(maxsize=64)
def _on_device(table: tuple[tuple[float, ...], ...], device: torch.device) -> Tensor:
    """Once, and not for each batch: a copy from the host makes a GPU wait."""
    return torch.tensor(table, device=device)


def interest_arrays(users: Tensor, items: Tensor) -> dict[str, Tensor | float]:
    """The `arrays` of a score that is one dot product."""
    return {
        "user_interest": users,
        "item_interest": items[1:],
        "user_disinterest": users[:, :0],
        "item_disinterest": items[1:, :0],
        "gamma": 0.0,
        "cut": torch.inf,
    }


class VectorScorer(Scorer):
    """Scores by the dot product of a user's vector and an item's.

    Args:
        data: The training rows.
        users: A row for each user.
        items: A row for each item.
    """

    kind = "vectors"

    def __init__(self, data: Dataset, users: Tensor, items: Tensor) -> None:
        super().__init__(data)
        self.users = users
        self.items = items

    def interest(self, users: Tensor, pairs: Pairs) -> Tensor:
        return pairs.dots(self.users.index_select(0, users), self.items)

    def state(self) -> dict[str, Any]:
        return {"users": self.users, "items": self.items}

    def item_vectors(self) -> Tensor:
        return self.items

    def arrays(self, users: Tensor, rule: Rule) -> dict[str, Tensor | float]:
        return interest_arrays(self.users[users], self.items)


class PopularityScorer(Scorer):
    """Gives every user the same `counts`."""

    kind = "popularity"
    has_ties = True

    def __init__(self, data: Dataset, counts: Tensor) -> None:
        super().__init__(data)
        self.counts = counts

    def interest(self, users: Tensor, pairs: Pairs) -> Tensor:
        return pairs.of_items(self.counts) + pairs.of_users(torch.zeros_like(users))

    def state(self) -> dict[str, Any]:
        return {"counts": self.counts}

    def for_histories(self, histories: Dataset, is_active: Tensor, scenario: str) -> Scorer:
        return PopularityScorer(histories, self.counts)
