"""Training batches, made on the device."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from recbole.data.interaction import Interaction

from recbole_pane.data.signs import DISLIKE
from recbole_pane.nn.losses.sampling import UnratedSampler, popularity
from recbole_pane.protocol.dataset import DISLIKED_FIELD, SignedDataset
from recbole_pane.protocol.eval_loaders import Loader


class WholePassLoader(Loader):
    """One batch that names only the users, and stands for all of their ratings."""

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Interaction]:
        yield Interaction({self.uid_field: torch.arange(self.dataset.user_num, device=self.device)})


class Negatives(NamedTuple):
    field: str
    per_rating: int
    popularity_power: float


class PairLoader(Loader):
    """The training rows, each with any `negatives`: items that its user lacks."""

    def __init__(
        self,
        dataset: SignedDataset,
        device: torch.device,
        batch_size: int,
        shuffle: bool,
        negatives: Negatives | None,
    ) -> None:
        super().__init__(dataset, device)
        rows = dataset.training_rows.to(device)
        self._rows = rows
        self._shuffle = shuffle
        self._negatives = negatives
        self._repeats = negatives.per_rating if negatives else 1
        self.step = max(1, batch_size // self._repeats) * self._repeats
        if negatives:
            weights = popularity(rows.items, dataset.item_num, negatives.popularity_power)
            excluded = rows.users, rows.items, dataset.user_num
            if dataset.protocol.repeatable:
                # As in RecBole, a negative need only differ from its row's own item.
                items = torch.arange(dataset.item_num, device=device)
                excluded = items, items, dataset.item_num
            self._unrated = UnratedSampler(*excluded, weights)

    def __len__(self) -> int:
        return -(-len(self._rows) * self._repeats // self.step)

    def __iter__(self) -> Iterator[Interaction]:
        arrange = torch.randperm if self._shuffle else torch.arange
        order = arrange(len(self._rows), device=self.device).repeat_interleave(self._repeats)
        rows = self._rows[order]
        columns = {self.uid_field: rows.users.long(), self.iid_field: rows.items.long()}
        columns[self.dataset.rating_field] = rows.ratings
        if self._negatives:
            owners = rows.items if self.dataset.protocol.repeatable else rows.users
            columns[self._negatives.field] = self._unrated.draw(owners, 1)[:, 0]
        if self.dataset.traits.sign_aware:
            columns[DISLIKED_FIELD] = rows.signs == DISLIKE
        for batch in zip(*(column.split(self.step) for column in columns.values()), strict=True):
            yield Interaction(dict(zip(columns, batch, strict=True)))
