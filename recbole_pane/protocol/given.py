"""The adapter of `fit` and `update`, whose data set is handed over and not read from files."""

from dataclasses import replace
from typing import Self

import torch
from recbole.config import Config
from recbole.utils import FeatureSource, FeatureType
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import (
    LIKE,
)
from recbole_pane.data.splits import (
    TRAIN,
)
from recbole_pane.errors import PaneError
from recbole_pane.nn.sparse.pattern import contains
from recbole_pane.protocol.columnar import NONE_LEFT
from recbole_pane.protocol.dataset import SignedDataset


class GivenDataset(SignedDataset):
    """It is split by event, so a pair can have events in the training and the validation part.

    Args:
        config: RecBole's config.
        data: Stands in for the files.

    Attributes:
        whole: The events of all the parts, of this worker's users.
    """

    def __init__(self, config: Config, data: Dataset) -> None:
        self.whole = data
        super().__init__(config)

    def _from_scratch(self) -> None:
        self._get_preset()
        self._get_field_from_config()
        self.whole = self._core_of(self.whole)
        self.thresholds = self.whole.thresholds
        self.user_feat = self.item_feat = None
        self.feat_name_list = ["inter_feat"]
        self.set_field_property(self.rating_field, FeatureType.FLOAT, FeatureSource.INTERACTION, 1)
        for field, ids, source in (
            (self.uid_field, self.whole.users, FeatureSource.USER_ID),
            (self.iid_field, self.whole.items, FeatureSource.ITEM_ID),
        ):
            self.set_field_property(field, FeatureType.TOKEN, source, 1)
            self._name(field, ids.text_array.to_numpy(zero_copy_only=False))

    def _core_of(self, data: Dataset) -> Dataset:
        rows = data.rows
        is_in_core = torch.from_numpy(self._is_in_core(rows.users.numpy(), rows.items.numpy()))
        if not is_in_core.any():
            raise PaneError(NONE_LEFT)
        if is_in_core.all():
            return data
        return data.keeping(contains(rows[is_in_core].keys(), data.events.keys()))

    def _of_own_users(self, share: Dataset, index: Tensor, first_user: int) -> Self:
        own = self.copy(None)
        own.whole = share
        return own

    def _part(self, part: int, whole: Dataset, index: Tensor, masked: Interactions | None) -> Self:
        is_all = len(index) == len(whole.events)
        data = whole if is_all else whole.with_events(whole.events[index])
        rows = data.rows
        if masked is not None:
            rows = rows[~contains(masked.keys(), rows.keys())]
        if part != TRAIN and not self.protocol.signed:
            rows = replace(rows, signs=torch.full_like(rows.signs, LIKE))
        return self._holding(part, data, self._with_hits(part, rows), masked)

    def data_with(self, valid: SignedDataset) -> Dataset:
        return self.whole
