"""The signed protocol: what each part of a split trains on, is tested by and has masked."""

from dataclasses import replace
from logging import getLogger

import numpy as np
import torch
from torch import Tensor

from recbole_pane.data.events import order_of
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import LIKE, NEUTRAL, SEEN, describe_signs
from recbole_pane.data.splits import TEST, TRAIN, VALID
from recbole_pane.nn.division import NODE_WORK, Division
from recbole_pane.nn.shard import Shard
from recbole_pane.nn.sparse.pattern import contains
from recbole_pane.protocol.dataset import SignedDataset, take_rows
from recbole_pane.settings.schema import ProtocolSettings

logger = getLogger(__name__)


def split_into_parts(
    whole: SignedDataset, assigned: Tensor, workers: Shard | None
) -> list[SignedDataset]:
    """The training, validation and test parts.

    Args:
        whole: The data set.
        assigned: The part of each of its events.
        workers: If given, the parts have only this worker's users, numbered from 0.
    """
    if workers is not None:
        whole, assigned = _own_share(whole, assigned, workers)
    train = _part(whole, TRAIN, assigned, None)
    valid = _part(whole, VALID, assigned, train.masked)
    masked = train.masked
    if whole.protocol.test_masks_valid and (assigned == TEST).any():
        masked = masked.joined(valid.rows.masked)
    test = _part(whole, TEST, assigned, masked)
    valid.train_rows = test.train_rows = train.rows
    if whole.inter_feat is None:
        train.whole = whole.data
    return [train, valid, test]


def _own_share(
    whole: SignedDataset, assigned: Tensor, workers: Shard
) -> tuple[SignedDataset, Tensor]:
    data = whole.data
    users = data.events.users
    work = users.bincount(minlength=data.n_users) + NODE_WORK
    division = Division.balanced(work, workers, whole.config["device"])
    if not division.is_divided:
        return whole, assigned
    logger.info("The users are divided among %d workers.", division.shard.count)
    first = division.users.start
    index = ((users >= first) & (users < division.users.stop)).nonzero()[:, 0]
    events = replace(data.events[index], users=users[index] - first)
    if events.counts is not None:
        # The workers' rows must have the same columns, even if one's users repeat nothing.
        events = replace(events, weights=events.amounts)
    own = whole.copy(None)
    if whole.inter_feat is not None:
        own.inter_feat = take_rows(whole.inter_feat, index)
        own.inter_feat[own.uid_field] -= first
    own.division = division
    own.data = data.with_events(events, data.users.take(np.array(division.users)))
    names = own.data.users.text_array.to_numpy(zero_copy_only=False)
    own.field2id_token = whole.field2id_token | {own.uid_field: names}
    # Training looks up no id, and a dictionary of them all is large.
    own.field2token_id = {}
    return own, assigned[index]


def _part(
    whole: SignedDataset, part: int, assigned: Tensor, masked: Interactions | None
) -> SignedDataset:
    protocol = whole.protocol
    is_own = assigned == part
    events = whole.data.events[is_own]
    has_files = whole.inter_feat is not None
    # Files keep their own order, from which RecBole's loaders draw their batches.
    in_order = events[order_of(events)] if has_files else events
    data = whole.data if in_order is whole.data.events else whole.data.with_events(in_order)
    rows = data.rows
    if masked is not None and protocol.signed:
        rows = rows[~contains(masked.keys(), rows.keys())]
    dataset = whole.as_part(part, data, _with_hits(rows, part, protocol))
    dataset.masked = rows.masked if masked is None else masked
    if has_files:
        table = take_rows(whole.inter_feat, is_own.nonzero()[:, 0])
        dataset.fill_table(_with_hits(events, part, protocol), table)
    else:
        dataset.fill_table(dataset.rows)
    return dataset


def _with_hits(rows: Interactions, part: int, protocol: ProtocolSettings) -> Interactions:
    """In a held-out part, the likes are the rows that count as hits."""
    if part != TRAIN and not protocol.signed:
        return replace(rows, signs=torch.full_like(rows.signs, LIKE))
    if part == TRAIN or protocol.test_threshold is None:
        return rows
    is_hit = (rows.ratings >= protocol.test_threshold) & (rows.signs != SEEN)
    signs = rows.signs.masked_fill(rows.signs == LIKE, NEUTRAL).masked_fill(is_hit, LIKE)
    return replace(rows, signs=signs)


def log_parts(parts: list[SignedDataset]) -> None:
    """The protocol in force, what the model learns from, and each part's counts."""
    train = parts[TRAIN]
    is_signed = train.protocol.signed
    logger.info(train.describe_protocol())
    if is_signed and not train.traits.predicts_ratings:
        learnt = "likes and dislikes" if train.traits.sign_aware else "likes: it is not sign_aware"
        logger.info("The model trains on the %s.", learnt)
    for name, part in zip(("train", "valid", "test"), parts, strict=True):
        if train.data.thresholds and (is_signed or part is train):
            counts = describe_signs(train.division.concatenate(part.rows.signs).numpy())
        else:
            counts = f"{train.division.total(len(part)):,} rows"
        logger.info("%s: %s", name, counts)
