"""Evaluation batches, in the forms that RecBole's trainer expects, made on the device."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import torch
from recbole.data.dataloader import AbstractDataLoader, FullSortEvalDataLoader
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.data.splits import TEST
from recbole_pane.nn.blocks import users_at_once
from recbole_pane.nn.losses.sampling import UnratedSampler, popularity
from recbole_pane.nn.sparse.pattern import contains, row_offsets, spread
from recbole_pane.protocol.dataset import AT_TEST_FIELD, SignedDataset

# RecBole's autoencoders score every item for each pair, so a batch has few pairs.
PAIRS_AT_ONCE = 4096


class Loader:
    """What RecBole reads off any loader. Its own constructors loop over rows, so none is called."""

    is_sequential = False

    def __init__(self, dataset: SignedDataset, device: torch.device) -> None:
        self.dataset = self._dataset = dataset
        self.uid_field = dataset.uid_field
        self.iid_field = dataset.iid_field
        self.device = device


# Ours, or one of RecBole's.
AnyLoader: TypeAlias = Loader | AbstractDataLoader


class UserBatch(Interaction):
    """A batch that knows its users and their held-out rows, for the signed metrics."""

    held_out: HeldOut
    users: Tensor


class RankingBatch(NamedTuple):
    interaction: UserBatch
    index: tuple[Tensor, Tensor] | Tensor  # type: ignore[assignment]
    # RecBole counts a batch's users by its last positive, so each is given the padding item.
    # `SignedCollector` takes the true ones from `held_out`.
    positive_users: Tensor
    positive_items: Tensor


class RankingLoader(Loader):
    """Batches of users, with `batch_scores` scores in each or as many as suit the device."""

    def __init__(
        self, dataset: SignedDataset, device: torch.device, batch_scores: int | None
    ) -> None:
        super().__init__(dataset, device)
        self.step = users_at_once(dataset.item_num, device)
        if batch_scores:
            self.step = max(1, batch_scores // dataset.item_num)

    @cached_property
    def held_out(self) -> HeldOut:
        rows = self.dataset.rows
        masked = self.dataset.masked
        if self.dataset.protocol.repeatable:
            masked = masked[:0]
        if not self.dataset.protocol.signed:
            masked = masked[~contains(rows.keys(), masked.keys())]
        lists = ItemLists(masked.to(self.device), self.dataset.user_num)
        return HeldOut.of(rows.to(self.device), lists)

    def __len__(self) -> int:
        return -(-len(self.held_out.users) // self.step) if len(self.dataset) else 0

    def __bool__(self) -> bool:
        """Whether any worker has something to judge."""
        return self.dataset.division.total(len(self)) > 0

    @property
    def n_users(self) -> int:
        """Those that are judged, by all the workers."""
        return self.dataset.division.total(len(self.held_out.users))

    def sample(self, n_users: int) -> Self:
        """A loader for at most this many users: the same ones, however they are divided."""
        n_all = self.n_users
        if n_users >= n_all:
            return self
        own = self.dataset.division.place(len(self.held_out.users))
        everyone = replace(self.held_out, users=torch.arange(n_all, device=self.device))
        places = everyone.sample(n_users, self.dataset.protocol.seed_of_split).users
        places = places[(places >= own.start) & (places < own.stop)]
        return self.with_held_out(self.held_out.restricted(places - own.start))

    def __iter__(self) -> Iterator[RankingBatch]:
        for users in self.held_out.users.split(self.step) if len(self) else ():
            columns, index = self._batch(users)
            if self.dataset.part == TEST:
                columns[AT_TEST_FIELD] = torch.ones_like(columns[self.uid_field], dtype=torch.bool)
            batch = UserBatch(self._with_features(columns))
            batch.held_out = self.held_out
            batch.users = users
            positions = torch.arange(len(users), device=users.device)
            yield RankingBatch(batch, index, positions, torch.zeros_like(users))

    def _batch(self, users: Tensor) -> tuple[dict[str, Tensor], tuple[Tensor, Tensor] | Tensor]:
        raise NotImplementedError

    def n_candidates(self) -> Tensor:
        """How many items are ranked for each of the users."""
        held_out = self.held_out
        return self.dataset.item_num - 1 - held_out.masked.sizes[held_out.users]

    def with_held_out(self, held_out: HeldOut) -> Self:
        """A loader for some of this one's users."""
        loader = copy.copy(self)
        loader.held_out = held_out
        return loader

    def _with_features(self, columns: dict[str, Tensor]) -> dict[str, Tensor]:
        if self.dataset.user_feat is None and self.dataset.item_feat is None:
            return columns
        return self.dataset.join(Interaction(columns).cpu()).interaction


