"""What serving reads from a ranking model's file."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from recbole_pane.data.dataset import Dataset
from recbole_pane.data.item_lists import ItemLists
from recbole_pane.errors import PaneError
from recbole_pane.ranking import baselines
from recbole_pane.ranking.likeness import Likeness
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import Scorer
from recbole_pane.serving.checks import Options, refuse
from recbole_pane.serving.contents import Contents, on_device, predicts_ratings
from recbole_pane.serving.item_attributes import ItemAttributes
from recbole_pane.system.host import keep_forks_working

# Everyone's tables cost, for so many events, what one user's cost apart.
_EVENTS_A_REQUEST = 10_000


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
        stored = trained = Dataset.from_state(contents).to(device)
        if "is_training_row" in contents and not contents.get("refitted"):
            trained = trained.with_rows(contents["is_training_row"].to(device))
        saved = contents["other_parameter"]
        self.ranker = Ranker.from_state(trained, on_device(saved["ranker"], device))
        self.item_ids = self.ranker.scorer.data.items
        self.data = stored.with_items(self.item_ids)
        self.user_ids = self.data.users
        self.thresholds = self.data.thresholds
        self._requests_apart = len(stored.events) // _EVENTS_A_REQUEST
        if saved.get("reads_validation_rows"):
            self.ranker = Ranker(self.ranker.scorer.with_later_events(self.data), self.ranker.rule)

    def serves_apart(self, n_users: int) -> bool:
        """Whether to work out the tables of a request's users alone, rather than everyone's.

        It is so until the requests have cost about what everyone's tables would. Each call counts.
        """
        self._requests_apart -= n_users
        return self._requests_apart >= 0

    def expect_many_requests(self) -> None:
        """From the next request on, everyone's tables are kept."""
        self._requests_apart = 0

    @cached_property
    def history(self) -> ItemLists:
        return ItemLists(self.data.rows, self.data.n_users)

    @cached_property
    def has_taste(self) -> np.ndarray:
        return self.history.rows.has_taste(len(self.user_ids)).cpu().numpy()

    @cached_property
    def is_unrated(self) -> Tensor:
        """Whether each item is in the catalogue alone."""
        is_unrated = self.data.item_counts == 0
        is_unrated[:1] = False
        return is_unrated

    @cached_property
    def attributes(self) -> ItemAttributes | None:
        catalogue = self.data.catalogue
        return None if catalogue is None else ItemAttributes(catalogue, self.item_ids)

    @cached_property
    def popularity(self) -> Ranker:
        return baselines.popularity(self.data)

    @cached_property
    def likeness(self) -> Ranker:
        """Ranks items for items."""
        return Ranker(Likeness(self.ranker.scorer), Rule())

    @cached_property
    def rating_range(self) -> tuple[float, float]:
        lowest, highest = self.data.events.ratings.aminmax()
        return float(lowest), float(highest)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def for_unknown_users(self, rule: Rule) -> Ranker:
        """What ranks, as its user 0, for anyone of whose taste nothing is known."""
        scorer = self.ranker.scorer
        return Ranker(scorer, rule) if scorer.ranks_without_history(rule) else self.popularity

    def rule(self, scorer: Scorer, options: Options) -> Rule:
        """The rule by which `scorer` ranks for a request's scenario, novelty, gamma and delta."""
        ranker = Ranker(scorer, self.ranker.rule).for_scenario(options.get("scenario", "discover"))
        rule = ranker.with_novelty(options.get("novelty") or 0).rule
        gamma = options.get("gamma")
        delta = options.get("delta")
        if gamma is None and delta is None:
            return rule
        if not scorer.has_disinterest:
            raise PaneError(
                f"This {self.name} does not predict dislikes, so --gamma and --delta would have "
                "no effect."
            )
        if gamma is not None:
            rule = replace(rule, gamma=float(gamma))
        if delta is not None:
            if rule.calibrated and not 0 < delta <= 1:
                refuse("delta", delta, "a probability above 0")
            rule = replace(rule, delta=float(delta))
        return rule
