"""How well a model tells held-out dislikes from held-out likes."""

from collections.abc import Callable

from torch import Tensor, nn

from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import DISLIKE, LIKE
from recbole_pane.models.hooks import hooks_of
from recbole_pane.ranking.metrics import dislike_auc, user_dislike_auc

AUC_METRICS: dict[str, Callable[[Interactions, Tensor], float]] = {
    "dislikeauc": lambda rows, t: dislike_auc(t[rows.signs == LIKE], t[rows.signs == DISLIKE]),
    "userdislikeauc": lambda rows, t: user_dislike_auc(rows.users, t, rows.signs == DISLIKE),
}


def scores_at_held_out(held_out: HeldOut, users: Tensor, scores: Tensor) -> Tensor:
    """From the users' scores for all items, those of their held-out likes and dislikes."""
    return scores[held_out.signed.of(users)]


def held_out_disinterest(model: nn.Module, held_out: HeldOut, scores: Tensor | None) -> Tensor:
    """For `held_out.signed_rows`. A model with no disinterest score has minus its `scores`."""
    hooks = hooks_of(model)
    rows = held_out.signed_rows
    own = hooks.pair_disinterest(rows.users.long(), rows.items)
    if own is not None:
        return own
    if scores is None:
        ranker = hooks.ranker()
        assert ranker is not None
        scores = ranker.pairs(rows.users.long(), rows.items).total
    return -scores
