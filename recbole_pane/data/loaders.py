"""Training batches made on the device, and the choice of a loader for each phase."""

from collections.abc import Iterator
from typing import Any

import torch
from recbole.data.interaction import Interaction
from recbole.sampler import Sampler
from recbole.utils import InputType, ModelType

from recbole_pane.data.eval_loaders import FullLoader, Loader, RatingLoader, SampledLoader
from recbole_pane.data.signs import DISLIKE, NEUTRAL
from recbole_pane.errors import PaneError
from recbole_pane.nn.losses.sampling import UnratedSampler, popularity

DISLIKED_FIELD = "disliked"


class WholePassLoader(Loader):
    """One batch that names only the users, and stands for all of their ratings."""

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Interaction]:
        yield Interaction({self.uid_field: torch.arange(self.dataset.user_num, device=self.device)})


class PairLoader(Loader):
    """Shuffled ratings; for a pairwise model, each with an item that its user has not liked."""

    def __init__(self, config: Any, dataset: Any, sampler: None, shuffle: bool = False) -> None:
        super().__init__(config, dataset, sampler, shuffle)
        rows = dataset.rows.to(self.device)
        self._rows = rows[rows.signs != NEUTRAL] if config.model_class.sign_aware else rows.likes
        self._unrated, self._repeats = None, 1
        sampling = config["train_neg_sample_args"]
        if config["MODEL_INPUT_TYPE"] == InputType.PAIRWISE:
            if sampling["distribution"] == "none":
                raise PaneError(f"{config['model']} needs train_neg_sample_args.")
            power = sampling["alpha"] if sampling["distribution"] == "popularity" else 0.0
            weights = popularity(self._rows.items, dataset.item_num, power)
            self._unrated = UnratedSampler(
                self._rows.users, self._rows.items, dataset.user_num, weights
            )
            self._repeats = sampling["sample_num"]
        self.step = max(1, config["train_batch_size"] // self._repeats) * self._repeats

    def __len__(self) -> int:
        return -(-len(self._rows) * self._repeats // self.step)

    def __iter__(self) -> Iterator[Interaction]:
        order = (torch.randperm if self.shuffle else torch.arange)(
            len(self._rows), device=self.device
        )
        rows = self._rows[order.repeat_interleave(self._repeats)]
        columns = {self.uid_field: rows.users.long(), self.iid_field: rows.items.long()}
        if self._unrated:
            columns[self.config["NEG_PREFIX"] + self.iid_field] = self._unrated.draw(rows.users, 1)[
                :, 0
            ]
        if self.config.model_class.sign_aware:
            columns[DISLIKED_FIELD] = rows.signs == DISLIKE
        if self.config.model_class.predicts_ratings:
            columns[self.config["RATING_FIELD"]] = rows.ratings
        for batch in zip(*(column.split(self.step) for column in columns.values()), strict=True):
            yield Interaction(dict(zip(columns, batch, strict=True)))


def loader_class(config: Any, phase: str) -> type[Loader] | None:
    """Our loader for the phase, or None where RecBole's own serves."""
    model = config.model_class
    if phase != "train":
        if getattr(model, "predicts_ratings", False):
            return RatingLoader
        mode = config["eval_args"]["mode"]["valid" if phase == "valid" else "test"]
        if mode == "labeled":
            raise PaneError(f"{config['model']} ranks items, so eval_args: mode cannot be labeled.")
        return FullLoader if mode == "full" else SampledLoader
    if config["MODEL_TYPE"] == ModelType.TRADITIONAL:
        return WholePassLoader
    if config["train_batch_size"] is None:
        if not getattr(model, "trains_on_whole_passes", False):
            raise PaneError(f"{config['model']} needs a train_batch_size.")
        return WholePassLoader
    is_ours = hasattr(model, "settings_class")
    return PairLoader if is_ours and not config["train_neg_sample_args"]["dynamic"] else None


def training_sampler(config: Any, train: Any) -> Sampler | None:
    """For RecBole's own training loader: a sampler that has seen no held-out row."""
    sampling = config["train_neg_sample_args"]
    if loader_class(config, "train") or sampling["distribution"] == "none":
        return None
    return Sampler("train", train, sampling["distribution"], sampling["alpha"]).set_phase("train")
