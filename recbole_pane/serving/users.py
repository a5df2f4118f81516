"""Whom a request is for: what ranks for them, and what their own ratings keep out of a list."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.ids import UNKNOWN, id_array
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.errors import PaneError, some_of
from recbole_pane.ranking.mask import Mask, UserLists
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.ranking.reranking import Selection
from recbole_pane.ranking.scorer import Scorer
from recbole_pane.serving.checks import Options
from recbole_pane.serving.columns import IdColumn
from recbole_pane.serving.new_ratings import NewRatings, unused_id
from recbole_pane.serving.notices import warn
from recbole_pane.serving.served_model import ServedModel


class TooLargeError(PaneError):
    """A request is past a limit that its caller set."""


@dataclass(frozen=True)
class Group:
    """Those of a request's users whom one ranker serves.

    Attributes:
        positions: Their places in the request, ascending.
        ranker: What ranks for them.
        numbers: Each one's number for it.
        lists: Their ratings, by those numbers.
        selection: What their lists may hold.
        is_unknown: Whether nothing is known of their taste, so that they get what is popular.
    """

    positions: np.ndarray
    ranker: Ranker
    numbers: Tensor
    lists: ItemLists
    selection: Selection
    is_unknown: bool


@dataclass(frozen=True)
class Users:
    """A request's users, in order.

    Attributes:
        texts: Their ids.
        ids: The same, in the type in which they come back.
        groups: Each user is in one of them.
        is_unknown: Whether each gets what is popular. None where the request rules that out.
    """

    texts: list[str]
    ids: IdColumn
    groups: list[Group]
    is_unknown: np.ndarray | None

    def __len__(self) -> int:
        return len(self.texts)

    @classmethod
    @torch.inference_mode()
    def of(
        cls,
        model: ServedModel,
        ids: Sequence[str] | None,
        options: Options,
        most_users: int | None = None,
    ) -> "Users":
        """With no `ids`, the users of the history or else everyone.

        `most_users` is the most that the history may hold.
        """
        history = _read_history(model, ids, options)
        id_type = model.user_ids.kind
        if ids is None and history is not None:
            ids = history.users
            id_type = history.data.users.kind
        elif ids is None:
            ids = [unused_id(model)] if "history" in options else _everyone(model, options)
        numbers, texts = model.user_ids.as_known(ids)
        typed = IdColumn(model.user_ids.array, numbers)
        if not numbers.all() or id_type != model.user_ids.kind:
            typed = IdColumn(id_array(texts, id_type), np.arange(len(texts)))
        groups = []
        if history is not None:
            if most_users is not None and len(history.users) > most_users:
                raise TooLargeError(f"A history holds at most {most_users:,} users.")
            own = _numbers_in(history, ids)
            groups = UserRatings.of(model, history, options).groups(
                model, np.where(own, own, -1), options
            )
            numbers = np.where(own, -1, numbers)
        if (numbers >= 0).any():
            groups += _stored_groups(model, numbers, options)
        # Whoever sends an empty history knows that there may be nothing to go on.
        is_visitor = "history" in options and history is None
        return cls(texts, typed, groups, _unknown_users(texts, groups, options, is_visitor))

    def source_column(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        """The column `source` for the users at `positions`, if the answer has one."""
        if self.is_unknown is None:
            return {}
        return {"source": np.where(self.is_unknown[positions], "popular", "model")}


@dataclass(frozen=True)
class UserRatings:
    """Some users' ratings, and what scores for those users."""

    scorer: Scorer
    lists: ItemLists
    has_taste: np.ndarray

    @classmethod
    def of(cls, model: ServedModel, history: NewRatings, options: Options) -> "UserRatings":
        """A known user keeps the old ratings that the `history` does not replace."""
        trained = model.tensor(np.append(UNKNOWN, model.user_ids.numbers(history.users)))
        data = history.after(model.data, trained)
        scenario = options.get("scenario", "discover")
        # What comes next follows on what the user has just done, whatever its date.
        is_active = (trained != UNKNOWN) | (scenario == "next")
        return cls.of_data(model.ranker.scorer.for_histories(data, is_active, scenario), data)

    @classmethod
    def of_data(cls, scorer: Scorer, data: Dataset) -> "UserRatings":
        has_taste = data.rows.has_taste(data.n_users).cpu().numpy()
        return cls(scorer, ItemLists(data.rows, data.n_users), has_taste)

    def groups(self, model: ServedModel, numbers: np.ndarray, options: Options) -> list[Group]:
        """`numbers` has the number here of each of a request's users, or −1."""
        ranker = Ranker(self.scorer, model.rule(self.scorer, options))
        groups = []
        for is_unknown in (False, True):
            positions = np.flatnonzero((numbers >= 0) & (self.has_taste[numbers] != is_unknown))
            if not len(positions):
                continue
            own = model.tensor(numbers[positions])
            group = Group(
                positions, ranker, own, self.lists, self._selection(own, options), is_unknown
            )
            if is_unknown:
                popular = model.for_unknown_users(ranker.rule)
                group = replace(group, ranker=popular, numbers=torch.zeros_like(own))
            groups.append(group)
        return groups

    def _selection(self, users: Tensor, options: Options) -> Selection:
        lists = self.lists
        skips_seen = options.get("skip_seen", False)
        last = UserLists(lists.dislikes, users) if options.get("include_rated") else None
        if options.get("scenario") == "again":
            return Selection(candidates=(UserLists(lists.likes, users),), last=last)
        if last is None:
            return Selection(Mask.of(lists if skips_seen else lists.masked, users))
        return Selection(Mask.of(lists.seen, users) if skips_seen else Mask(), last=last)


