"""A model as plain arrays, for a nearest-neighbour index. docs/serving.md has their formula."""

import math

import numpy as np
import torch
from torch import Tensor

from recbole_pane.errors import PaneError
from recbole_pane.output.files import PathLike, atomic_file, check_writable
from recbole_pane.ranking.neighbours import SHRINKAGE
from recbole_pane.ranking.pane_scorer import PaneScorer
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import VectorScorer
from recbole_pane.serving.served_model import ServedModel


@torch.no_grad()
def export_vectors(model: ServedModel, path: PathLike) -> None:
    check_writable(path, kind="vectors")
    users = np.flatnonzero(model.has_taste[1:]) + 1
    arrays = {
        name: value.cpu().numpy() if isinstance(value, Tensor) else np.array(value)
        for name, value in _parts(model, model.tensor(users)).items()
    }
    arrays["user_ids"] = np.array(model.user_ids.names(users).tolist())
    arrays["item_ids"] = np.array(model.item_ids.names(np.arange(1, len(model.item_ids))).tolist())
    with atomic_file(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def _parts(model: ServedModel, users: Tensor) -> dict[str, Tensor | float]:
    scorer = model.ranker.scorer
    rule = model.ranker.rule
    if isinstance(scorer, VectorScorer):
        return _interest_alone(scorer.users[users], scorer.items[1:])
    if not isinstance(scorer, PaneScorer):
        raise PaneError(f"{model.name} has no vectors for users and items to export.")
    own = scorer.folded(users, rule)
    items = scorer.catalogue.folded(rule)
    parts = _interest_alone(own.vectors, items.vectors[1:])
    if own.disinterest is None or items.disinterest is None:
        return parts
    parts["user_disinterest"] = own.disinterest
    parts["item_disinterest"] = items.disinterest[1:]
    parts |= {"gamma": rule.gamma, "cut": rule.cut}
    return parts | _neighbours(scorer, rule, users) if rule.neighbour_weight else parts


def _interest_alone(users: Tensor, items: Tensor) -> dict[str, Tensor | float]:
    return {
        "user_interest": users,
        "item_interest": items,
        "user_disinterest": users[:, :0],
        "item_disinterest": items[:, :0],
        "gamma": 0.0,
        "cut": math.inf,
    }


def _neighbours(scorer: PaneScorer, rule: Rule, users: Tensor) -> dict[str, Tensor | float]:
    neighbours = scorer.catalogue.neighbours
    residuals = scorer.residuals.select(users)
    return {
        "neighbour_weight": rule.neighbour_weight,
        "shrinkage": SHRINKAGE,
        "neighbour_items": (neighbours.items[1:] - 1).clamp(min=0),
        "neighbour_kernel": neighbours.weights[1:],
        "residual_offsets": residuals.pattern.offsets,
        "residual_items": residuals.pattern.columns - 1,
        "residual_values": residuals.values,
    }
