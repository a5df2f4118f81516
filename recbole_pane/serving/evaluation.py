"""A saved model against ratings that came later, beside the lists that it has to beat."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.data.reading.layout import Table
from recbole_pane.data.signs import DISLIKE
from recbole_pane.errors import PaneError
from recbole_pane.nn.blocks import slices
from recbole_pane.nn.sparse.pattern import contains
from recbole_pane.output.results import package_versions
from recbole_pane.output.tables import aligned
from recbole_pane.ranking import baselines, metrics
from recbole_pane.ranking.metrics import TOP_K_METRICS
from recbole_pane.ranking.next_likes import next_likes
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.serving.checks import Options, checked_length
from recbole_pane.serving.new_ratings import NewRatings
from recbole_pane.serving.served_model import ServedModel
from recbole_pane.serving.users import Group, UserRatings, Users

Figures: TypeAlias = dict[str, float]
_SHOWN_METRICS = ("ndcg", "recall", "precision", "dislike", "signedndcg", "coverage", "commonest")
_LEFT_OUT = {
    "unknown_items": "ratings of unknown items",
    "already_rated": "pairs already rated",
    "never_liked": "pairs not liked before",
    "unsigned": "neutral or only seen",
}
_PLACES_AT_ONCE = 2**20
_MOST_NEXT_EVENTS = 2_000_000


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
        unrated_items: The known users' figures on the items that are in the catalogue alone, ranked
            among those items. The two groups above have only the rated ones.
        counts: How many pairs were "tested", and how many were left out: of "unknown_items",
            "already_rated", or "unsigned" for being neutral or only seen. Under the scenario
            `again`, "never_liked" takes the place of "already_rated".
    """

    k: int
    known_users: GroupResult
    new_users: GroupResult
    counts: dict[str, int]
    unrated_items: GroupResult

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
            "unrated_items": vars(self.unrated_items),
            "counts": self.counts,
            "versions": package_versions(),
        }

    def __str__(self) -> str:
        counts = self.counts
        lines = [f"Tested on {counts['tested']:,} likes and dislikes. {_left_out(counts)}"]
        for label, group in (("Known users", self.known_users), ("New users", self.new_users)):
            lines += ["", f"{label}: {group.users:,}"]
            if group.users:
                lines += aligned([self._table(group)])
        if self.unrated_items.users:
            lines += ["", f"Known users, among the unrated items: {self.unrated_items.users:,}"]
            table = self._table(self.unrated_items)[:2]
            lines += aligned([table.assign(lists=["model", "unranked"])])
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
    scenario = options.get("scenario", "discover")
    signed = later.rows[later.rows.is_signed]
    numbers = model.tensor(model.user_ids.numbers(later.users))
    is_again = scenario == "again"
    held = model.history.likes if is_again else model.history.masked
    rows = signed[held.has(numbers[signed.users], signed.items[:, None])[:, 0] == is_again]
    counts = {
        "tested": len(rows),
        "unknown_items": later.n_unknown,
        "never_liked" if is_again else "already_rated": len(signed) - len(rows),
        "unsigned": len(later.rows) - len(signed),
    }
    if not len(rows):
        raise PaneError(f"There is no like or dislike to test on. {_left_out(counts)}")
    if scenario == "next":
        groups, rows = _next_likes(model, later, numbers, rows, options)
        counts["tested"] = len(rows)
    else:
        groups = Users.of(model, later.users, options | {"unknown": "popular"}).groups
    by_kind = {group.is_unknown: group for group in groups}
    is_unrated = model.is_unrated
    known, new = (
        _judge_group(model, by_kind.get(is_new), rows, is_unrated, k) for is_new in (False, True)
    )
    unrated = _judge_group(model, by_kind.get(False), rows, ~is_unrated, k)
    return Evaluation(k, known, new, counts, unrated)


