"""A saved model against ratings that came later, beside the lists that it has to beat."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.data.reading.layout import Table
from recbole_pane.data.signs import DISLIKE
from recbole_pane.errors import PaneError
from recbole_pane.output.results import package_versions
from recbole_pane.output.tables import aligned
from recbole_pane.ranking import baselines, metrics
from recbole_pane.ranking.stage import Ranker
from recbole_pane.serving.checks import Options, checked_length
from recbole_pane.serving.new_ratings import NewRatings
from recbole_pane.serving.served_model import ServedModel
from recbole_pane.serving.users import Users

Figures: TypeAlias = dict[str, float]
_SHOWN_METRICS = ("ndcg", "recall", "precision", "dislike", "signedndcg")


@dataclass(frozen=True)
class GroupResult:
    """The figures of some users, such as {"ndcg@10": 0.2}. They are empty where there are none.

    Attributes:
        users: How many have a like or a dislike to test on.
        model: The model's figures.
        popularity: Those of the most liked items.
        recent_popularity: Those of the items most met of late; None if the model has no times.
    """

    users: int
    model: Figures
    popularity: Figures
    recent_popularity: Figures | None


@dataclass(frozen=True)
class Evaluation:
    """What `Recommender.evaluate` found. Print it for a table.

    Attributes:
        k: The length of the lists.
        known_users: Those whose taste the model knows.
        new_users: The others, who get what unknown="popular" lists.
        counts: How many pairs were "tested", and how many were left out: of "unknown_items",
            "already_rated", or "unsigned" for being neutral or only seen.
    """

    k: int
    known_users: GroupResult
    new_users: GroupResult
    counts: dict[str, int]

    @property
    def test_result(self) -> Figures:
        """The model's figures for known users."""
        return self.known_users.model

    def as_dict(self) -> dict[str, object]:
        """What the result file holds."""
        return {
            "test_result": self.test_result,
            "known_users": vars(self.known_users),
            "new_users": vars(self.new_users),
            "counts": self.counts,
            "versions": package_versions(),
        }

    def __str__(self) -> str:
        counts = self.counts
        lines = [
            f"Tested on {counts['tested']:,} likes and dislikes. Left out: "
            f"{counts['unknown_items']:,} ratings of unknown items, {counts['already_rated']:,} "
            f"pairs already rated, {counts['unsigned']:,} neutral or only seen."
        ]
        for label, group in (("Known users", self.known_users), ("New users", self.new_users)):
            lines += ["", f"{label}: {group.users:,}"]
            if group.users:
                lines += aligned([self._table(group)])
        return "\n".join(lines)

    def _table(self, group: GroupResult) -> pd.DataFrame:
        rows = {"model": group.model, "popularity": group.popularity}
        if group.recent_popularity is not None:
            rows["recent popularity"] = group.recent_popularity
        shown = [f"{metric}@{self.k}" for metric in _SHOWN_METRICS]
        return pd.DataFrame(rows).T[shown].reset_index(names="lists")


@torch.inference_mode()
def evaluate_model(model: ServedModel, table: Table, k: int, options: Options) -> Evaluation:
    """The answer of `Recommender.evaluate`."""
    k = checked_length(k)
    later = NewRatings.read(model, table, options["layout"])
    users = Users.of(model, later.users, options | {"unknown": "popular"})
    signed = later.rows[later.rows.is_signed]
    owners = model.tensor(model.user_ids.numbers(later.users))[signed.users]
    if options.get("scenario") == "again":
        rows = signed[model.history.likes.has(owners, signed.items[:, None])[:, 0]]
    else:
        rows = signed[~model.history.masked.has(owners, signed.items[:, None])[:, 0]]
    counts = {
        "tested": len(rows),
        "unknown_items": later.n_unknown,
        "already_rated": len(signed) - len(rows),
        "unsigned": len(later.rows) - len(signed),
    }
    if not len(rows):
        raise PaneError(
            f"There is no like or dislike to test on: {later.n_unknown:,} ratings are of unknown "
            f"items, and the model already holds {counts['already_rated']:,} pairs."
        )
    known_users, new_users = (
        _judge_group(model, users, rows, k, are_new) for are_new in (False, True)
    )
    return Evaluation(k, known_users, new_users, counts)


def _judge_group(
    model: ServedModel, users: Users, rows: Interactions, k: int, are_new: bool
) -> GroupResult:
    rows = rows[model.tensor(np.equal(users.is_unknown, are_new))[rows.users]]
    recent = baselines.recent_popularity(model.popularity.scorer.known)
    if not len(rows):
        return GroupResult(0, {}, {}, None if recent is None else {})
    # These rows number their users as the table does, and the mask as the model does.
    held_out = HeldOut.of(rows, ItemLists(rows[:0], len(users)))
    [group] = (group for group in users.groups if group.is_unknown == are_new)
    members = torch.searchsorted(model.tensor(group.positions), held_out.users)
    ranker = group.ranker
    numbers = group.numbers[members]

    def judge(lister: Ranker) -> Figures:
        lists = group.selection[members].top(lister, numbers, min(k, len(model.item_ids)))
        items = lists.items.masked_fill(lists.scores == -torch.inf, 0)
        return _figures(metrics.Hits.of(held_out, held_out.users, items), k)

    owners = numbers[torch.searchsorted(held_out.users, rows.users.long())]
    return GroupResult(
        len(numbers),
        judge(ranker) | _dislike_figures(ranker, owners, rows),
        judge(model.popularity),
        None if recent is None else judge(recent),
    )


def _figures(hits: metrics.Hits, k: int) -> Figures:
    return {
        f"{metric}@{k}": round(float(metrics.per_user(metric, hits)[:, -1].nanmean()), 4)
        for metric in metrics.TOP_K_METRICS
    }


def _dislike_figures(ranker: Ranker, owners: Tensor, rows: Interactions) -> Figures:
    disinterest = ranker.pairs(owners, rows.items).disinterest
    disliked = rows.signs == DISLIKE
    if disinterest is None or disliked.all() or not disliked.any():
        return {}
    return {
        "dislikeauc": round(metrics.dislike_auc(disinterest[~disliked], disinterest[disliked]), 4),
        "userdislikeauc": round(metrics.user_dislike_auc(rows.users, disinterest, disliked), 4),
    }
