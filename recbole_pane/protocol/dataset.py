"""The signed protocol: what each part of a split trains on, is judged by and has masked."""

from collections import Counter
from dataclasses import replace
from logging import getLogger
from typing import Any, Self

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.events import order_of
from recbole_pane.data.ids import Ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import (
    DISLIKE,
    LIKE,
    NEUTRAL,
    SEEN,
    Thresholds,
    check_has_likes,
    describe_signs,
)
from recbole_pane.data.splits import (
    TEST,
    TRAIN,
    VALID,
    assign_fold,
    assign_parts,
    continues_each_history,
)
from recbole_pane.errors import PaneError
from recbole_pane.nn.division import NODE_WORK, UNDIVIDED, Division
from recbole_pane.nn.shard import Shard
from recbole_pane.nn.sparse.pattern import contains
from recbole_pane.protocol.rating_files import RatingFiles
from recbole_pane.ranking.divided import all_rows

logger = getLogger(__name__)

DISLIKED_FIELD = "disliked"
AT_TEST_FIELD = "at_test"  # only a test batch has this column


class SignedDataset(RatingFiles):
    """RecBole's data set over our `Dataset`. Its `build` returns three parts.

    Args:
        config: RecBole's config.

    Attributes:
        data: A part's events and ids.
        rows: Each of its pairs, whatever the sign. A held-out part leaves out the masked ones.
        train_rows: The same of the training part.
        masked: What the part's evaluation hides.
        thresholds: What gave the ratings their signs.
        is_sequential: Whether a validation part continues each user's history.
        test_history: Of the training part then: its events and those, as known at the test.
        division: Which users this worker holds, where the workers have divided them.
    """

    division = UNDIVIDED
    _all_users: Ids | None = None  # where this worker has only some
    _are_all_likes = False
    is_sequential = False
    test_history: Dataset | None = None
    part: int
    thresholds: Thresholds | None
    data: Dataset
    rows: Interactions
    train_rows: Interactions
    masked: Interactions

    @property
    def training_rows(self) -> Interactions:
        """What the model learns from: the likes, and the other rows that its class asks for."""
        return self.rows.for_training(self.traits.sign_aware, self.traits.uses_seen)

    def counter(self, field: str) -> Counter[int]:
        """Of a part's likes, so that popularity means the same whatever a model trains on."""
        if self.traits.sign_aware and DISLIKED_FIELD in self.inter_feat:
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
        assigned = self._assign()
        self.thresholds = self._choose_thresholds(assigned == TRAIN)
        parts = self.parts(self._numbered(), assigned, workers)
        train, valid, _ = parts
        n_other = train.division.total(not continues_each_history(train.rows, valid.rows))
        valid.is_sequential = n_other == 0
        if valid.is_sequential and self.protocol.test_masks_valid:
            train.test_history = train.data_with(valid)
        for line in train.describe(parts):
            logger.info(line)
        return parts

    def parts(self, whole: Dataset, assigned: Tensor, workers: Shard | None) -> list[Self]:
        """The three parts of `whole`, given the part `assigned` to each event, and `workers`."""
        division = UNDIVIDED
        if workers is not None:
            work = whole.events.users.bincount(minlength=self.user_num) + NODE_WORK
            division = Division.balanced(work, workers, self.config["device"])
        if not division.is_divided:
            return self._parts(whole, assigned)
        logger.info("The users are divided among %d workers.", division.shard.count)
        return self._parts_of_own_users(whole, assigned, division)

    def _numbered(self) -> Dataset:
        """The rows of `inter_feat`, in its order. They get their signs part by part."""
        table = self.inter_feat
        users = table[self.uid_field].int()
        ratings = table.interaction.get(self.rating_field, torch.ones(len(users)))
        signs = torch.full_like(users, LIKE, dtype=torch.int8)
        items = table[self.iid_field].int()
        events = Interactions(users, items, ratings, signs, self.weights, self.times)
        ids = self._ids(self.uid_field), self._ids(self.iid_field)
        return Dataset(*ids, events, self.thresholds, self._catalogue)

    def _parts_of_own_users(
        self, whole: Dataset, assigned: Tensor, division: Division
    ) -> list[Self]:
        first = division.users.start
        users = whole.events.users
        index = ((users >= first) & (users < division.users.stop)).nonzero()[:, 0]
        events = replace(whole.events[index], users=users[index] - first)
        if events.counts is not None:
            # The workers' rows must have the same columns, even if one's users repeat nothing.
            events = replace(events, weights=events.amounts)
        share = whole.with_events(events, whole.users.take(np.array(division.users)))
        own = self._of_own_users(share, index, first)
        own.division = division
        own._all_users = whole.users
        names = share.users.text_array.to_numpy(zero_copy_only=False)
        own.field2id_token = self.field2id_token | {self.uid_field: names}
        # Training looks up no id, and a dictionary of them all is large.
        own.field2token_id = {}
        return own._parts(share, assigned[index])

    def _of_own_users(self, share: Dataset, index: Tensor, first_user: int) -> Self:
        own = self.copy(_take(self.inter_feat, index))
        own.inter_feat[self.uid_field] -= first_user
        return own

    def _parts(self, whole: Dataset, assigned: Tensor) -> list[Self]:
        indices = [(assigned == part).nonzero()[:, 0] for part in (TRAIN, VALID, TEST)]
        train = self._part(TRAIN, whole, indices[TRAIN], None)
        valid = self._part(VALID, whole, indices[VALID], train.masked)
        known = train.masked
        if self.protocol.test_masks_valid and len(indices[TEST]):
            known = known.joined(valid.rows.masked)
        parts = [train, valid, self._part(TEST, whole, indices[TEST], known)]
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

    def _choose_thresholds(self, is_train: Tensor) -> Thresholds | None:
        if not is_train.any():
            raise PaneError("The training part is empty.")
        if self.traits.predicts_ratings or not self._needs_ratings:
            return None
        protocol = self.protocol
        ratings = self.inter_feat[self.rating_field].numpy()[is_train.numpy()]
        thresholds = Thresholds.for_scale(
            ratings, protocol.like_threshold, protocol.dislike_threshold, protocol.seen_rating
        )
        check_has_likes(thresholds, ratings)
        return thresholds

    def _part(self, part: int, whole: Dataset, index: Tensor, masked: Interactions | None) -> Self:
        if masked is not None and self.protocol.benchmark_filename and self.protocol.signed:
            index = _without_known_pairs(index, whole.events, masked)
        events = whole.events[index]
        if self.protocol.signed or part == TRAIN:
            events = self._signed(events)
        data = whole.with_events(events[order_of(events)])
        table = self._kept(part, _take(self.inter_feat, index), self._with_hits(part, events))
        return self._holding(part, data, self._with_hits(part, data.rows), masked, table)

    def _with_hits(self, part: int, rows: Interactions) -> Interactions:
        """Held-out `rows` whose likes are those that reach `test_threshold`."""
        threshold = self.protocol.test_threshold
        if part == TRAIN or threshold is None:
            return rows
        is_hit = (rows.ratings >= threshold) & (rows.signs != SEEN)
        signs = rows.signs.masked_fill(rows.signs == LIKE, NEUTRAL).masked_fill(is_hit, LIKE)
        return replace(rows, signs=signs)

    def _signed(self, events: Interactions) -> Interactions:
        if self.thresholds is None:
            return events
        signs = torch.from_numpy(self.thresholds.signs(events.ratings.numpy()))
        return replace(events, signs=signs)

    def _holding(
        self,
        part: int,
        data: Dataset,
        rows: Interactions,
        masked: Interactions | None = None,
        table: Interaction | None = None,
    ) -> Self:
        """A part. Without a `table` from the files, its `inter_feat` is made from `rows`."""
        if table is None:
            columns = {self.uid_field: rows.users.long(), self.iid_field: rows.items.long()}
            table = self._kept(part, Interaction(columns | {self.rating_field: rows.ratings}), rows)
        dataset = self.copy(table)
        dataset.part = part
        dataset.data = data
        dataset.rows = dataset.train_rows = rows
        dataset.masked = rows.masked if masked is None else masked
        dataset.times = dataset.weights = None
        return dataset

    def _kept(self, part: int, table: Interaction, rows: Interactions) -> Interaction:
        """Of a `table` of `rows`, only what is trained on, or is ground truth."""
        learns_signs = self.traits.sign_aware and part == TRAIN
        if learns_signs:
            table[DISLIKED_FIELD] = rows.signs == DISLIKE
        keep = rows.is_training_row(learns_signs, self.traits.uses_seen and part == TRAIN)
        return table if keep.all() else _take(table, keep.nonzero()[:, 0])

    def data_with(self, valid: "SignedDataset") -> Dataset:
        """The events of this training part and of the validation part."""
        events = self._signed(self.data.events.followed_by(valid.data.events))
        return self.data.with_events(events[order_of(events)])

    def with_valid(self, valid: "SignedDataset") -> Self:
        """This training part and the validation part as one, to refit on."""
        both = self._training_on(self.data_with(valid))
        both.test_history = None
        return both

    def with_all_as_likes(self) -> Self:
        """This training part, for a model that is to count every rating as a like."""
        blind = self.copy(self.inter_feat)
        blind._are_all_likes = True
        blind.test_history = self.test_history and _as_likes(self.test_history)
        return blind._training_on(self.data)

    def _training_on(self, data: Dataset) -> Self:
        if self._are_all_likes:
            data = _as_likes(data)
        return self._holding(TRAIN, data, data.rows)

    def identity(self) -> dict[str, Any]:
        """What a model file records of its training rows and their ids, over all the workers."""
        users = self.data.users if self._all_users is None else self._all_users
        rows = all_rows(self._numbered_in_full(replace(self.rows, times=None)), self.division)
        return {
            "users": users.text_array,
            "items": self.data.items.text_array,
            "fingerprint": rows.fingerprint(),
        }

    def state_of(self, data: Dataset) -> dict[str, Any]:
        """This worker's piece of what a model file holds of `data`, such as this part's."""
        state = data.state()
        if self._all_users is not None:
            state["users"] = self._all_users.text_array
            first_event = self.division.place(len(data.events)).start
            state["events"] = self._numbered_in_full(data.events).columns()
            state["standing"]["places"] = data.standing.places + first_event
        return state

    def _numbered_in_full(self, rows: Interactions) -> Interactions:
        """This worker's `rows`, with each user's number among those of all the workers."""
        if not self.division.is_divided:
            return rows
        return replace(rows, users=rows.users + self.division.users.start)

    def describe_protocol(self) -> str:
        """What counts as a hit, for the log and for a comparison's tables."""
        protocol = self.protocol
        if self.traits.predicts_ratings:
            return "Protocol: rating prediction on the raw scale."
        unmasked = " No item is masked." if protocol.repeatable else ""
        if not protocol.signed:
            return f"Protocol: RecBole's stock one. Every held-out rating is a hit.{unmasked}"
        threshold = protocol.test_threshold
        hits = "likes" if threshold is None else f"ratings >= {threshold:g}"
        return f"Protocol: signed ({self.thresholds}). Only held-out {hits} are hits.{unmasked}"

    def describe(self, parts: list[Self]) -> list[str]:
        """The protocol in force, what the model learns from, and each part's counts."""
        lines = [self.describe_protocol()]
        if self.protocol.signed and not self.traits.predicts_ratings:
            learnt = (
                "likes and dislikes" if self.traits.sign_aware else "likes: it is not sign_aware"
            )
            lines.append(f"The model trains on the {learnt}.")
        for name, part in zip(("train", "valid", "test"), parts, strict=True):
            has_signs = self.thresholds and (self.protocol.signed or part.part == TRAIN)
            if has_signs:
                counts = describe_signs(self.division.concatenate(part.rows.signs).numpy())
            else:
                counts = f"{self.division.total(len(part)):,} rows"
            lines.append(f"{name}: {counts}")
        return lines


def _without_known_pairs(index: Tensor, events: Interactions, known: Interactions) -> Tensor:
    is_known = contains(known.keys(), events[index].keys())
    if is_known.any():
        logger.warning(
            "%d held-out ratings repeat a pair of an earlier part, and are left out.",
            is_known.sum(),
        )
    return index[~is_known]


def _as_likes(data: Dataset) -> Dataset:
    signs = data.events.signs
    return data.with_events(replace(data.events, signs=signs.masked_fill(signs != SEEN, LIKE)))


def _take(table: Interaction, index: Tensor) -> Interaction:
    # Interaction's own indexing goes through a Python list.
    return Interaction({name: table[name].index_select(0, index) for name in table})
