"""Judges top lists on the device, with the figures that RecBole's evaluator gives."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_pane.data.eval_loaders import RankingLoader
from recbole_pane.data.shard import Shard
from recbole_pane.evaluation.held_out_scores import disinterest_by_sign, hits_of
from recbole_pane.evaluation.metrics import PER_USER, Hits, dislike_auc
from recbole_pane.progress import progress_bar


@torch.no_grad()
def judge(
    loader: RankingLoader,
    top_lists: Callable[[Any, int], Iterable[Tensor]],
    n_rankings: int = 1,
    *,
    show_progress: bool = False,
) -> list[Hits]:
    """The hits of all the loader's users, under each ranking.

    Given a batch and k, `top_lists` yields each ranking's best k items for the batch's users.
    """
    shard, users, k = Shard.current(), loader.held_out.users, max(loader.config["topk"])
    own = loader.restricted(shard.of(len(users)))
    tops = [users.new_empty(0, n_rankings, k)]
    for batch in progress_bar(own, "Evaluate", show_progress):
        tops.append(torch.stack([items.to(users.device) for items in top_lists(batch, k)], dim=1))
    everyone = shard.gather(torch.cat(tops), len(users))
    return [hits_of(loader.held_out, users, top_items) for top_items in everyone.unbind(1)]


def per_user_metrics(hits: Hits, config: Any) -> dict[str, Tensor]:
    names = [name for name in map(str.lower, config["metrics"]) if name in PER_USER]
    values = {name: PER_USER[name](hits) for name in names}
    return {f"{name}@{k}": values[name][:, k - 1] for name in names for k in config["topk"]}


def has_every_metric(config: Any) -> bool:
    return all(name in (*PER_USER, "dislikeauc") for name in map(str.lower, config["metrics"]))


def summarise(hits: Hits, model: Any, loader: RankingLoader, config: Any) -> dict[str, float]:
    per_user = per_user_metrics(hits, config)
    means = torch.stack(list(per_user.values())).mean(1).tolist()
    result = dict(zip(per_user, means, strict=True))
    if "dislikeauc" in map(str.lower, config["metrics"]):
        result["dislikeauc"] = dislike_auc(*disinterest_by_sign(model, loader.held_out))
    # NumPy and Python round some halves differently, and RecBole's figures are NumPy's.
    places = config["metric_decimal_place"]
    return {name: float(np.round(value, places)) for name, value in result.items()}
