"""Atomic files under the signed protocol: raw ratings, each pair once, and the split."""

from dataclasses import replace
from logging import getLogger
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from recbole.config import Config
from recbole.utils import FeatureSource, FeatureType
from torch import Tensor

from recbole_pane.data.catalogue import Catalogue
from recbole_pane.data.dataset import Dataset
from recbole_pane.data.events import order_of, standing_of
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.reading.atomic import WEIGHT_FIELD, read_interactions
from recbole_pane.data.reading.catalogue import read_catalogue
from recbole_pane.data.reading.layout import Layout
from recbole_pane.data.signs import LIKE, Thresholds, check_has_likes
from recbole_pane.data.splits import (
    TEST,
    TRAIN,
    VALID,
    assign_fold,
    assign_parts,
    continues_each_history,
)
from recbole_pane.data.times import as_nanoseconds
from recbole_pane.errors import PaneError
from recbole_pane.nn.shard import Shard
from recbole_pane.nn.sparse.pattern import contains
from recbole_pane.protocol.columnar import ColumnarDataset
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.protocol.parts import log_parts, split_into_parts
from recbole_pane.settings.schema import ProtocolSettings
from recbole_pane.settings.traits import ModelTraits

logger = getLogger(__name__)

_LEFT_OUT = -1  # in place of a part
_SEQUENCES = (FeatureType.TOKEN_SEQ, FeatureType.FLOAT_SEQ)


