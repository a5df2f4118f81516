"""Whom a request is for: what scores for them, and what they have already rated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recbole_pane.data.ids import UNKNOWN
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.errors import PaneError, some_of
from recbole_pane.ranking.scorer import Scorer
from recbole_pane.ranking.stage import Ranker
from recbole_pane.serving.new_ratings import NewRatings
from recbole_pane.serving.notices import warn
from recbole_pane.serving.served_model import ServedModel


@dataclass(frozen=True)
class Users:
    """Some users, in order.

    Attributes:
        texts: Their ids.
        id_type: The type in which those come back.
        numbers: Each one's number for `scorer`, and their row in `rated`.
        scorer: What scores for them.
        rated: What their lists leave out.
        is_stranger: Whether nothing is known of each one's taste.
    """

    texts: list[str]
    id_type: str
    numbers: Tensor
    scorer: Scorer
    rated: ItemLists
    is_stranger: np.ndarray

    def __len__(self) -> int:
        return len(self.texts)

    @classmethod
    def named(cls, model: ServedModel, ids: Sequence[str]) -> "Users":
        numbers, texts = model.user_ids.as_known(ids)
        return cls._trained(model, numbers, texts)

    @classmethod
    def everyone(cls, model: ServedModel, with_strangers: bool) -> "Users":
        numbers = np.flatnonzero(model.has_taste[1:] | with_strangers) + 1
        n_left_out = len(model.user_ids) - 1 - len(numbers)
        if n_left_out:
            warn(
                f"Left out {n_left_out:,} users with no like or dislike; --unknown=popular "
                "serves them."
            )
        return cls._trained(model, numbers, model.user_ids.texts(numbers).tolist())

    @classmethod
    def _trained(cls, model: ServedModel, numbers: np.ndarray, texts: list[str]) -> "Users":
        return cls(
            texts,
            model.user_ids.kind,
            model.tensor(numbers),
            model.ranker.scorer,
            model.masked,
            ~model.has_taste[numbers],
        )

    @classmethod
    def of_history(cls, model: ServedModel, history: NewRatings) -> "Users":
        """The history's users. A known one keeps the old ratings that it does not replace."""
        if history.n_unknown:
            warn(
                f"Ignored {history.n_unknown:,} ratings of {len(history.unknown_items):,} items "
                f"that the model does not know: {some_of(history.unknown_items)}."
            )
        numbers, texts = model.user_ids.as_known(history.users)
        trained = model.tensor(np.append(UNKNOWN, numbers))
        data = history.after(model.data, trained)
        return cls(
            texts,
            data.users.kind,
            torch.arange(1, data.n_users, device=model.device),
            model.ranker.scorer.for_histories(data.rows, trained),
            ItemLists(data.rows.masked, data.n_users),
            ~data.rows.has_taste(data.n_users)[1:].cpu().numpy(),
        )

    def ranked_by(
        self, model: ServedModel, ranker: Ranker, positions: Tensor, are_strangers: bool
    ) -> tuple[Ranker, Tensor]:
        """`ranker` and the numbers of those at `positions`, or what stands in for strangers."""
        if are_strangers:
            return model.for_strangers(ranker.rule), torch.zeros_like(positions)
        return ranker, self.numbers[positions]

    def refuse_strangers(self, model: ServedModel) -> None:
        if not self.is_stranger.any():
            return
        names = some_of([self.texts[place] for place in np.flatnonzero(self.is_stranger)])
        reason = "No like or dislike of a known item from"
        if self.scorer is model.ranker.scorer:
            reason = "Unknown user, or one with no like or dislike:"
        raise PaneError(f"{reason} {names}. Give their --history, or ask for --unknown=popular.")
