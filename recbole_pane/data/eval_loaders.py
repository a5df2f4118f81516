"""Evaluation batches, in the forms that RecBole's trainer expects, made on the device."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from recbole.data.dataloader import FullSortEvalDataLoader
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_pane.data.held_out import HeldOut, ItemLists
from recbole_pane.data.splits import VALID
from recbole_pane.nn.blocks import users_at_once
from recbole_pane.nn.losses.sampling import UnratedSampler, popularity
from recbole_pane.nn.sparse.pattern import contains

_PAIRS_AT_ONCE = 4096


class Loader:
    """What RecBole reads off any loader. Its own constructors loop over rows, so none is called."""

    is_sequential = False

    def __init__(self, config: Any, dataset: Any, sampler: None, shuffle: bool = False) -> None:
        self.config, self._dataset, self.shuffle = config, dataset, shuffle
        self.uid_field, self.iid_field = dataset.uid_field, dataset.iid_field
        self.device = config["device"]

    @property
    def dataset(self) -> Any:
        return self._dataset


class RankingLoader(Loader):
    """Batches of users. Each carries `held_out` and `users` along, for the signed metrics."""

    @cached_property
    def held_out(self) -> HeldOut:
        rows, masked = self._dataset.rows, self._dataset.masked
        if not self.config["signed"]:
            masked = masked[~contains(rows.keys(), masked.keys())]
        return HeldOut.of(rows, masked, self._dataset.user_num, self.device)

    @property
    def step(self) -> int:
        n_items, scores = self._dataset.item_num, self.config["eval_batch_size"]
        return max(1, scores // n_items) if scores else users_at_once(n_items, self.device)

    def __len__(self) -> int:
        return -(-len(self.held_out.users) // self.step)

    def __iter__(self) -> Iterator[tuple[Interaction, Any, Tensor, Tensor]]:
        for users in self.held_out.users.split(self.step) if len(self) else ():
            batch, index = self._batch(users)
            batch.held_out, batch.users = self.held_out, users
            yield batch, index, *self.held_out.likes.of(users)

    def _batch(self, users: Tensor) -> tuple[Interaction, Any]:
        raise NotImplementedError

    def hide(self, scores: Tensor, batch: Any) -> None:
        """Put −inf on what is not a candidate, in the batch's users × all items."""
        raise NotImplementedError

    def restricted(self, positions: Tensor | slice) -> Self:
        """A loader for some of this one's users."""
        loader = copy.copy(self)
        loader.held_out = replace(self.held_out, users=self.held_out.users[positions])
        return loader

    def _with_features(self, columns: dict[str, Tensor]) -> Interaction:
        if self._dataset.user_feat is None and self._dataset.item_feat is None:
            return Interaction(columns)
        return self._dataset.join(Interaction(columns).cpu())


class FullLoader(RankingLoader, FullSortEvalDataLoader):
    """Every item is a candidate, but for the masked ones."""

    def _batch(self, users: Tensor) -> tuple[Interaction, Any]:
        return self._with_features({self.uid_field: users}), self.held_out.masked.of(users)

    def hide(self, scores: Tensor, batch: Any) -> None:
        scores[:, 0] = scores[batch[1]] = -torch.inf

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
    pieces = lists.rows.items.long().cpu().split(lists.offsets.diff().tolist())
    return np.fromiter(pieces, dtype=object, count=len(pieces))


class SampledLoader(RankingLoader):
    """RecBole's uniN and popN: the held-out ratings, and N unrated items for each like.

    The draws depend on the split alone, so every model and every epoch meets the same ones.
    """

    def __init__(self, config: Any, dataset: Any, sampler: None, shuffle: bool = False) -> None:
        super().__init__(config, dataset, sampler, shuffle)
        sampling = config[
            "valid_neg_sample_args" if dataset.part == VALID else "test_neg_sample_args"
        ]
        known = dataset.masked.joined(dataset.rows)
        power = 1.0 if sampling["distribution"] == "popularity" else 0.0
        weights = popularity(dataset.train_rows.items, dataset.item_num, power)
        unrated = UnratedSampler(known.users, known.items, dataset.user_num, weights)
        self._draws_per_like = count = sampling["sample_num"]
        generator = torch.Generator().manual_seed(dataset.split_seed)
        blocks = dataset.rows.likes.users.split(_PAIRS_AT_ONCE)
        draws = [unrated.draw(users, count, generator).int() for users in blocks]
        self._negatives = torch.cat(draws).to(self.device)

    def _batch(self, users: Tensor) -> tuple[Interaction, Any]:
        positions, places = self.held_out.likes.places(users)
        drawn = positions.repeat_interleave(self._draws_per_like), self._negatives[places].flatten()
        pairs = [self.held_out.likes.of(users), self.held_out.dislikes.of(users), drawn]
        positions, items = (torch.cat(column) for column in zip(*pairs, strict=True))
        positions, items = positions[items > 0], items[items > 0]
        columns = {self.uid_field: users[positions], self.iid_field: items}
        return self._with_features(columns), positions

    def hide(self, scores: Tensor, batch: Any) -> None:
        candidates = batch[1], batch[0][self.iid_field].to(scores.device)
        kept = scores[candidates]
        scores.fill_(-torch.inf)[candidates] = kept


class RatingLoader(Loader):
    """Held-out pairs with their ratings as labels, for RMSE and MAE."""

    def __len__(self) -> int:
        return -(-len(self._dataset.rows) // _PAIRS_AT_ONCE)

    def __iter__(self) -> Iterator[tuple[Interaction, None, None, None]]:
        for start in range(0, len(self._dataset.rows), _PAIRS_AT_ONCE):
            rows = self._dataset.rows[start : start + _PAIRS_AT_ONCE]
            columns = {self.uid_field: rows.users.long(), self.iid_field: rows.items.long()}
            yield (
                Interaction(columns | {self.config["LABEL_FIELD"]: rows.ratings}),
                None,
                None,
                None,
            )
