"""Recommendations from a model file alone."""

from collections.abc import Iterator
from logging import getLogger
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.ratings import read_ratings
from recbole_pane.errors import PaneError
from recbole_pane.files import PathLike, atomic_file
from recbole_pane.nn.filter import Filter, Scores
from recbole_pane.nn.ranking import top_k, users_at_once
from recbole_pane.serving.audience import Audience
from recbole_pane.serving.catalogue import UNKNOWN, as_names, some_of
from recbole_pane.serving.explanation import Explanation, explain
from recbole_pane.serving.served_model import ServedModel

_ROWS_A_TABLE = 2**17


class Recommender:
    def __init__(self, model: ServedModel) -> None:
        self.model = model

    @classmethod
    def load(cls, path: PathLike, device: Any = None) -> Self:
        """`device` is "cpu" or "cuda"; by default a GPU, if there is one."""
        return cls(ServedModel(path, device))

    def recommend(self, users: Any = None, k: int = 10, **options: Any) -> pd.DataFrame:
        """All of `stream` as one table."""
        tables = list(self.stream(users, k, **options))
        return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)

    def stream(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Table | None = None,
        strict: bool = False,
        allow: Any = None,
        deny: Any = None,
        gamma: float | None = None,
        delta: float | None = None,
        unknown: str = "error",
        titles: Any = None,
        **layout: Any,
    ) -> Iterator[pd.DataFrame]:
        """The best `k` unrated items for `users`, for those in `history`, or else for everyone.

        `strict` leaves filtered items out. `allow` and `deny` list items. With
        unknown="popular", an unknown user gets the most liked items, and a column `source`
        says so. `titles` maps item ids to titles. Other keywords describe the history's `Layout`.
        """
        if not isinstance(k, int | np.integer) or k < 1:
            raise PaneError(f"k is {k!r}, but must be a whole number above 0.")
        if unknown not in ("error", "popular"):
            raise PaneError(f"unknown is {unknown!r}, but must be error or popular.")
        audience = self._audience(users, history, Layout(**layout))
        if unknown == "error" and audience.is_cold.any():
            names = some_of(audience.names[audience.is_cold].tolist())
            reason = (
                "Unknown user" if history is None else "No like or dislike of a known item from"
            )
            raise PaneError(
                f"{reason} {names}. Give their --history, or ask for --unknown=popular."
            )
        rule, barred = self.model.rule(gamma, delta), self._barred(allow, deny)
        k = min(int(k), len(self.model.items))
        step = max(1, _ROWS_A_TABLE // k)
        for start in range(0, max(1, len(audience.numbers)), step):
            table = self._table(
                audience, slice(start, start + step), k, rule, barred, strict, unknown == "popular"
            )
            if titles is not None:
                table["title"] = table["item_id"].map(titles).astype("string")
            yield table

    def explain(self, user: Any, item: Any = None, k: int = 10, **options: Any) -> Explanation:
        """Why `item`, or else the user's first recommendation, is shown or filtered.

        Takes `gamma`, `delta` and `titles` as `stream` does.
        """
        return explain(
            self.model, self.recommend([user], k, **options), str(user), item, k, **options
        )

    def export(self, path: PathLike) -> None:
        """Write the ids, vectors and filter as an .npz file; docs/serving.md has the rule."""
        model, arrays = self.model, dict[str, Any]()
        for side, ids, vectors in (
            ("user", model.user_ids, model.users),
            ("item", model.item_ids, model.items),
        ):
            arrays[f"{side}_ids"] = np.array(ids.names(np.arange(1, len(ids))).tolist())
            arrays[f"{side}_interest"] = vectors.interest[1:].cpu().numpy()
            arrays[f"{side}_disinterest"] = vectors.disinterest[1:].cpu().numpy()
        with atomic_file(path) as file:
            np.savez(file, gamma=model.filter.gamma, cut=model.filter.cut, **arrays)

    def _audience(self, users: Any, history: Table | None, layout: Layout) -> Audience:
        if history is None:
            return Audience.known(self.model, users)
        if users is not None:
            raise PaneError("Give users or a history, not both: a history names its own users.")
        return Audience.from_history(self.model, read_ratings(history, layout))

    def _barred(self, allow: Any, deny: Any) -> Tensor | None:
        if allow is None and deny is None:
            return None
        barred = torch.full((len(self.model.items),), allow is not None)
        for label, listed, value in (("allow", allow, False), ("deny", deny, True)):
            names = [] if listed is None else as_names(listed)
            numbers = self.model.item_ids.numbers(names)
            barred[numbers] = value
            if missing := [names[n] for n in np.flatnonzero(numbers == UNKNOWN)]:
                getLogger(__name__).warning(
                    "The %s list has unknown items: %s.", label, some_of(missing)
                )
        return barred.to(self.model.device)

    @torch.inference_mode()
    def _table(
        self,
        audience: Audience,
        span: slice,
        k: int,
        rule: Filter,
        barred: Tensor | None,
        strict: bool,
        labelled: bool,
    ) -> pd.DataFrame:
        model, is_cold = self.model, audience.is_cold[span]
        step = users_at_once(len(model.items), model.device)
        blocks = [
            self._top(audience, numbers, is_cold[n * step : (n + 1) * step], k, rule, barred)
            for n, numbers in enumerate(audience.numbers[span].split(step))
        ]
        scores, items, disinterest = (
            torch.cat(column).cpu() for column in zip(*blocks, strict=True)
        )
        filtered = (disinterest >= rule.cut).numpy()
        keep = np.isfinite(scores.numpy()) & ~(filtered & strict)
        positions, ranks = np.nonzero(keep)
        columns = {
            "user_id": audience.names[span].take(positions),
            "item_id": model.item_ids.names(items.numpy()[keep]),
            "rank": ranks + 1,
            "score": scores.numpy()[keep],
            "dislike_probability": model.probability(disinterest).numpy()[keep],
            "filtered": filtered[keep],
        }
        if labelled:
            columns["source"] = np.where(is_cold[positions], "popular", "model")
        return pd.DataFrame(columns, copy=False)

    def _top(
        self,
        audience: Audience,
        numbers: Tensor,
        is_cold: np.ndarray,
        k: int,
        rule: Filter,
        barred: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        both = Scores(audience.vectors(self.model, numbers), self.model.items)
        scores = both.ranking(rule)
        if is_cold.any():
            cold = torch.from_numpy(is_cold).to(scores.device)
            scores[cold], both.disinterest[cold] = self.model.like_counts, torch.nan
        scores[:, 0] = scores[audience.rated.of(numbers)] = -torch.inf
        if barred is not None:
            scores.masked_fill_(barred, -torch.inf)
        best, items = top_k(scores, k)
        return best, items, both.disinterest.gather(1, items)
