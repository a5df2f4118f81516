"""What serving reads from a ranking model's file."""

import math
import reprlib
from dataclasses import replace
from functools import cached_property
from numbers import Real

import numpy as np
import torch
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.errors import PaneError
from recbole_pane.nn.layers import unit
from recbole_pane.ranking import baselines
from recbole_pane.ranking.compiled import keep_forks_working
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import Known, Scorer, VectorScorer
from recbole_pane.ranking.stage import Ranker
from recbole_pane.serving.contents import Contents, on_device, predicts_ratings

_LARGEST_WEIGHT = 1e6  # a larger one would leave float32 no digits for the interest


class ServedModel:
    """The `contents` of a ranking model's file, ready to rank on `device`."""

    def __init__(self, contents: Contents, device: torch.device) -> None:
        self.name = contents["config"]["model"]
        if predicts_ratings(contents):
            raise PaneError(
                f"The file holds the model {self.name}, which predicts ratings and does not rank. "
                "Use the command predict, or RatingPredictor."
            )
        if not (contents["other_parameter"] or {}).get("serves"):
            raise PaneError(f"The file holds a {self.name}, which exports no scorer to rank with.")
        keep_forks_working()
        self.contents = contents
        self.device = device
        self.data = Dataset.from_state(contents).to(device)
        self.user_ids = self.data.users
        self.item_ids = self.data.items
        self.thresholds = self.data.thresholds
        self.history = ItemLists(self.data.rows, self.data.n_users)
        trained = self.data
        if "is_training_row" in contents and not contents.get("refitted"):
            trained = trained.with_rows(contents["is_training_row"].to(device))
        known = Known(trained.rows, trained.n_users, trained.n_items)
        state = on_device(contents["other_parameter"]["ranker"], device)
        self.ranker = Ranker.from_state(known, state)

    @cached_property
    def masked(self) -> ItemLists:
        rows = self.history.rows.masked
        return self.history if rows is self.history.rows else ItemLists(rows, len(self.user_ids))

    @cached_property
    def has_taste(self) -> np.ndarray:
        return self.history.rows.has_taste(len(self.user_ids)).cpu().numpy()

    @cached_property
    def popularity(self) -> Ranker:
        return baselines.popularity(self.ranker.scorer.known._replace(rows=self.history.rows))

    @cached_property
    def likeness(self) -> Ranker:
        """Ranks items for items, by their cosine."""
        scorer = self.ranker.scorer
        directions = unit(scorer.item_vectors())
        return Ranker(VectorScorer(scorer.known, directions, directions), Rule())

    @cached_property
    def rating_range(self) -> tuple[float, float]:
        lowest, highest = self.history.rows.ratings.aminmax()
        return float(lowest), float(highest)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def for_strangers(self, rule: Rule) -> Ranker:
        """What ranks, as its user 0, for anyone of whose taste nothing is known."""
        return Ranker(self.ranker.scorer, rule) if rule.has_prior else self.popularity

    def rule(self, scorer: Scorer, gamma: float | None, delta: float | None) -> Rule:
        """The model's rule for `scorer`, with any new γ and δ."""
        rule = self.ranker.rule
        if gamma is None and delta is None:
            return rule
        anyone = torch.zeros(1, dtype=torch.long, device=self.device)
        if scorer.terms(anyone, Rule()).disinterest is None:
            raise PaneError(
                f"This {self.name} does not predict dislikes, so --gamma and --delta would have "
                "no effect."
            )
        if gamma is not None:
            _check_range("gamma", gamma, 0, _LARGEST_WEIGHT, "a number from 0 to a million")
            rule = replace(rule, gamma=float(gamma))
        if delta is not None:
            if rule.calibrated:
                _check_range("delta", delta, math.ulp(0), 1, "a probability above 0")
            else:
                _check_range("delta", delta, -_LARGEST_WEIGHT, math.inf, "a number")
            rule = replace(rule, delta=float(delta))
        return rule


def _check_range(name: str, value: object, lowest: float, highest: float, expected: str) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and lowest <= value <= highest):  # type: ignore[operator]
        raise PaneError(f"--{name} is {reprlib.repr(value)}, but must be {expected}.")
