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
from recbole_pane.serving.audience import Audience
from recbole_pane.serving.catalogue import UNKNOWN, as_names, some_of
from recbole_pane.serving.explanation import Explanation, explain
from recbole_pane.serving.request import Request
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
        audience = self._audience(users, history, Layout(**layout), unknown == "popular")
        if unknown == "error" and audience.is_cold.any():
            names = some_of(audience.names[audience.is_cold].tolist())
            reason = (
                "Unknown user, or one with no like or dislike:"
                if history is None
                else "No like or dislike of a known item from"
            )
            raise PaneError(
                f"{reason} {names}. Give their --history, or ask for --unknown=popular."
            )
        rule, k = self.model.rule(gamma, delta), min(int(k), len(self.model.items))
        request = Request(self.model, audience, k, rule, self._barred(allow, deny))
        step = max(1, _ROWS_A_TABLE // k)
        for start in range(0, max(1, len(audience.numbers)), step):
            table = request.table(slice(start, start + step), strict, unknown == "popular")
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

    def _audience(
        self, users: Any, history: Table | None, layout: Layout, includes_cold: bool
    ) -> Audience:
        if history is None:
            return Audience.known(self.model, users, includes_cold)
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
