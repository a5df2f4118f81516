"""What a model makes of held-out rows."""

from typing import Any

import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_pane.data.held_out import HeldOut
from recbole_pane.data.rows import Rows
from recbole_pane.evaluation.metrics import Hits

# RecBole's autoencoders score every item for each pair, so its models get few pairs at once.
PAIRS_AT_ONCE, _OUR_PAIRS_AT_ONCE = 2**12, 2**16


def hits_of(held_out: HeldOut, users: Tensor, top_items: Tensor) -> Hits:
    likes, dislikes = held_out.likes, held_out.dislikes
    return Hits(likes.has(users, top_items), dislikes.has(users, top_items), likes.counts(users))


def disinterest_by_sign(model: Any, held_out: HeldOut) -> tuple[Tensor, Tensor]:
    """The disinterest scores of the held-out likes, and of the held-out dislikes."""
    return _disinterest(model, held_out.likes.rows), _disinterest(model, held_out.dislikes.rows)


@torch.no_grad()
def _disinterest(model: Any, rows: Rows) -> Tensor:
    score = getattr(model, "predict_disinterest", lambda pairs: -model.predict(pairs))
    step = _OUR_PAIRS_AT_ONCE if hasattr(model, "settings_class") else PAIRS_AT_ONCE
    pieces = [torch.empty(0, device=rows.users.device)]
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        pairs = Interaction({model.USER_ID: some.users.long(), model.ITEM_ID: some.items.long()})
        pieces.append(score(pairs).view(-1).to(pieces[0]))
    return torch.cat(pieces)
