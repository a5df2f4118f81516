"""Why an item is shown to a user, or filtered."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from recbole_pane.data.signs import DISLIKE, LIKE
from recbole_pane.errors import PaneError
from recbole_pane.files import PathLike
from recbole_pane.nn.layers import unit
from recbole_pane.nn.pane.fold_in import VECTOR_PENALTY
from recbole_pane.ranking.rule import Filter, Scores
from recbole_pane.serving.catalogue import UNKNOWN
from recbole_pane.serving.served_model import ServedModel

_REASONS = 5


@dataclass(frozen=True)
class Explanation:
    """Each table has item_id, interest, dislike_probability and, if there are titles, title."""

    user: str
    item: pd.DataFrame  # one row
    verdict: str
    support: pd.DataFrame  # likes, with `weight`: the cosine of their interest and the item's
    against: pd.DataFrame  # dislikes, with `weight`: what each adds to the item's disinterest
    likes: pd.DataFrame
    dislikes: pd.DataFrame
    removed: pd.DataFrame  # what interest alone would have listed, and the filter took out
    final: pd.DataFrame
    rule: Filter

    def draw(self, path: PathLike) -> None:
        from recbole_pane.serving.picture import draw_user

        draw_user(self, path)


def explain(
    model: ServedModel,
    final: pd.DataFrame,
    user: str,
    item: Any,
    k: int,
    gamma: float | None = None,
    delta: float | None = None,
    titles: Any = None,
) -> Explanation:
    def numbers(ids: Any, names: Any) -> Tensor:
        return torch.from_numpy(ids.numbers(names)).to(model.device)

    if item is None and final.empty:
        raise PaneError(f"User {user!r} has rated every item. Name one with --item.")
    target = numbers(model.item_ids, [final["item_id"].iloc[0] if item is None else str(item)])
    if target == UNKNOWN:
        raise PaneError(f"Unknown item {str(item)!r}.")
    number, rule = numbers(model.user_ids, [user]), model.rule(gamma, delta)
    scores, rated = (
        Scores(model.users[number], model.items),
        model.history.rows[model.history.places(number)[1]],
    )
    interest, disinterest = scores.interest[0], scores.disinterest[0]

    def table(items: Tensor, weight: Tensor | None = None) -> pd.DataFrame:
        frame = pd.DataFrame({"item_id": model.item_ids.names(items.cpu().numpy())})
        if titles is not None:
            frame["title"] = frame["item_id"].map(titles).astype("string")
        frame["interest"] = interest[items].cpu().numpy()
        frame["dislike_probability"] = model.probability(disinterest[items]).cpu().numpy()
        if weight is None:
            return frame
        frame["weight"] = weight.cpu().numpy()
        return frame[frame["weight"] > 0].nlargest(_REASONS, "weight").reset_index(drop=True)

    likes, dislikes = (rated.items[rated.signs == sign].long() for sign in (LIKE, DISLIKE))
    support = unit(model.items.interest[likes]) @ unit(model.items.interest[target])[0]
    # At its optimum a user's vector is a sum over their ratings, each weighted by its surprise.
    tastes = model.items.disinterest[:, :-2]
    against = (
        (-disinterest[dislikes]).sigmoid()
        * (tastes[dislikes] @ tastes[target][0])
        / (2 * VECTOR_PENALTY)
    )

    is_open = torch.ones_like(interest, dtype=torch.bool)
    is_open[0] = is_open[rated.items] = False
    listed = numbers(model.item_ids, final["item_id"])
    wanted = interest.masked_fill(~is_open, -torch.inf).topk(min(k, int(is_open.sum()))).indices
    ranking = scores.ranking(rule)[0]
    rank = int((ranking[is_open] > ranking[target]).sum()) + 1
    if not is_open[target]:
        verdict = "already rated, so never shown"
    elif disinterest[target] >= rule.cut:
        verdict = f"filtered, because its disinterest reaches delta = {rule.delta:g}"
    else:
        verdict = f"shown at rank {rank}" if rank <= k else f"not filtered, but only at rank {rank}"
    return Explanation(
        user,
        table(target),
        verdict,
        table(likes, support),
        table(dislikes, against),
        table(likes),
        table(dislikes),
        table(wanted[~torch.isin(wanted, listed)]),
        table(listed),
        rule,
    )
