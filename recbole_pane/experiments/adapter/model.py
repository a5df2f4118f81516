"""A sequential, context or knowledge model in the form of one of our general recommenders."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.data import data_preparation
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_pane.experiments.adapter.dataset import SideData
from recbole_pane.models.base import PaneModel
from recbole_pane.models.hooks import ParameterGroup
from recbole_pane.models.registry import stock_trainer
from recbole_pane.protocol.dataset import SignedDataset
from recbole_pane.protocol.eval_loaders import Loader
from recbole_pane.training.config_layers import as_parent
from recbole_pane.training.trainer import PaneTrainer, Result

# A model that scores only pairs gets each user's features once for every item.
_USERS_AT_ONCE = 64


class AdaptedModel(PaneModel):
    """RecBole's own loader and trainer run its epochs. We validate, stop and test it by our ids.

    Args:
        config: That of the protocol, with the model's own as `adapted_config`.
        dataset: The training part, with its `side_data`.
    """

    def __init__(self, config: Config, dataset: SignedDataset) -> None:
        super().__init__(config, dataset)
        self._own_config = own = config["adapted_config"]
        self._side: SideData = dataset.side_data
        stock_data = self._side.holding(dataset.data.events.likes, own)
        self._loader = data_preparation(as_parent(own), stock_data)[0]
        self.model = own.model_class(own, self._loader.dataset).to(self.device)
        self._trainer = stock_trainer(own.model_class)(own, self.model)
        self._trainer.tot_item_num = stock_data.item_num
        self._trainer.item_tensor = stock_data.get_item_feature().to(self.device)
        if own["train_neg_sample_args"]["dynamic"]:
            self._loader.get_model(self.model)
        self._epoch = 0
        self.take_histories(dataset)

    def take_histories(self, dataset: SignedDataset) -> None:
        """From now on, a sequential model continues each user's likes in `dataset`."""
        own = self._own_config
        columns = {self.USER_ID: self._side.users}
        if self._side.is_sequential:
            lists = self._side.latest_items(dataset.data.events.likes, own["MAX_ITEM_LIST_LENGTH"])
            columns[self.ITEM_ID + own["LIST_SUFFIX"]] = lists
            # RecBole's models read a list's last place, so an empty list holds the padding.
            columns[own["ITEM_LIST_LENGTH_FIELD"]] = (lists > 0).sum(1).clamp(min=1)
        self._inputs = self._loader.dataset.join(Interaction(columns))

    def parameter_groups(self, named: dict[str, nn.Parameter]) -> list[ParameterGroup]:
        return []

    def begin_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def calculate_loss(self, interaction: Interaction) -> Tensor:
        """Our one step of an epoch is a whole epoch of RecBole's, which leaves nothing to learn."""
        # RecBole's loop calls PyTorch by a name that is going out of use.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            losses = self._trainer._train_epoch(self._loader, self._epoch)
        return torch.tensor(float(np.sum(losses)), requires_grad=True)

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        blocks = [
            self._trainer._full_sort_batch_eval((self._inputs[users], None, None, None))[1]
            for users in interaction[self.USER_ID].cpu().split(_USERS_AT_ONCE)
        ]
        return torch.cat(blocks)[:, self._side.items].view(-1)

    def predict(self, interaction: Interaction) -> Tensor:
        users, rows = interaction[self.USER_ID].unique(return_inverse=True)
        scores = self.full_sort_predict(Interaction({self.USER_ID: users}))
        return scores.view(len(users), -1)[rows, interaction[self.ITEM_ID]]

    def other_parameter(self) -> dict[str, object]:
        return self.model.other_parameter()

    def load_other_parameter(self, saved: Mapping[str, object] | None) -> None:
        self.model.load_other_parameter(saved)


class AdaptedTrainer(PaneTrainer):
    """Once it is trained, the model's histories reach to the end of the validation part."""

    model: AdaptedModel

    def fit(
        self, train_data: Loader, valid_data: Any = None, *arguments: Any, **options: Any
    ) -> tuple[float | None, Result | None]:
        result = super().fit(train_data, valid_data, *arguments, **options)
        self.model.take_histories(train_data.dataset.with_valid(valid_data.dataset))
        return result