class RatingFiles(ColumnarDataset):
    """What RecBole's `create_dataset` gives under our protocol."""

    _catalogue: Catalogue | None = None

    def __init__(self, config: Config) -> None:
        self.protocol = ProtocolSettings.read(config)
        self.traits = ModelTraits.of(config.model_class)
        self.rating_field = config["RATING_FIELD"]
        self._is_log = False
        super().__init__(config)

    @property
    def _needs_ratings(self) -> bool:
        return self.protocol.signed or self.traits.sign_aware or self.traits.predicts_ratings

    def build(self, workers: Shard | None = None) -> list[SignedDataset]:
        """The training, validation and test parts: with `workers`, of this one's users."""
        self._change_feat_format()
        assigned = self._assign()
        data = self._as_dataset(assigned == TRAIN)
        if self.protocol.benchmark_filename and self.protocol.signed:
            self._leave_out_masked_pairs(assigned, data.events)
        parts = split_into_parts(SignedDataset(self.config, data, self), assigned, workers)
        train, valid, _ = parts
        n_other = train.division.total(not continues_each_history(train.rows, valid.rows))
        valid.is_sequential = n_other == 0
        if valid.is_sequential and self.protocol.test_masks_valid:
            train.test_history = train.data_with(valid)
        log_parts(parts)
        return parts

    def _assign(self) -> Tensor:
        """The part of each row."""
        protocol = self.protocol
        if protocol.benchmark_filename is not None:
            if protocol.folds:
                raise PaneError("folds cannot be used with the ready splits of benchmark_filename.")
            return torch.repeat_interleave(torch.tensor(self.file_size_list))
        if protocol.folds:
            order = self._order("RO")
            parts = assign_fold(len(order), protocol.fold, protocol.folds)
        else:
            eval_args = self.config["eval_args"]
            order = self._order(eval_args["order"])
            users = self.inter_feat[self.uid_field].int().index_select(0, order)
            parts = assign_parts(users, eval_args)
        # Back in the order of the file, which later steps read much faster than a shuffle.
        return torch.empty_like(parts).scatter_(0, order, parts)

    def _order(self, kind: str) -> Tensor:
        if kind == "RO":
            generator = torch.Generator().manual_seed(self.protocol.seed_of_split)
            return torch.randperm(len(self), generator=generator)
        if kind != "TO":
            raise PaneError(f"eval_args: order is {kind!r}, but must be RO or TO.")
        if self.times is None:
            raise PaneError(f"eval_args: order TO needs a {self.time_field!r} column.")
        return self.times.argsort(stable=True)

    def _as_dataset(self, is_train: Tensor) -> Dataset:
        """The rows of `inter_feat`, in its order. The training rows alone decide the thresholds."""
        if not is_train.any():
            raise PaneError("The training part is empty.")
        table = self.inter_feat
        users, items = (table[field].int() for field in (self.uid_field, self.iid_field))
        ratings = table.interaction.get(self.rating_field, torch.ones(len(users)))
        thresholds = None
        signs = torch.full_like(users, LIKE, dtype=torch.int8)
        if self._needs_ratings and not self.traits.predicts_ratings:
            protocol = self.protocol
            trained = ratings.numpy()[is_train.numpy()]
            thresholds = Thresholds.for_scale(
                trained, protocol.like_threshold, protocol.dislike_threshold, protocol.seen_rating
            )
            check_has_likes(thresholds, trained)
            signs = torch.from_numpy(thresholds.signs(ratings.numpy()))
        events = Interactions(users, items, ratings, signs, self.weights, self.times)
        ids = self._ids(self.uid_field), self._ids(self.iid_field)
        return Dataset(*ids, events, thresholds, self._catalogue)

    def _leave_out_masked_pairs(self, assigned: Tensor, events: Interactions) -> None:
        for part in (VALID, TEST):
            is_masking = assigned == TRAIN
            if part == TEST and self.protocol.test_masks_valid:
                is_masking |= assigned == VALID
            # NumPy sorts many times faster than PyTorch.
            masked = torch.from_numpy(np.sort(events[is_masking].masked.keys().numpy()))
            index = (assigned == part).nonzero()[:, 0]
            repeats = index[contains(masked, events[index].keys())]
            assigned[repeats] = _LEFT_OUT
            if len(repeats):
                logger.warning(
                    "%d held-out ratings repeat a pair of an earlier part, and are left out.",
                    len(repeats),
                )

    def _read(self, path: Path) -> pd.DataFrame:
        protocol = self.protocol
        required = [self.uid_field, self.iid_field]
        fits_a_log = protocol.dislike_threshold is None and protocol.like_threshold in (None, 1)
        if self.traits.predicts_ratings or (self._needs_ratings and not fits_a_log):
            required.append(self.rating_field)
        frame = read_interactions(
            path, self._fields(), required, asks_about_rating=self._needs_ratings
        )
        if self._needs_ratings and self.rating_field not in frame:
            logger.info("%s has no rating column, so it is a log of likes.", path)
            self._is_log = True
            frame[self.rating_field] = 1.0
        return frame

    def _remove_duplication(self) -> None:
        if self.config["rm_dup_inter"] is not None or not self._needs_ratings:
            return super()._remove_duplication()
        self._keep_latest(np.ones(len(self.inter_feat), dtype=bool))

    def _remap_ID_all(self) -> None:
        # The filters have run, and the items' cells are about to become numbers.
        if self.item_feat is not None and self.traits.uses_catalogue:
            columns = {
                f"{field}:{self.field2type[field].value}": (
                    cells.map(_joined) if self.field2type[field] in _SEQUENCES else cells
                )
                for field, cells in self.item_feat.items()
            }
            layout = Layout(item=f"{self.iid_field}:token")
            self._catalogue = read_catalogue(pd.DataFrame(columns), layout)
        super()._remap_ID_all()

    def _data_processing(self) -> None:
        if self.benchmark_filename_list is not None:
            if len(self.benchmark_filename_list) != 3:
                raise PaneError("benchmark_filename must name three parts: train, valid and test.")
            if self._needs_ratings:
                self._merge_repeats_in_files()
        super()._data_processing()

    def _merge_repeats_in_files(self) -> None:
        files = np.repeat([TRAIN, VALID, TEST], self.file_size_list)
        for part in (TRAIN, VALID, TEST):
            files = files[self._keep_latest(files == part)]
        self.file_size_list = np.bincount(files, minlength=3).tolist()

    def _keep_latest(self, among: np.ndarray) -> np.ndarray:
        """Of the rows `among`, leave each pair's standing one. Returns which rows are left."""
        table = self.inter_feat if among.all() else self.inter_feat[among]
        events = self._events_of(table)
        order = order_of(events)
        places, weights = standing_of(events[order])
        n_repeats = len(events) - len(places)
        if not n_repeats:
            return np.ones_like(among)
        standing = np.flatnonzero(among)[order[places].numpy()]
        keep = ~among
        keep[standing] = True
        if self._is_log:
            logger.info("%s repeats add weight to their pairs.", f"{n_repeats:,}")
            self.set_field_property(WEIGHT_FIELD, FeatureType.FLOAT, FeatureSource.INTERACTION, 1)
            totals = np.ones(len(keep)) * np.asarray(self.inter_feat.get(WEIGHT_FIELD, 1))
            totals[standing] = 1 if weights is None else weights.numpy()
            self.inter_feat[WEIGHT_FIELD] = totals
        else:
            logger.info("%s repeated ratings gave way to later ones.", f"{n_repeats:,}")
        self.inter_feat = self.inter_feat[keep].reset_index(drop=True)
        return keep

    def _events_of(self, table: pd.DataFrame) -> Interactions:
        """Enough to say which stand. Ids are not numbered yet, nor the thresholds chosen."""
        users, items = (
            torch.tensor(table[field].cat.codes.to_numpy(np.int32))
            for field in (self.uid_field, self.iid_field)
        )
        ratings = table[self.rating_field].to_numpy(np.float32)
        signs = Thresholds(-np.inf, seen=self.protocol.seen_rating).signs(ratings)
        events = Interactions(users, items, torch.tensor(ratings), torch.from_numpy(signs))
        if self.time_field in table:
            times = as_nanoseconds(table[self.time_field].to_numpy())
            events = replace(events, times=torch.tensor(times))
        if self._is_log and WEIGHT_FIELD in table:
            events = replace(events, weights=torch.tensor(table[WEIGHT_FIELD].to_numpy(np.float32)))
        return replace(events, counts=events.amounts) if self._is_log else events

    def _set_label_by_threshold(self) -> None:
        if self._needs_ratings and self.config["threshold"] is not None:
            raise PaneError("threshold would delete the ratings. Use like_threshold instead.")
        super()._set_label_by_threshold()

    def _normalize(self) -> None:
        # Thresholds and predictions are on the raw scale.
        raw = self.inter_feat.get(self.rating_field)
        super()._normalize()
        if self._needs_ratings:
            self.inter_feat[self.rating_field] = raw


def _joined(values: np.ndarray) -> str:
    return " ".join(map(str, values))
