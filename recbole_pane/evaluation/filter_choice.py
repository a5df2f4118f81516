"""Chooses the filter's γ and δ on validation rows. Neither needs retraining."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from recbole_pane.data.eval_loaders import RankingLoader
from recbole_pane.evaluation.metrics import PER_USER, Hits
from recbole_pane.evaluation.ranking import judge
from recbole_pane.nn.blocks import users_at_once
from recbole_pane.ranking.best_items import BestItems
from recbole_pane.ranking.rule import Filter

# From the most cautious to the least, so that a tie goes to the more cautious.
_OPTIONS = {
    "gamma": (8.0, 4.0, 2.0, 1.5, 1.25, 1.0, 0.5, 0.25, 0.0),
    "delta": (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, None),
}


def judge_filters(
    model: Any, loader: RankingLoader, rules: list[Filter], show_progress: bool = False
) -> list[Hits]:
    """The hits under each rule. The rules share the matrix products, which cost the most."""
    n_scores = len(loader.held_out.users) * model.n_items
    searches = [BestItems(rule, n_scores, model.device) for rule in rules]

    def top_lists(batch: Any, k: int) -> Iterator[Tensor]:
        scores = model.scores(batch[0].users)
        loader.hide(scores.interest, batch)
        return (best(scores, k)[1] for best in searches)

    return judge(loader, top_lists, len(rules), show_progress=show_progress)


def choose_filter(model: Any, loader: RankingLoader, valid_metric: str, names: list[str]) -> None:
    """Set the named parts of `model.filter`, one after the other."""
    metric, _, k = valid_metric.lower().partition("@")
    if metric not in PER_USER:
        metric, k = "signedndcg", str(max(loader.config["topk"]))
    direction = -1 if metric == "dislike" else 1
    if "delta" in model.open_choices:
        model.filter = replace(model.filter, delta=None)
    for name in names:
        rules = [replace(model.filter, **{name: value}) for value in _OPTIONS[name]]
        results = [
            PER_USER[metric](hits)[:, int(k) - 1] for hits in judge_filters(model, loader, rules)
        ]
        model.filter = rules[int((direction * torch.stack(results).mean(1)).argmax())]


def filtered_share(model: Any) -> float:
    """The share of (user, item) pairs that the filter removes, from evenly spaced users."""
    stride = max(1, model.n_users // users_at_once(model.n_items, model.device))
    users = torch.arange(1, model.n_users, stride, device=model.device)
    return float((model.scores(users).disinterest[:, 1:] >= model.filter.cut).float().mean())