class FullLoader(RankingLoader, FullSortEvalDataLoader):
    """Every item is a candidate, but for the masked ones."""

    def _batch(self, users: Tensor) -> tuple[dict[str, Tensor], tuple[Tensor, Tensor]]:
        return {self.uid_field: users}, self.held_out.masked.of(users)

    @property
    def uid_list(self) -> Tensor:
        return self.held_out.users.cpu()

    @cached_property
    def uid2history_item(self) -> np.ndarray:
        return _by_user(self.held_out.masked)

    @cached_property
    def uid2positive_item(self) -> np.ndarray:
        return _by_user(self.held_out.likes)


def _by_user(lists: ItemLists) -> np.ndarray:
    """The layout that RecBole's `case_study` reads."""
    pieces = lists.rows.items.long().cpu().split(lists.sizes.tolist())
    return np.fromiter(pieces, dtype=object, count=len(pieces))


class SampledLoader(RankingLoader):
    """RecBole's uniN and popN: the held-out ratings, and N unrated items for each like.

    A user with no like gets N too. The draws depend on the split alone, so every model and every
    epoch meets the same ones.
    """

    def __init__(
        self,
        dataset: SignedDataset,
        device: torch.device,
        batch_scores: int | None,
        n_draws: int,
        by_popularity: bool,
    ) -> None:
        super().__init__(dataset, device, batch_scores)
        known = dataset.rows if dataset.protocol.repeatable else dataset.masked.joined(dataset.rows)
        weights = popularity(dataset.train_rows.items, dataset.item_num, float(by_popularity))
        unrated = UnratedSampler(known.users, known.items, dataset.user_num, weights)
        generator = torch.Generator().manual_seed(dataset.protocol.seed_of_split)
        without_likes = self.held_out.users[self.held_out.likes.sizes[self.held_out.users] == 0]
        owners = torch.cat([dataset.rows.likes.users, without_likes.int().cpu()])
        draws = [
            unrated.draw(some, n_draws, generator).int() for some in owners.split(PAIRS_AT_ONCE)
        ]
        owners, order = owners.sort(stable=True)
        self._draws = torch.cat(draws)[order].to(device)
        self._offsets = row_offsets(owners, dataset.user_num).to(device)

    def n_candidates(self) -> Tensor:
        """An item that was drawn twice counts twice."""
        sizes = self.held_out.signed.sizes + self._offsets.diff() * self._draws.shape[1]
        return torch.minimum(sizes[self.held_out.users], super().n_candidates())

    def _batch(self, users: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        owners, places = spread(self._offsets[users], self._offsets.diff()[users])
        drawn = owners.repeat_interleave(self._draws.shape[1]), self._draws[places].flatten()
        pairs = [self.held_out.likes.of(users), self.held_out.dislikes.of(users), drawn]
        positions, items = (torch.cat(column) for column in zip(*pairs, strict=True))
        positions = positions[items > 0]
        return {self.uid_field: users[positions], self.iid_field: items[items > 0]}, positions


class RatingLoader(Loader):
    """Held-out pairs with their ratings as labels, for RMSE and MAE."""

    def __len__(self) -> int:
        return -(-len(self.dataset.rows) // PAIRS_AT_ONCE)

    def __iter__(self) -> Iterator[tuple[Interaction, None, None, None]]:
        for start in range(0, len(self.dataset.rows), PAIRS_AT_ONCE):
            rows = self.dataset.rows[start : start + PAIRS_AT_ONCE]
            columns = {self.uid_field: rows.users.long(), self.iid_field: rows.items.long()}
            columns[self.dataset.label_field] = rows.ratings
            yield Interaction(columns), None, None, None
