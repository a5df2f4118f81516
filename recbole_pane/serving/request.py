"""From a request for recommendations to the columns of its answer."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from recbole_pane.data.ids import as_ids, id_array
from recbole_pane.data.reading.layout import Layout, Table
from recbole_pane.data.reading.tables import is_path
from recbole_pane.errors import PaneError
from recbole_pane.nn.blocks import slices
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.reranking import top_candidates
from recbole_pane.ranking.rule import Scores
from recbole_pane.ranking.stage import Ranker
from recbole_pane.serving.checks import check_switches, checked_length, serves_unknown
from recbole_pane.serving.columns import (
    Columns,
    IdColumn,
    Judged,
    Titles,
    TitleTable,
    source_column,
)
from recbole_pane.serving.item_filters import ItemFilters, ItemList
from recbole_pane.serving.new_ratings import NewRatings
from recbole_pane.serving.notices import warn
from recbole_pane.serving.served_model import ServedModel
from recbole_pane.serving.users import Users

_ROWS_A_TABLE = 2**17
_PLAIN_LAYOUT = Layout()


@dataclass(frozen=True)
class Query:
    """The arguments of `Recommender.recommend`, as they were given."""

    users: object = None
    k: int = 10
    history: Table | None = None
    candidates: ItemList | None = None
    allow: ItemList | None = None
    deny: ItemList | None = None
    include_rated: bool = False
    strict: bool = False
    gamma: float | None = None
    delta: float | None = None
    unknown: str = "error"
    titles: TitleTable | None = None
    layout: Mapping[str, object] = field(default_factory=dict)


class Request:
    """A `query` of `model`, with its files read and everything checked."""

    def __init__(self, model: ServedModel, query: Query) -> None:
        check_switches(strict=query.strict, include_rated=query.include_rated)
        self.k = min(checked_length(query.k), len(model.item_ids))
        self._model = model
        self._query = query
        self._serves_strangers = serves_unknown(query.unknown)
        layout = checked_layout(query)
        self.titles = Titles.read(model, query.titles, layout)
        layout = layout if layout.title is None else replace(layout, title=None)
        of_lists = layout if query.history is None else Layout(encoding=layout.encoding)
        self._filters = ItemFilters.read(model, query.allow, query.deny, query.candidates, of_lists)
        self.users = self._users(layout)
        if not self._serves_strangers:
            self.users.refuse_strangers(model)
        scorer = self.users.scorer
        self.ranker = Ranker(scorer, model.rule(scorer, query.gamma, query.delta))
        self.mask = self._mask()
        self._candidate_rows = self._rows_of_candidates()

    def blocks(self) -> Iterator[Columns]:
        """The answer, for a bounded number of users at a time."""
        user_ids = id_array(self.users.texts, self.users.id_type)
        step = max(1, _ROWS_A_TABLE // self.k)
        for span in slices(len(self.users), step):
            items, judged = self.lists(span)
            is_kept = np.isfinite(judged.score)
            if self._query.strict:
                is_kept &= ~judged.filtered
            positions, ranks = np.nonzero(is_kept)
            positions += span.start
            columns: Columns = {
                "user_id": IdColumn(user_ids, positions),
                "item_id": IdColumn(self._model.item_ids.array, items[is_kept]),
                "rank": ranks + 1,
            }
            columns |= {name: values[is_kept] for name, values in judged._asdict().items()}
            if self._serves_strangers:
                columns["source"] = source_column(self.users.is_stranger[positions])
            if self.titles is not None:
                columns["title"] = self.titles.of(items[is_kept])
            yield columns

    @torch.inference_mode()
    def lists(self, span: slice) -> tuple[np.ndarray, Judged]:
        """A row of k items for each user in `span`. A score of −inf marks an empty place."""
        is_stranger = self.users.is_stranger[span]
        if len(is_stranger) and not is_stranger.any():
            return self._ranked(self.ranker, self.users.numbers[span], span)
        items = np.zeros((len(is_stranger), self.k), np.int64)
        judged = Judged.blank(*items.shape)
        for are_strangers in np.unique(is_stranger):
            places = np.flatnonzero(is_stranger == are_strangers)
            positions = self._model.tensor(places + (span.start or 0))
            ranker, numbers = self.users.ranked_by(
                self._model, self.ranker, positions, are_strangers
            )
            items[places], part = self._ranked(ranker, numbers, positions)
            judged.put(places, part)
        return items, judged

    def _ranked(
        self, ranker: Ranker, numbers: Tensor, positions: Tensor | slice
    ) -> tuple[np.ndarray, Judged]:
        mask = self.mask[positions]
        candidates = self._filters.candidates
        if candidates is None or self._candidate_rows is None:
            lists = ranker.top(numbers, self.k, mask)
        else:
            rows = self._candidate_rows[positions]
            lists = top_candidates(ranker, numbers, self.k, mask, candidates.lists, rows)
        scores = Scores(lists.scores, lists.disinterest)
        return lists.items.cpu().numpy(), Judged.of(scores, ranker.rule)

    def _users(self, layout: Layout) -> Users:
        model = self._model
        query = self._query
        if query.history is not None and query.users is not None:
            raise PaneError("Give users or a history, not both: a history names its own users.")
        if query.history is not None:
            return Users.of_history(model, NewRatings.read(model, query.history, layout))
        if query.users is not None:
            return Users.named(model, as_ids(query.users))
        if self._filters.candidates is not None:
            return Users.named(model, self._filters.candidates.users)
        return Users.everyone(model, self._serves_strangers)

    def _mask(self) -> Mask:
        hidden = [] if self._query.include_rated else [(self.users.rated, self.users.numbers)]
        denied = self._filters.denied
        if denied is not None:
            hidden.append((denied.lists, denied.rows_of(self._model, self.users)))
        return Mask(tuple(hidden), self._filters.barred)

    def _rows_of_candidates(self) -> Tensor | None:
        candidates = self._filters.candidates
        if candidates is None:
            return None
        rows = candidates.rows_of(self._model, self.users)
        n_unlisted = int((rows == 0).sum())
        if n_unlisted:
            warn(f"{n_unlisted:,} users are not in the {candidates.name} list, and get no items.")
        return rows


def checked_layout(query: Query) -> Layout:
    """An option that describes no given table is a mistake, such as `user` for `users`."""
    if not query.layout:
        return _PLAIN_LAYOUT
    layout = Layout.of(query.layout)
    has_table = query.history is not None or not isinstance(query.candidates, Mapping | None)
    has_list_file = any(isinstance(given, os.PathLike) for given in (query.allow, query.deny))
    is_used = {
        "title": query.titles is not None,
        "encoding": has_table or has_list_file or is_path(query.titles),
    }
    for name, value in query.layout.items():
        if value is not None and not is_used.get(name, has_table):
            hint = " To choose whom to serve, give --users." if name == "user" else ""
            raise PaneError(f"--{name} says how to read a table, and there is none for it.{hint}")
    return layout
