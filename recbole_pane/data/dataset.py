"""The signed protocol: what each part of a split trains on, is judged by and has masked."""

from logging import getLogger
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_pane.data.loading import ColumnarDataset
from recbole_pane.data.repeats import superseded
from recbole_pane.data.rows import Rows
from recbole_pane.data.signs import LIKE, NEUTRAL, Thresholds, describe_scale, describe_signs
from recbole_pane.data.splits import TEST, TRAIN, VALID, assign_fold, assign_parts
from recbole_pane.errors import PaneError
from recbole_pane.nn.sparse.pattern import contains, pair_keys

logger = getLogger(__name__)


class SignedDataset(ColumnarDataset):
    """`build` returns the three parts, and only they have the attributes below."""

    part: int
    thresholds: Thresholds | None
    rows: Rows  # every rating of the part, whatever its sign
    train_rows: Rows
    masked: Rows  # what the part's evaluation hides

    @property
    def _is_sign_aware(self) -> bool:
        return getattr(self.config.model_class, "sign_aware", False)

    @property
    def _predicts_ratings(self) -> bool:
        return getattr(self.config.model_class, "predicts_ratings", False)

    @property
    def _needs_ratings(self) -> bool:
        return self.config["signed"] or self._is_sign_aware or self._predicts_ratings

    @property
    def split_seed(self) -> int:
        return self.config["seed" if self.config["split_seed"] is None else "split_seed"]

    def _required(self) -> list[str]:
        return super()._required() + [self.config["RATING_FIELD"]] * self._needs_ratings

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
        keep = np.ones_like(among)
        keep[among] = ~superseded(
            table[self.uid_field], table[self.iid_field], table.get(self.time_field)
        )
        if not keep.all():
            logger.info("%s repeated ratings gave way to later ones.", f"{(~keep).sum():,}")
            self.inter_feat = self.inter_feat[keep].reset_index(drop=True)
        return keep

    def _set_label_by_threshold(self) -> None:
        if self._needs_ratings and self.config["threshold"] is not None:
            raise PaneError("threshold would delete the ratings. Use like_threshold instead.")
        super()._set_label_by_threshold()

    def _normalize(self) -> None:
        # Thresholds and predictions are on the raw scale.
        field = self.config["RATING_FIELD"]
        raw = self.inter_feat.get(field)
        super()._normalize()
        if self._needs_ratings:
            self.inter_feat[field] = raw

    def build(self) -> list["SignedDataset"]:
        self._change_feat_format()
        indices = self._split()
        self.thresholds = self._settle_thresholds(indices[TRAIN])
        parts: list[SignedDataset] = []
        for part, index in enumerate(indices):
            parts.append(self._make_part(part, index, parts))
        self._report(parts)
        return parts

    def _split(self) -> list[Tensor]:
        config, n_rows = self.config, len(self.inter_feat)
        if self.benchmark_filename_list is not None:
            if config["folds"]:
                raise PaneError("folds cannot be used with the ready splits of benchmark_filename.")
            return list(torch.arange(n_rows).split(self.file_size_list))
        order = self._order("RO" if config["folds"] else config["eval_args"]["order"])
        if config["folds"]:
            parts = assign_fold(n_rows, config["fold"], config["folds"])
        else:
            users = self.inter_feat[self.uid_field].int().index_select(0, order)
            parts = assign_parts(users, config["eval_args"])
        # Back in the order of the file, which later steps read much faster than a shuffle.
        parts = torch.empty_like(parts).scatter_(0, order, parts)
        return [(parts == part).nonzero()[:, 0] for part in (TRAIN, VALID, TEST)]

    def _order(self, kind: str) -> Tensor:
        if kind == "RO":
            return torch.randperm(
                len(self), generator=torch.Generator().manual_seed(self.split_seed)
            )
        if kind != "TO":
            raise PaneError(f"eval_args: order is {kind!r}, but must be RO or TO.")
        if self.time_field not in self.inter_feat:
            raise PaneError(f"eval_args: order TO needs a {self.time_field!r} column.")
        return self.inter_feat[self.time_field].argsort(stable=True)

    def _settle_thresholds(self, train_index: Tensor) -> Thresholds | None:
        if not len(train_index):
            raise PaneError("The training part is empty.")
        if self._predicts_ratings or not self._needs_ratings:
            return None
        ratings = self.inter_feat[self.config["RATING_FIELD"]][train_index].numpy()
        thresholds = Thresholds.settle(
            ratings, self.config["like_threshold"], self.config["dislike_threshold"]
        )
        if not (thresholds.signs(ratings) == LIKE).any():
            raise PaneError(
                f"There are no likes to train on: the ratings are {describe_scale(ratings)}, and "
                f"like_threshold is {thresholds.like:g}."
            )
        return thresholds

    def _make_part(self, part: int, index: Tensor, earlier: list[Any]) -> "SignedDataset":
        table = _take(self.inter_feat, index)
        masked = earlier[TRAIN].rows if earlier else None
        if part == TEST and (self.config["mask_valid"] or self.config["refit"]):
            masked = earlier[TRAIN].rows.joined(earlier[VALID].rows)
        if masked is not None and self.benchmark_filename_list and self.config["signed"]:
            table = self._without_known_pairs(table, masked)
        dataset = self.copy(table)
        dataset.part = part
        dataset._sign()
        dataset.train_rows = earlier[TRAIN].rows if earlier else dataset.rows
        dataset.masked = dataset.rows if masked is None else masked
        return dataset

    def _without_known_pairs(self, table: Interaction, known: Rows) -> Interaction:
        is_known = contains(known.keys(), pair_keys(table[self.uid_field], table[self.iid_field]))
        if is_known.any():
            logger.warning(
                "%d held-out ratings repeat a pair of an earlier part, and are left out.",
                is_known.sum(),
            )
        return _take(table, (~is_known).nonzero()[:, 0])

    def _sign(self) -> None:
        """Fill `rows`, and leave in `inter_feat` only what is trained on or is ground truth."""
        table = self.inter_feat
        users, items = table[self.uid_field].int(), table[self.iid_field].int()
        ratings = table.interaction.get(self.config["RATING_FIELD"], torch.ones(len(users)))
        signs = torch.full_like(users, LIKE, dtype=torch.int8)
        if self.thresholds and (self.config["signed"] or self.part == TRAIN):
            signs = torch.from_numpy(self.thresholds.signs(ratings.numpy()))
        self.rows = Rows(users, items, ratings, signs).in_order()
        keep = signs != NEUTRAL if self._is_sign_aware and self.part == TRAIN else signs == LIKE
        if not keep.all():
            self.inter_feat = _take(table, keep.nonzero()[:, 0])

    def with_valid(self, valid: "SignedDataset") -> "SignedDataset":
        """This training part and the validation part as one, to refit on."""
        rows = self.rows.joined(valid.rows)
        columns = {self.uid_field: rows.users.long(), self.iid_field: rows.items.long()}
        dataset = self.copy(Interaction(columns | {self.config["RATING_FIELD"]: rows.ratings}))
        dataset._sign()
        dataset.train_rows = dataset.masked = dataset.rows
        return dataset

    def _report(self, parts: list["SignedDataset"]) -> None:
        if self._predicts_ratings:
            logger.info("Protocol: rating prediction on the raw scale.")
        elif self.config["signed"]:
            logger.info("Protocol: signed (%s). Only held-out likes are hits.", self.thresholds)
        else:
            logger.info("Protocol: RecBole's stock one. Every held-out rating is a hit.")
        for name, part in zip(("train", "valid", "test"), parts, strict=True):
            has_signs = self.thresholds and (self.config["signed"] or part.part == TRAIN)
            counts = describe_signs(part.rows.signs.numpy()) if has_signs else f"{len(part):,} rows"
            logger.info("%s: %s", name, counts)


def _take(table: Interaction, index: Tensor) -> Interaction:
    # Interaction's own indexing goes through a Python list.
    return Interaction({name: table[name].index_select(0, index) for name in table})
