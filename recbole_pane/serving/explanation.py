"""Why an item is shown to a user, or filtered."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.data.ids import UNKNOWN, as_id
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import DISLIKE
from recbole_pane.errors import PaneError
from recbole_pane.nn.layers import unit
from recbole_pane.output.files import PathLike
from recbole_pane.output.tables import aligned
from recbole_pane.output.text import for_terminal
from recbole_pane.ranking.features.description import description_of
from recbole_pane.ranking.pairs import ListedPairs
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.ranking.rule import Rule
from recbole_pane.serving.checks import check_path
from recbole_pane.serving.columns import ScoreColumns
from recbole_pane.serving.request import Request

_REASONS = 5


@dataclass(frozen=True)
class Explanation:
    """Print it, or `draw` it.

    Each table of items has item_id, perhaps title, interest (the score before any penalty), score,
    dislike_probability and filtered. One of the user's own ratings has their rating too.

    Attributes:
        user: The user's id.
        item: The item, in one row.
        verdict: What becomes of it.
        terms: What each term of the rule adds to its score. They sum to the score.
        support: The likes nearest to it. `weight` is the cosine of their interest and its own.
        shared: The features that most tie it to the user's likes, with how many `likes` have each.
            None if the model draws on no catalogue.
        against: The dislikes that add most to its disinterest, by `weight`.
        neighbours: The user's ratings among its nearest items. `weight` is what each adds to its
            disinterest, or takes from it.
        likes: All of the user's likes.
        dislikes: All of their dislikes.
        removed: What interest alone would have listed, and the filter took out.
        demoted: What it would have listed, and the penalty for a likely dislike pushed off.
        final: The user's list.
        rule: The rule's weights.
    """

    user: str
    item: pd.DataFrame
    verdict: str
    terms: dict[str, float]
    support: pd.DataFrame
    against: pd.DataFrame
    neighbours: pd.DataFrame
    likes: pd.DataFrame
    dislikes: pd.DataFrame
    removed: pd.DataFrame
    demoted: pd.DataFrame
    final: pd.DataFrame
    rule: Rule
    shared: pd.DataFrame | None = None

    def draw(self, path: PathLike) -> None:
        """Write a picture to `path`, which ends in .png, .svg or .pdf."""
        from recbole_pane.serving.picture import draw_user

        check_path(path)
        draw_user(self, path)

    def __str__(self) -> str:
        terms = self.terms | {"score": self.item["score"][0]}
        sections = {
            "The item": self.item,
            "Its score": pd.DataFrame({"term": list(terms), "adds": list(terms.values())}),
            "Likes that support it": self.support,
        }
        if self.shared is not None:
            sections["Features that it shares with the likes"] = self.shared
        sections["Dislikes that weigh against it"] = self.against
        if self.rule.neighbour_weight:
            sections["Rated neighbours, and what each adds to its disinterest"] = self.neighbours
        headline = f"For user {self.user}, item {self.item['item_id'][0]} is {self.verdict}."
        lines = [for_terminal(headline)]
        for heading, table in sections.items():
            if "weight" in table:
                table = table.filter(["item_id", "title", "rating", "weight"])
            lines += ["", f"{heading}:", *(aligned([table]) if len(table) else ["none"])]
        return "\n".join(lines)


class Explainer:
    """For the one known user of a `request`."""

    def __init__(self, request: Request) -> None:
        model = request.model
        [group] = request.groups
        self._model = model
        self._request = request
        self._selection = group.selection
        self._ranker = group.ranker
        self._user = group.numbers
        self._rated = group.lists.rows[group.lists.places(self._user)[1]]
        self._unpenalised = Ranker(
            self._ranker.scorer, replace(self._ranker.rule, gamma=0.0, delta=None)
        )

    @torch.no_grad()
    def explain(self, item: object) -> Explanation:
        """Of `item`, or else of the user's first recommendation."""
        k = self._request.k
        ranking = self._top(self._ranker, len(self._model.item_ids))
        target = self._target(item, ranking)
        final = ranking[:k]
        wanted = self._top(self._unpenalised, k)
        lost = self._table(wanted[~torch.isin(wanted, final)])
        row = self._table(target)
        others = self._rated[self._rated.items != target]
        by_taste, by_neighbour = self._ranker.scorer.dislike_shares(self._user, target, others)
        by_neighbour = by_neighbour * self._ranker.rule.neighbour_weight
        against = (by_taste + by_neighbour).relu() * (others.signs == DISLIKE)
        return Explanation(
            user=self._request.users.texts[0],
            item=row,
            verdict=self._verdict(target, ranking, row["filtered"][0]),
            terms=self._terms(target),
            support=self._strongest(others.likes, self._cosines(target, others.likes).relu()),
            against=self._strongest(others, against),
            neighbours=self._strongest(others, by_neighbour),
            likes=self._ratings(self._rated.likes),
            dislikes=self._ratings(self._rated.dislikes),
            removed=lost[lost["filtered"]].reset_index(drop=True),
            demoted=lost[~lost["filtered"]].reset_index(drop=True),
            final=self._table(final),
            rule=self._ranker.rule,
            shared=self._shared(target, others.likes),
        )

    def _top(self, ranker: Ranker, k: int) -> Tensor:
        lists = self._selection.top(ranker, self._user, k)
        return lists.items[lists.scores.isfinite()]

    def _target(self, item: object, ranking: Tensor) -> Tensor:
        if item is None and not len(ranking):
            user = self._request.users.texts[0]
            raise PaneError(f"User {user!r} has rated every item. Name one with --item.")
        if item is None:
            return ranking[:1]
        numbers = self._model.item_ids.numbers([as_id(item)])
        if numbers[0] == UNKNOWN:
            raise PaneError(f"Unknown item {as_id(item)!r}.")
        return self._model.tensor(numbers)

    def _verdict(self, target: Tensor, ranking: Tensor, is_filtered: bool) -> str:
        places = (ranking == target).nonzero()
        if not len(places):
            if self._selection.candidates:
                return "not among their likes, so never shown again"
            is_rated = (self._rated.masked.items == target).any()
            return f"already {'rated' if is_rated else 'seen'}, so never shown"
        rank = int(places[0]) + 1
        is_listed = rank <= self._request.k
        if not is_filtered:
            return (
                f"shown at rank {rank}" if is_listed else f"not filtered, but only at rank {rank}"
            )
        rule = self._ranker.rule
        measure = "dislike probability" if rule.calibrated else "disinterest"
        verdict = f"filtered, because its {measure} reaches delta = {rule.delta:g}"
        return f"{verdict}; it only fills a short list, at rank {rank}" if is_listed else verdict

    def _terms(self, target: Tensor) -> dict[str, float]:
        scorer = self._ranker.scorer
        rule = self._ranker.rule
        pairs = ListedPairs.in_rows(target[None])
        terms = scorer.contributions(self._user, rule, pairs)
        parts = {name: float(value) for name, value in terms.items()}
        disinterest = scorer.scores(self._user, rule, pairs).disinterest
        if disinterest is not None and rule.gamma:
            parts["likely dislike"] = -rule.gamma * float(functional.softplus(disinterest))
        if disinterest is not None and disinterest >= rule.cut:
            parts["filter"] = -float(scorer.spans(self._user, rule))
        return parts

    def _cosines(self, target: Tensor, rows: Interactions) -> Tensor:
        try:
            vectors = self._ranker.scorer.item_vectors()
        except PaneError:  # such a model has no likes to point to
            return torch.zeros_like(rows.ratings)
        return unit(vectors[rows.items]) @ unit(vectors[target])[0]

    def _shared(self, target: Tensor, likes: Interactions) -> pd.DataFrame | None:
        data = self._model.data
        if data.catalogue is None or not self._ranker.scorer.uses_catalogue:
            return None
        items = functional.pad(torch.cat([target, likes.items]), (1, 0)).cpu().numpy()
        _, own, *liked = data.catalogue.rows_of(data.items.take(items)) + 1
        shared = description_of(data.catalogue).shared(own, np.array(liked, np.int64), _REASONS)
        return pd.DataFrame({"feature": list(shared), "likes": list(shared.values())})

    def _table(self, items: Tensor) -> pd.DataFrame:
        numbers = items.cpu().numpy()
        frame = pd.DataFrame({"item_id": self._model.item_ids.names(numbers)})
        if self._request.titles is not None:
            frame["title"] = self._request.titles.take(numbers)
        pattern = ListedPairs.in_rows(items[None]).pattern
        frame["interest"] = self._unpenalised.listed(self._user, pattern).total.cpu().numpy()
        scores = self._ranker.listed(self._user, pattern)
        frame = frame.assign(**ScoreColumns.of(scores, self._ranker.rule)._asdict())
        if scores.disinterest is not None and not self._ranker.rule.calibrated:
            frame["disinterest"] = scores.disinterest.cpu().numpy()
        return frame

    def _ratings(self, rows: Interactions) -> pd.DataFrame:
        return self._table(rows.items).assign(rating=rows.ratings.cpu().numpy())

    def _strongest(self, rows: Interactions, weights: Tensor) -> pd.DataFrame:
        frame = self._ratings(rows).assign(weight=weights.cpu().numpy())
        frame = frame[frame["weight"] != 0].sort_values("weight", key=np.abs, ascending=False)
        return frame[:_REASONS].reset_index(drop=True)