def _next_likes(
    model: ServedModel, later: NewRatings, numbers: Tensor, rows: Interactions, options: Options
) -> tuple[list[Group], Interactions]:
    """A user for each of some likes among `rows`, with all that came before it as a history."""
    model.ranker.for_scenario("next")
    if later.data.events.times is None:
        raise PaneError("--scenario=next cannot be tested: these rows have no times.")
    trained = functional.pad(numbers, (1, 0))
    likes = replace(rows.likes, users=rows.likes.users + 1)
    data = later.after(model.data, trained)
    histories, held_out, owners = next_likes(data, likes, _MOST_NEXT_EVENTS, seed=0)
    if not len(owners):
        raise PaneError("There is no like to test on that has a history before it.")
    is_active = torch.ones_like(owners, dtype=torch.bool)
    scorer = model.ranker.scorer.for_histories(histories, is_active, "next")
    ratings = UserRatings.of_data(scorer, histories)
    return ratings.groups(model, np.arange(len(owners)), options), held_out.rows


def _judge_group(
    model: ServedModel, group: Group | None, rows: Interactions, barred: Tensor, k: int
) -> GroupResult:
    """`rows` number their users as the positions of `group` do. The `barred` items have no part."""
    positions = model.tensor(np.zeros(0, np.int64) if group is None else group.positions)
    rows = rows[contains(positions, rows.users.long()) & ~barred[rows.items]]
    if group is None or not len(rows):
        return GroupResult(0, {}, {}, None if model.data.events.times is None else {})
    recent = baselines.recent_popularity(model.data)
    if barred.any():
        mask = group.selection.mask.barring(barred)
        group = replace(group, selection=replace(group.selection, mask=mask))
    held_out = HeldOut.of(rows, ItemLists(rows[:0], int(positions[-1]) + 1))
    members = torch.searchsorted(positions, held_out.users)
    owners = group.numbers[torch.searchsorted(positions, rows.users.long())]

    def judge(ranker: Ranker) -> Figures:
        return _figures(ranker, group, members, held_out, k)

    return GroupResult(
        len(members),
        judge(group.ranker) | _dislike_figures(group.ranker, owners, rows),
        judge(model.popularity),
        None if recent is None else judge(recent),
    )


def _figures(ranker: Ranker, group: Group, members: Tensor, held_out: HeldOut, k: int) -> Figures:
    n_items = ranker.scorer.n_items
    length = min(k, n_items)
    values = []
    counts = members.new_zeros(n_items)
    for block in slices(len(members), max(1, _PLACES_AT_ONCE // length)):
        own = members[block]
        lists = group.selection[own].top(ranker, group.numbers[own], length)
        items = lists.items.masked_fill(lists.scores == -torch.inf, 0)
        hits = metrics.Hits.of(held_out, held_out.users[block], items)
        values.append(torch.stack([metrics.per_user(name, hits)[:, -1] for name in TOP_K_METRICS]))
        counts += items.flatten().bincount(minlength=n_items)
    means = dict(zip(TOP_K_METRICS, torch.cat(values, dim=1).nanmean(1).tolist(), strict=True))
    means |= metrics.variety(counts, len(members))
    return {f"{name}@{k}": round(mean, 4) for name, mean in means.items()}


def _dislike_figures(ranker: Ranker, owners: Tensor, rows: Interactions) -> Figures:
    disinterest = ranker.pairs(owners, rows.items).disinterest
    disliked = rows.signs == DISLIKE
    if disinterest is None or disliked.all() or not disliked.any():
        return {}
    return {
        "dislikeauc": round(metrics.dislike_auc(disinterest[~disliked], disinterest[disliked]), 4),
        "userdislikeauc": round(metrics.user_dislike_auc(rows.users, disinterest, disliked), 4),
    }


def _left_out(counts: dict[str, int]) -> str:
    parts = [f"{counts[name]:,} {words}" for name, words in _LEFT_OUT.items() if name in counts]
    return f"Left out: {', '.join(parts)}."
