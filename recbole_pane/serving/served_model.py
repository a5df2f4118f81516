"""What serving reads from a PANEGNN model file."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_pane.allocator import keep_freed_memory
from recbole_pane.data.held_out import ItemLists
from recbole_pane.data.rows import Rows
from recbole_pane.data.signs import LIKE, Thresholds, describe_scale
from recbole_pane.errors import PaneError
from recbole_pane.files import PathLike
from recbole_pane.ranking.rule import Filter, Vectors
from recbole_pane.serving.catalogue import Ids, choose_device
from recbole_pane.storage.model_file import read_model_file

_PARTS = ("config", "other_parameter", "users", "items", "history", "thresholds")


def read_for_serving(path: PathLike, model: str, device: torch.device) -> dict[str, Any]:
    saved = read_model_file(path, device, _PARTS)
    if (found := saved["config"]["model"]) != model:
        raise PaneError(f"{path} holds the model {found}, and this needs {model}.")
    if "history" not in saved:
        raise PaneError(f"{path} has no ids or history. RecBole's own trainer does not save them.")
    return saved


class ServedModel:
    def __init__(self, path: PathLike, device: Any = None) -> None:
        keep_freed_memory()
        self.device = choose_device(device)
        saved = read_for_serving(path, "PANEGNN", self.device)
        final, self.settings = saved["other_parameter"], saved["config"]
        self.users, self.items = Vectors(*final["users"]), Vectors(*final["items"])
        self.filter = Filter(**final["filter"])
        self.user_ids, self.item_ids = Ids(saved["users"]), Ids(saved["items"])
        self.history = ItemLists(Rows(**saved["history"]), len(self.users))
        self.thresholds = Thresholds(**saved["thresholds"])
        # Only the logistic loss makes σ(t) a probability.
        self.has_probability = self.filter.calibrated and self.settings["variant"] != "B"

    def rule(self, gamma: float | None, delta: float | None) -> Filter:
        """The model's filter, with any new γ and δ."""
        if gamma is not None and not 0 <= gamma < torch.inf:
            raise PaneError(f"gamma is {gamma}, but must be 0 or more.")
        if delta is not None and self.filter.calibrated and not 0 < delta <= 1:
            raise PaneError(f"delta is {delta}, but must be a probability above 0.")
        changes: dict[str, Any] = {"gamma": gamma, "delta": delta}
        return replace(self.filter, **{k: v for k, v in changes.items() if v is not None})

    def probability(self, disinterest: Tensor) -> Tensor:
        return (
            disinterest.sigmoid()
            if self.has_probability
            else torch.full_like(disinterest, torch.nan)
        )

    def thresholds_for(self, ratings: np.ndarray) -> Thresholds:
        """The model's own, unless the ratings are plainly on another scale."""
        low, high = self._rating_range
        margin = (high - low or 1) / 4
        if not low - margin < ratings.min() <= ratings.max() < high + margin:
            raise PaneError(
                f"The history's ratings ({describe_scale(ratings)}) are not on the model's scale, "
                f"{low:g} to {high:g}. Give the lowest that is a like as --like_threshold."
            )
        return self.thresholds

    @cached_property
    def _rating_range(self) -> list[float]:
        return [float(end) for end in self.history.rows.ratings.aminmax()]

    @cached_property
    def has_taste(self) -> np.ndarray:
        return self.history.rows.has_taste(len(self.users)).cpu().numpy()

    @cached_property
    def interest_radius(self) -> float:
        return float(self.users.interest.norm(dim=1).mean())

    @cached_property
    def like_counts(self) -> Tensor:
        rows = self.history.rows
        return rows.items[rows.signs == LIKE].bincount(minlength=len(self.items)).float()
