"""What the training rows say of the items, with no model: counts, ages and each term's table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from recbole_pane.data.accounts import USUAL_QUANTILE, account_weights, ages
from recbole_pane.data.dataset import Dataset
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.order import in_sequence
from recbole_pane.data.signs import LIKE
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern, contains, row_offsets
from recbole_pane.ranking.features.description import Description, description_of

if TYPE_CHECKING:
    from recbole_pane.ranking.terms.base import Term

# In a user's sequence of likes, each counts this much beside the next, for so many places.
DECAY = 0.6
REACH = 10
# Beside a like, for any other row: it still shows that people are meeting the item.
_OTHER_ROW_WEIGHT = 0.3
_MILESTONES = 1000


@dataclass(frozen=True)
class TermSettings:
    """The model's settings of these names; properties/PANEGNN.yaml says what each one does."""

    prior_strength: float = 0.0
    personal_limit: float = 1.0
    trend_half_life: float = 0.02
    account_quantile: float = USUAL_QUANTILE


class ItemTables:
    """Each table is worked out when it is first asked for.

    Args:
        data: The training rows.
        settings: What shapes the terms.
        saved: An earlier `state` for the same rows.
    """

    def __init__(
        self, data: Dataset, settings: TermSettings, saved: Mapping[str, Any] | None = None
    ) -> None:
        self.data = data
        self.settings = settings
        self.has_times = data.events.times is not None
        self.has_catalogue = data.catalogue is not None
        self._tables = {name: _unpacked(table) for name, table in (saved or {}).items()}
        # What a model file keeps must not depend on what happens to have been asked for.
        self.kept = set(self._tables)

    def state(self) -> dict[str, Any]:
        return {name: _packed(self._tables[name]) for name in sorted(self.kept)}

    def complete(self, terms: Iterable["Term"]) -> None:
        """Work out now all that these `terms` need, so that `state` holds it."""
        needed = {term.name: self.of(term) for term in terms}
        if self.has_times:
            needed["milestones"] = self.milestones
        if self.has_catalogue:
            needed["row_counts"] = self.row_counts
        self.kept |= {name for name, table in needed.items() if table is not None}

    def of(self, term: "Term") -> Any:
        if term.name not in self._tables:
            self._tables[term.name] = term.table(self)
        return self._tables[term.name]

    @cached_property
    def _row_weights(self) -> Tensor:
        return account_weights(self.data.rows.users, self.settings.account_quantile)

    @cached_property
    def _first_times(self) -> Tensor:
        """Of each row's events. By the latest, a staple would look like a craze."""
        events = self.data.events
        times = self.data.rows.times
        assert times is not None and events.times is not None
        if len(events) == len(times):
            return times
        keys = self.data.rows.keys()
        places = torch.searchsorted(keys, events.keys()).clamp_(max=len(keys) - 1)
        own_times = torch.where(keys[places] == events.keys(), events.times, times.max())
        return times.scatter_reduce(0, places, own_times, "amin")

    @cached_property
    def _row_ages(self) -> Tensor:
        return ages(self._first_times, self._row_weights)

    @cached_property
    def likes_in_sequence(self) -> Interactions:
        """On the CPU."""
        likes = standing_likes(self.data).to("cpu")
        return likes[in_sequence(likes)]

    def recent_counts(self, half_life: float) -> Tensor:
        """Each item's rows, of which one counts half as much for each `half_life` of age."""
        rows = self.data.rows
        weights = self._row_weights * torch.where(rows.signs == LIKE, 1.0, _OTHER_ROW_WEIGHT)
        # The floor keeps the sums clear of denormal numbers, which are slow.
        weights *= torch.exp2((-self._row_ages / half_life).clamp(min=-60))
        return weights.new_zeros(self.data.n_items).index_add_(0, rows.items, weights)

    @property
    def milestones(self) -> Tensor:
        """The latest time in each of a thousand equal shares of the rows, oldest first."""
        if "milestones" not in self._tables:
            times = self._first_times
            shares = ((1 - self._row_ages) * _MILESTONES).long().clamp_(max=_MILESTONES - 1)
            latest = times.min().repeat(_MILESTONES).scatter_reduce_(0, shares, times, "amax")
            self._tables["milestones"] = latest.cummax(0).values
        return self._tables["milestones"]

    @property
    def row_counts(self) -> Tensor:
        """Two columns: each item's rows, and its likes and dislikes."""
        if "row_counts" not in self._tables:
            rows = self.data.rows
            items = rows.items, rows.items[rows.is_signed]
            counts = [each.bincount(minlength=self.data.n_items) for each in items]
            self._tables["row_counts"] = torch.stack(counts, dim=1).int()
        return self._tables["row_counts"]

    @property
    def description(self) -> Description:
        assert self.data.catalogue is not None
        return description_of(self.data.catalogue)

    @cached_property
    def catalogue_numbers(self) -> Tensor:
        """Each item's row in `description`, on the CPU. One that the catalogue lacks has 0."""
        assert self.data.catalogue is not None
        return torch.from_numpy(self.data.catalogue.rows_of(self.data.items) + 1)

    def most_alike(self) -> tuple[Tensor, Tensor]:
        """As `Description.nearest`, by the items' own numbers."""
        numbers = self.catalogue_numbers
        cosines, others = self.description.nearest
        items = torch.zeros(len(others), dtype=torch.int32)
        items[numbers] = torch.arange(len(numbers), dtype=torch.int32)
        items[0] = 0
        device = self.data.rows.users.device
        return cosines[numbers].to(device), items[others[numbers]].to(device)

    def age_of(self, times: Tensor) -> Tensor:
        """About what share of the rows came after each of `times`."""
        return 1 - torch.searchsorted(self.milestones, times, right=True) / _MILESTONES


def like_counts(data: Dataset) -> Tensor:
    rows = data.rows
    return rows.items[rows.signs == LIKE].bincount(minlength=data.n_items).float()


def standing_likes(data: Dataset) -> Interactions:
    """The events that are likes, of the pairs that have stayed likes."""
    if len(data.events) == len(data.rows):
        return data.rows.likes
    likes = data.events.likes
    return likes[contains(data.rows.likes.keys(), likes.keys())]


def by_user(rows: Interactions, values: Tensor, n_users: int) -> SparseMatrix:
    """A users × items matrix with the `values` of `rows`, which are in order of user."""
    return SparseMatrix(SparsePattern(row_offsets(rows.users, n_users), rows.items), values)


def _packed(table: Tensor | SparseMatrix) -> Tensor | list[Tensor]:
    if isinstance(table, SparseMatrix):
        return [table.pattern.offsets, table.pattern.columns, table.values]
    return table


def _unpacked(table: Tensor | list[Tensor]) -> Any:
    if isinstance(table, list):
        offsets, columns, values = table
        return SparseMatrix(SparsePattern(offsets, columns), values)
    return table
