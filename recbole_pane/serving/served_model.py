"""What serving reads from a model file."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch

from recbole_pane.data.ids import Ids
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.data.signs import Thresholds
from recbole_pane.errors import PaneError
from recbole_pane.ranking.compiled import keep_forks_working
from recbole_pane.ranking.scorer import Known
from recbole_pane.ranking.stage import Ranker


class ServedModel:
    """The `contents` of a ranking model's file, whose tensors are on `device`."""

    def __init__(self, contents: Mapping[str, Any], device: torch.device) -> None:
        name = contents["config"]["model"]
        if "history" not in contents:
            raise PaneError(
                "The file has no ids or history. RecBole's own trainer does not save them."
            )
        if not (contents["other_parameter"] or {}).get("serves"):
            raise PaneError(f"The file holds a {name}, which exports no scorer to rank with.")
        keep_forks_working()
        self.contents = contents
        self.device = device
        id_types = contents.get("id_types", {})
        self.user_ids = Ids(contents["users"], id_types.get("user", "text"))
        self.item_ids = Ids(contents["items"], id_types.get("item", "text"))
        self.thresholds = contents["thresholds"] and Thresholds(**contents["thresholds"])
        rows = Interactions(**contents["history"]).to(device)
        self.history = ItemLists(rows, len(self.user_ids))
        if "is_training_row" in contents and not contents.get("refitted"):
            rows = rows[contents["is_training_row"].to(device)]
        known = Known(rows, len(self.user_ids), len(self.item_ids))
        self.ranker = Ranker.from_state(known, contents["other_parameter"]["ranker"])

    @cached_property
    def masked(self) -> ItemLists:
        rows = self.history.rows.masked
        return self.history if rows is self.history.rows else ItemLists(rows, len(self.user_ids))

    @cached_property
    def has_taste(self) -> np.ndarray:
        return self.history.rows.has_taste(len(self.user_ids)).cpu().numpy()
