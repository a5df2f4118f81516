"""From a request for recommendations to the columns of its answer."""

from collections.abc import Iterator

import numpy as np
import torch

from recbole_pane.data.ids import as_ids
from recbole_pane.errors import PaneError
from recbole_pane.nn.blocks import slices
from recbole_pane.ranking.rule import Scores
from recbole_pane.serving.checks import Options, check_layout_is_used, checked_length
from recbole_pane.serving.columns import (
    Columns,
    IdColumn,
    ScoreColumns,
    TitleColumn,
    read_item_titles,
)
from recbole_pane.serving.item_filters import ItemFilters
from recbole_pane.serving.served_model import ServedModel
from recbole_pane.serving.users import Users

_ROWS_A_TABLE = 2**17


class Request:
    """A request for lists, with its files read and everything checked.

    Args:
        model: What answers.
        users: One id or several. By default those of the history, or of the users' own lists.
        k: The length of a list.
        options: The rest.
        may_be_for_all: Whether a request that names nobody is for everyone, or is a mistake.
        most_users: The most that its history may hold.
    """

    def __init__(
        self,
        model: ServedModel,
        users: object,
        k: int,
        options: Options,
        *,
        may_be_for_all: bool = False,
        most_users: int | None = None,
    ) -> None:
        check_layout_is_used(options)
        self.model = model
        self.k = min(checked_length(k), len(model.item_ids))
        self.titles = read_item_titles(model, options)
        self._is_strict = options.get("strict", False)
        filters = ItemFilters.read(model, options, k)
        ids = None if users is None else as_ids(users)
        if ids is None and "history" not in options:
            ids = filters.users
            if ids is None and not may_be_for_all:
                raise PaneError(
                    "Say whom to serve: give --users, --history, --candidates, or --allow with "
                    "each user's own items. The command also takes --all-users."
                )
        self.users = Users.of(model, ids, options, most_users)
        self.groups = filters.applied_to(model, self.users)

    def blocks(self) -> Iterator[Columns]:
        """The answer, for a bounded number of users at a time."""
        users = self.users
        for span in slices(len(users), max(1, _ROWS_A_TABLE // self.k)):
            items, scores = self._lists(range(len(users))[span])
            is_kept = np.isfinite(scores.score)
            if self._is_strict:
                is_kept &= ~scores.filtered
            positions, ranks = np.nonzero(is_kept)
            positions += span.start
            columns: Columns = {
                "user_id": IdColumn(users.ids.ids, users.ids.places[positions]),
                "item_id": IdColumn(self.model.item_ids.array, items[is_kept]),
                "rank": ranks + 1,
            }
            columns |= {name: values[is_kept] for name, values in scores._asdict().items()}
            columns |= users.source_column(positions)
            if self.titles is not None:
                columns["title"] = TitleColumn(self.titles, items[is_kept])
            yield columns

    @torch.inference_mode()
    def _lists(self, span: range) -> tuple[np.ndarray, ScoreColumns]:
        """A row of k items for each user in `span`. A score of −inf marks an empty place."""
        items = np.zeros((len(span), self.k), np.int64)
        scores = ScoreColumns.blank(*items.shape)
        for group in self.groups:
            members = slice(*group.positions.searchsorted((span.start, span.stop)))
            places = group.positions[members] - span.start
            if not len(places):
                continue
            selection = group.selection[members]
            lists = selection.top(group.ranker, group.numbers[members], self.k)
            items[places] = lists.items.cpu().numpy()
            own = Scores(lists.scores, lists.disinterest)
            scores.put(places, ScoreColumns.of(own, group.ranker.rule))
            if selection.last is not None:
                scores.filtered[places] |= selection.last.has(lists.items).cpu().numpy()
        return items, scores
