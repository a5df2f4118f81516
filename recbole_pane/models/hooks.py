"""All that the trainer and the evaluator ask of a model, beyond RecBole's own methods."""

from collections.abc import Hashable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from recbole_pane.nn.division import NODE_WORK, UNDIVIDED, Division
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.ranking.ranker import Ranker
from recbole_pane.ranking.rule import Rule
from recbole_pane.ranking.scorer import Scorer
from recbole_pane.settings.schema import Settings

ParameterGroup = tuple[list[nn.Parameter], float]


class DataSize(NamedTuple):
    users: int
    items: int
    ratings: int

    @classmethod
    def of(cls, dataset: SignedDataset) -> Self:
        return cls(dataset.user_num, dataset.item_num, len(dataset.rows))

    def of_all_workers(self, division: Division) -> "DataSize":
        return DataSize(division.total(self.users), self.items, division.total(self.ratings))

    @property
    def epoch_work(self) -> int:
        """The cost of a sampled epoch, in ratings."""
        return self.ratings + NODE_WORK * (self.users + self.items)


class MemoryNeed(NamedTuple):
    n_bytes: int  # roughly the most that training holds
    advice: str  # what a user can do about it


class Hooks:
    """Each hook's default is what holds for one of RecBole's own models.

    Attributes:
        settings_class: The model's settings. Those with a default are declared by that.
        defaults: New defaults for any settings, over those of the parent classes.
        sign_aware: Whether it trains on dislikes too. Its batches then have a column `disliked`.
        uses_seen: Whether it trains on the items that were only seen, too.
        uses_catalogue: Whether a run reads RecBole's `.item` file as its data's catalogue.
        predicts_ratings: Whether it is judged by its error on held-out ratings.
        trains_on_whole_passes: Whether, with no `train_batch_size`, one step covers all rows.
        draws_batches_on_device: Whether it takes our batches rather than RecBole's.
        takes_whole_batch: Whether each worker of a run gets the whole batch, and not a share. A
            share gives one process's gradients only if the loss is a mean over the batch.
        replayable: Whether a step has fixed shapes and no visit to the host, so that a CUDA graph
            can replay it. A subclass does not inherit it.
        rule: The ranking rule's weights.
        open_choices: The terms and the fields of the rule that validation is to choose.
        division: How the users of its training part are divided among the workers.
    """

    settings_class: ClassVar[type[Settings]] = Settings
    defaults: ClassVar[Mapping[str, Any]] = {}
    sign_aware: ClassVar[bool] = False
    uses_seen: ClassVar[bool] = False
    uses_catalogue: ClassVar[bool] = False
    predicts_ratings: ClassVar[bool] = False
    trains_on_whole_passes: ClassVar[bool] = False
    draws_batches_on_device: ClassVar[bool] = False
    takes_whole_batch: ClassVar[bool] = False
    replayable: ClassVar[bool] = False

    rule = Rule()
    open_choices: tuple[str, ...] = ()
    division = UNDIVIDED

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.replayable = vars(cls).get("replayable", False)

    @classmethod
    def memory_needed(
        cls, settings: Any, size: DataSize, device: torch.device
    ) -> MemoryNeed | None:
        """For `settings` of the model's class, data of this `size` and a `device`."""
        return None

    @classmethod
    def divides_users(cls, settings: Any) -> bool:
        """Whether, under `settings`, each worker of a run can hold only its own users."""
        return False

    def node_tables(self) -> list[str]:
        """Where users are divided: the parameters with a row for each user and then each item."""
        return []

    def describe(self) -> str:
        """A line for the log."""
        return ""

    def begin_epoch(self, epoch: int) -> None:
        """Called in training mode before each `epoch`. Change a step's tensors in place."""

    @property
    def step_variant(self) -> Hashable:
        """Changes whenever a step's operations do, so that its CUDA graph is recorded anew."""
        return None

    def parameter_groups(self, named: dict[str, nn.Parameter]) -> list[ParameterGroup]:
        """The `named` parameters in groups, each with its multiple of the learning rate."""
        return [(list(named.values()), 1.0)]

    def take_rows(self, dataset: SignedDataset) -> bool:
        """Go on from these weights with the rows of `dataset`. False has the model built anew."""
        return False

    def take_catalogue(self) -> None:
        """Called once the checks of training are over: rank with the catalogue from now on."""

    def ranker(self, at_test: bool = False) -> Ranker | None:
        """What ranks as `full_sort_predict` does, and so can serve. None if there is nothing.

        `at_test`, under leave-one-out by time, a history ends with its validation row.
        """
        return None

    def scorer_for_choices(self) -> Scorer | None:
        """The scorer on which `open_choices` are made."""
        return None

    def pair_disinterest(self, users: Tensor, items: Tensor) -> Tensor | None:
        """How much each of `users` would dislike their one of `items`; None for minus its score."""
        return None


def hooks_of(model: nn.Module) -> Hooks:
    return model if isinstance(model, Hooks) else Hooks()