def _stored_groups(model: ServedModel, numbers: np.ndarray, options: Options) -> list[Group]:
    """`numbers` has the model's number for each of a request's users, or −1."""
    if model.serves_apart(len(numbers)):
        users = model.tensor(numbers.clip(min=UNKNOWN))
        scorer = model.ranker.scorer.only(users)
        if scorer is not None:
            places = np.where(numbers < 0, -1, np.arange(len(numbers)))
            return UserRatings.of_data(scorer, model.data.only(users)).groups(
                model, places, options
            )
    everyone = UserRatings(model.ranker.scorer, model.history, model.has_taste)
    return everyone.groups(model, numbers, options)


def _read_history(
    model: ServedModel, ids: Sequence[str] | None, options: Options
) -> NewRatings | None:
    """None if it has no rows. One with no user column is that of the only user in `ids`."""
    table = options.get("history")
    if table is None or (isinstance(table, list | tuple | pd.DataFrame) and not len(table)):
        return None
    one_user = ids[0] if ids is not None and len(ids) == 1 else None
    history = NewRatings.read(model, table, replace(options["layout"], title=None), one_user)
    if history.n_unknown:
        warn(
            f"Ignored {history.n_unknown:,} ratings of {len(history.unknown_items):,} items "
            f"that the model does not know: {some_of(history.unknown_items)}."
        )
    return history


def _numbers_in(history: NewRatings, ids: Sequence[str]) -> np.ndarray:
    numbers = history.data.users.numbers(ids)
    if not numbers.any():
        warn(f"The history is of none of the users asked for, but of {some_of(history.users)}.")
    return numbers


def _everyone(model: ServedModel, options: Options) -> list[str]:
    numbers = np.flatnonzero(model.has_taste[1:] | (options.get("unknown") == "popular")) + 1
    n_left_out = len(model.user_ids) - 1 - len(numbers)
    if n_left_out:
        warn(
            f"Left out {n_left_out:,} users with no like or dislike; --unknown=popular serves them."
        )
    return model.user_ids.texts(numbers).tolist()


def _unknown_users(
    texts: list[str], groups: list[Group], options: Options, serves_them: bool
) -> np.ndarray | None:
    """For `Users.is_unknown`. `serves_them` holds where the option `unknown` is not given."""
    is_unknown = np.zeros(len(texts), dtype=bool)
    for group in groups:
        is_unknown[group.positions] = group.is_unknown
    if options.get("unknown") == "popular":
        return is_unknown
    if not is_unknown.any():
        return None
    if serves_them and "unknown" not in options:
        return is_unknown
    names = some_of([texts[place] for place in np.flatnonzero(is_unknown)])
    raise PaneError(
        f"Unknown user, or one with no like or dislike of a known item: {names}. Give their "
        "--history, or ask for --unknown=popular."
    )
