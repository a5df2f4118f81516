"""The signed protocol: what each part of a split trains on, is judged by and has masked."""

from collections import Counter
from dataclasses import replace
from logging import getLogger
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.data.reading.atomic import WEIGHT_FIELD, read_interactions
from recbole_pane.data.repeats import superseded
from recbole_pane.data.signs import (
    DISLIKE,
    LIKE,
    SEEN,
    Thresholds,
    describe_scale,
    describe_signs,
)
from recbole_pane.data.splits import TEST, TRAIN, VALID, assign_fold, assign_parts
from recbole_pane.errors import PaneError
from recbole_pane.nn.division import NODE_WORK, UNDIVIDED, Division
from recbole_pane.nn.shard import Shard
from recbole_pane.nn.sparse.pattern import contains, pair_keys
from recbole_pane.protocol.columnar import ColumnarDataset
from recbole_pane.ranking.divided import all_rows
from recbole_pane.settings.needs import Needs
from recbole_pane.settings.schema import ProtocolSettings

logger = getLogger(__name__)

DISLIKED_FIELD = "disliked"


class SignedDataset(ColumnarDataset):
    """RecBole's data set, whose `build` returns three parts with the attributes below.

    Args:
        config: RecBole's config.
        frame: The reader's frame, in place of the data set's files.

    Attributes:
        rows: Every interaction of the part, whatever its sign.
        train_rows: The same of the training part.
        masked: What the part's evaluation hides.
        thresholds: What gave the ratings their signs.
        division: Which users this worker holds, where the workers have divided them.
    """

    division = UNDIVIDED
    _all_users: pa.Array | None = None  # their ids, where this worker has only some
    _are_all_likes = False
    part: int
    thresholds: Thresholds | None
    rows: Interactions
    train_rows: Interactions
    masked: Interactions

    def __init__(self, config: Config, frame: pd.DataFrame | None = None) -> None:
        self.protocol = ProtocolSettings.read(config)
        self.needs = Needs.of(config.model_class)
        self.rating_field = config["RATING_FIELD"]
        self._eval_args = config["eval_args"]
        self._is_log = False
        super().__init__(config, frame)

    @property
    def training_rows(self) -> Interactions:
        """What the model learns from: the likes, and the other rows that its class asks for."""
        return self.rows.for_training(self.needs.sign_aware, self.needs.uses_seen)

    @property
    def _needs_ratings(self) -> bool:
        return self.protocol.signed or self.needs.sign_aware or self.needs.predicts_ratings

    def _read(self, path: Path) -> pd.DataFrame:
        protocol = self.protocol
        required = [self.uid_field, self.iid_field]
        fits_a_log = protocol.dislike_threshold is None and protocol.like_threshold in (None, 1)
        if self.needs.predicts_ratings or (self._needs_ratings and not fits_a_log):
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
        table = self.inter_feat if among.all() else self.inter_feat[among]
        users = table[self.uid_field]
        items = table[self.iid_field]
        keep = np.ones_like(among)
        keep[among] = ~superseded(users, items, table.get(self.time_field))
        if keep.all():
            return keep
        if self._is_log:
            logger.info("%s repeats add weight to their pairs.", f"{(~keep).sum():,}")
            self._add_up_repeats(among, [users, items])
        else:
            logger.info("%s repeated ratings gave way to later ones.", f"{(~keep).sum():,}")
        self.inter_feat = self.inter_feat[keep].reset_index(drop=True)
        return keep

    def _add_up_repeats(self, among: np.ndarray, pairs: list[pd.Series]) -> None:
        if WEIGHT_FIELD not in self.inter_feat:
            self.inter_feat[WEIGHT_FIELD] = 1.0
            self.set_field_property(WEIGHT_FIELD, FeatureType.FLOAT, FeatureSource.INTERACTION, 1)
        amounts = self.inter_feat[WEIGHT_FIELD][among]
        totals = amounts.groupby(pairs, observed=True).transform("sum")
        self.inter_feat.loc[among, WEIGHT_FIELD] = totals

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

    def counter(self, field: str) -> Counter[int]:
        """Of a part's likes, so that popularity means the same whatever a model trains on."""
        if self.needs.sign_aware and DISLIKED_FIELD in self.inter_feat:
            likes = self.rows.likes
            columns = {self.uid_field: likes.users, self.iid_field: likes.items}
            if field in columns:
                return Counter(columns[field].long().numpy())
        return super().counter(field)

    def build(self, workers: Shard | None = None) -> list[Self]:
        """The training, validation and test parts.

        Args:
            workers: If given, the parts have only this worker's users, numbered from 0.
        """
        self._change_feat_format()
        parts = self.parts(self._assign(), workers)
        for line in parts[TRAIN].describe(parts):
            logger.info(line)
        return parts

    def parts(self, assigned: Tensor, workers: Shard | None = None) -> list[Self]:
        """The three parts, given the number of each row's part, and `workers` as for `build`."""
        self._change_feat_format()
        self.thresholds = self._settle_thresholds(assigned == TRAIN)
        if workers is None:
            return self._parts(assigned)
        users = self.inter_feat[self.uid_field]
        work = users.bincount(minlength=self.user_num) + NODE_WORK
        division = Division.balanced(work, workers, self.config["device"])
        if not division.is_divided:
            return self._parts(assigned)
        logger.info("The users are divided among %d workers.", workers.count)
        own = ((users >= division.users.start) & (users < division.users.stop)).nonzero()[:, 0]
        return self._of_own_users(own, division)._parts(assigned[own])

    def _of_own_users(self, index: Tensor, division: Division) -> Self:
        users = division.users
        own = self.copy(_take(self.inter_feat, index))
        own.inter_feat[self.uid_field] -= users.start
        own.division = division
        own.weights = None if self.weights is None else self.weights[index]
        own.times = None if self.times is None else self.times[index]
        own._all_users = self.names(self.uid_field)
        names = self.field2id_token[self.uid_field][users.start : users.stop].copy()
        own.field2id_token = self.field2id_token | {self.uid_field: names}
        # Training looks up no id, and a dictionary of them all is large.
        own.field2token_id = {}
        return own

    def _parts(self, assigned: Tensor) -> list[Self]:
        indices = [(assigned == part).nonzero()[:, 0] for part in (TRAIN, VALID, TEST)]
        train = self._part(TRAIN, indices[TRAIN], None)
        valid = self._part(VALID, indices[VALID], train.masked)
        known = train.masked
        if self.protocol.test_masks_valid and len(indices[TEST]):
            known = known.joined(valid.rows.masked)
        parts = [train, valid, self._part(TEST, indices[TEST], known)]
        for part in parts:
            part.train_rows = train.rows
        return parts

    def _assign(self) -> Tensor:
        protocol = self.protocol
        if protocol.benchmark_filename is not None:
            if protocol.folds:
                raise PaneError("folds cannot be used with the ready splits of benchmark_filename.")
            return torch.repeat_interleave(torch.tensor(self.file_size_list))
        if protocol.folds:
            order = self._order("RO")
            parts = assign_fold(len(order), protocol.fold, protocol.folds)
        else:
            order = self._order(self._eval_args["order"])
            users = self.inter_feat[self.uid_field].int().index_select(0, order)
            parts = assign_parts(users, self._eval_args)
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

    def _settle_thresholds(self, is_train: Tensor) -> Thresholds | None:
        if not is_train.any():
            raise PaneError("The training part is empty.")
        if self.needs.predicts_ratings or not self._needs_ratings:
            return None
        protocol = self.protocol
        ratings = self.inter_feat[self.rating_field].numpy()[is_train.numpy()]
        thresholds = Thresholds.settle(
            ratings, protocol.like_threshold, protocol.dislike_threshold, protocol.seen_rating
        )
        if not (thresholds.signs(ratings) == LIKE).any():
            raise PaneError(
                f"There are no likes to train on: the ratings are {describe_scale(ratings)}, and "
                f"like_threshold is {thresholds.like:g}."
            )
        return thresholds

    def _part(self, part: int, index: Tensor, masked: Interactions | None) -> Self:
        if masked is not None and self.protocol.benchmark_filename and self.protocol.signed:
            index = self._without_known_pairs(index, masked)
        table = _take(self.inter_feat, index)
        users = table[self.uid_field].int()
        ratings = table.interaction.get(self.rating_field, torch.ones(len(users)))
        signs = torch.full_like(users, LIKE, dtype=torch.int8)
        if self.thresholds and (self.protocol.signed or part == TRAIN):
            signs = torch.from_numpy(self.thresholds.signs(ratings.numpy()))
        weights = None if self.weights is None else self.weights.index_select(0, index)
        times = None if self.times is None else self.times.index_select(0, index)
        rows = Interactions(users, table[self.iid_field].int(), ratings, signs, weights, times)
        dataset = self._holding(part, table, rows)
        dataset.masked = dataset.rows.masked if masked is None else masked
        return dataset

    def _without_known_pairs(self, index: Tensor, known: Interactions) -> Tensor:
        users, items = (self.inter_feat[field][index] for field in (self.uid_field, self.iid_field))
        is_known = contains(known.keys(), pair_keys(users, items))
        if is_known.any():
            logger.warning(
                "%d held-out ratings repeat a pair of an earlier part, and are left out.",
                is_known.sum(),
            )
        return index[~is_known]

    def _holding(self, part: int, table: Interaction, rows: Interactions) -> Self:
        """A part whose `inter_feat` has only what is trained on, or is ground truth."""
        learns_signs = self.needs.sign_aware and part == TRAIN
        if learns_signs:
            table[DISLIKED_FIELD] = rows.signs == DISLIKE
        keep = rows.is_training_row(learns_signs, self.needs.uses_seen and part == TRAIN)
        dataset = self.copy(table if keep.all() else _take(table, keep.nonzero()[:, 0]))
        dataset.part = part
        dataset.rows = rows.in_order()
        dataset.times = dataset.weights = None
        return dataset

    def with_valid(self, valid: "SignedDataset") -> Self:
        """This training part and the validation part as one, to refit on."""
        rows = self.rows.joined(valid.rows)
        if self.thresholds and not self.protocol.signed:
            rows = replace(
                rows, signs=torch.from_numpy(self.thresholds.signs(rows.ratings.numpy()))
            )
        return self._training_on(rows)

    def with_all_as_likes(self) -> Self:
        """This training part, for a model that is to count every rating as a like."""
        blind = self.copy(self.inter_feat)
        blind._are_all_likes = True
        return blind._training_on(self.rows)

    def _training_on(self, rows: Interactions) -> Self:
        if self._are_all_likes:
            rows = replace(rows, signs=rows.signs.masked_fill(rows.signs != SEEN, LIKE))
        columns = {self.uid_field: rows.users.long(), self.iid_field: rows.items.long()}
        dataset = self._holding(
            TRAIN, Interaction(columns | {self.rating_field: rows.ratings}), rows
        )
        dataset.train_rows = dataset.rows
        dataset.masked = dataset.rows.masked
        return dataset

    def identity(self) -> dict[str, Any]:
        """What a model file records of its training rows and their ids, over all the workers."""
        users = self.names(self.uid_field) if self._all_users is None else self._all_users
        rows = all_rows(self.numbered_in_full(replace(self.rows, times=None)), self.division)
        return {
            "users": users,
            "items": self.names(self.iid_field),
            "fingerprint": rows.fingerprint(),
        }

    def numbered_in_full(self, rows: Interactions) -> Interactions:
        """This worker's `rows`, with each user's number among those of all the workers."""
        if not self.division.is_divided:
            return rows
        return replace(rows, users=rows.users + self.division.users.start)

    def describe(self, parts: list[Self]) -> list[str]:
        """The protocol in force, what the model learns from, and each part's counts."""
        if self.needs.predicts_ratings:
            lines = ["Protocol: rating prediction on the raw scale."]
        elif self.protocol.signed:
            learnt = (
                "likes and dislikes" if self.needs.sign_aware else "likes: it is not sign_aware"
            )
            lines = [
                f"Protocol: signed ({self.thresholds}). Only held-out likes are hits.",
                f"The model trains on the {learnt}.",
            ]
        else:
            lines = ["Protocol: RecBole's stock one. Every held-out rating is a hit."]
        for name, part in zip(("train", "valid", "test"), parts, strict=True):
            has_signs = self.thresholds and (self.protocol.signed or part.part == TRAIN)
            if has_signs:
                counts = describe_signs(self.division.concatenate(part.rows.signs).numpy())
            else:
                counts = f"{self.division.total(len(part)):,} rows"
            lines.append(f"{name}: {counts}")
        return lines


def _take(table: Interaction, index: Tensor) -> Interaction:
    # Interaction's own indexing goes through a Python list.
    return Interaction({name: table[name].index_select(0, index) for name in table})
