"""The validation rows as each scenario would meet them."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from recbole_pane.data.accounts import account_weights
from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.ids import Ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.data.order import counted_back
from recbole_pane.nn.sparse.pattern import contains
from recbole_pane.ranking.fitting.shortlists import Case
from recbole_pane.ranking.next_likes import next_likes
from recbole_pane.ranking.scorer import Scorer

_MOST_USERS = 4000
_MOST_NEWCOMERS = 1000
_NEWCOMERS_ROWS = (1, 2, 4)
_MOST_COLD_ROWS = 2
_MOST_NEXT_EVENTS = 300_000
_LEAST_LATER_SHARE = 0.1


@dataclass(frozen=True)
class Validation:
    """A scorer, and the rows that it was not trained on.

    Attributes:
        scorer: Of the training rows.
        held_out: The validation pairs.
        events: The validation events, with those that repeat a training pair.
        barred: Whether each item is one that a served model could not list.
        seed: Of the samples of users.
        is_sequential: Whether the rows continue each user's history, as in leave-one-out.
    """

    scorer: Scorer
    held_out: HeldOut
    events: Interactions
    barred: Tensor
    seed: int
    is_sequential: bool = False

    def _is_later(self, rows: Interactions) -> Tensor:
        trained = self.scorer.data.events.times
        if rows.times is None or trained is None:
            return torch.zeros_like(rows.signs, dtype=torch.bool)
        # The latest training rows may tie with the first that are held out.
        return (rows.times >= trained.max()) & (rows.times > trained.min())

    @cached_property
    def periods(self) -> tuple[HeldOut | None, HeldOut | None]:
        """The rows from the training period, and those from after it; None where there are none."""
        rows = self.held_out.signed_rows
        is_later = self._is_later(rows)
        weights = account_weights(rows.users)
        if self.is_sequential or weights[is_later].sum() <= _LEAST_LATER_SHARE * weights.sum():
            return self.held_out, None
        if is_later.all():
            return None, self.held_out
        masked = self.held_out.masked.rows.joined(rows[~is_later])
        later = HeldOut.of(rows[is_later], ItemLists(masked, self.scorer.n_users))
        return HeldOut.of(rows[~is_later], self.held_out.masked), later

    def known_users(self, held_out: HeldOut) -> Case:
        """Those of `held_out` who have a like to go on."""
        case = self._warm(Case(self.scorer, held_out, self.barred))
        return case._replace(held_out=case.held_out.sample(_MOST_USERS, self.seed))

    @staticmethod
    def _warm(case: Case) -> Case:
        is_cold = case.scorer.is_cold[case.held_out.users]
        return case._replace(held_out=case.held_out.restricted(~is_cold))

    def newcomers(self, known: Case) -> Case:
        """Some of the `known` users, with only their last few rows.

        They are judged by their validation rows alone. The rest of their training rows would
        flatter the vectors, which were trained on them.
        """
        n_users = min(_MOST_NEWCOMERS, len(known.held_out.users) // 3)
        held_out = known.held_out.sample(n_users, self.seed)
        history, n_after = counted_back(self.scorer.data.events_of(held_out.users))
        lengths = n_after.new_tensor(_NEWCOMERS_ROWS)[history.users % len(_NEWCOMERS_ROWS)]
        return self._warm(self._with_histories(held_out, history[n_after < lengths]))

    def cold_users(self, held_out: HeldOut) -> Case:
        """Those of `held_out` with hardly any rows, as if they had none.

        Regulars would mislead: they have had the popular items already.
        """
        sizes = self.scorer.data.events_by_user.sizes[held_out.users]
        new = held_out.restricted(sizes <= _MOST_COLD_ROWS).sample(_MOST_NEWCOMERS, self.seed)
        return self._with_histories(new, self.events[:0])

    def _with_histories(self, held_out: HeldOut, histories: Interactions) -> Case:
        """The users of `held_out`, numbered anew, as `histories` numbers them."""
        users = held_out.users
        data = self.scorer.data.with_events(histories, Ids.numbered(len(users)))
        masked = ItemLists(_renumbered(held_out.masked, users), len(users))
        renumbered = HeldOut.of(_renumbered(held_out.signed, users), masked)
        return Case(self.scorer.for_validation(data, "discover"), renumbered, self.barred)

    def next_likes(self) -> Case:
        """Some later likes, each as the one held-out row of all that its user did before it."""
        later = self.periods[1]
        assert later is not None
        likes = later.likes.rows
        data = self.scorer.data
        events = data.events.followed_by(self.events)
        data = data.with_events(events[events.users.argsort(stable=True)])
        likes = likes[~self.barred[likes.items]]
        histories, held_out, _ = next_likes(data, likes, _MOST_NEXT_EVENTS, self.seed)
        scorer = self.scorer.for_validation(histories, "next")
        return self._warm(Case(scorer, held_out, self.barred))

    def repeats(self) -> Case:
        """The users who liked one of their own items again, among all of their own."""
        own = self.scorer.data.rows.likes
        events = self.events[self._is_later(self.events)].likes
        rows = events[contains(own.keys(), events.keys())].in_order()
        held_out = HeldOut.of(rows, ItemLists(rows[:0], self.scorer.n_users))
        candidates = ItemLists(own, self.scorer.n_users)
        return Case(self.scorer, held_out.sample(_MOST_USERS, self.seed), None, candidates)


def _renumbered(lists: ItemLists, users: Tensor) -> Interactions:
    positions, places = lists.places(users)
    return replace(lists.rows[places], users=positions.int())
