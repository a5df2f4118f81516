"""The data set that a sequential, context or knowledge model expects, made from our split."""

import copy
import zlib

import numpy as np
import pandas as pd
import torch
from recbole.config import Config
from recbole.data import dataset as stock_datasets
from recbole.data.dataset import Dataset
from recbole.utils import FeatureSource, FeatureType, ModelType
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.errors import PaneError
from recbole_pane.models.registry import shipped_parent
from recbole_pane.protocol.dataset import SignedDataset

_CLASS_OF_KIND = {
    ModelType.SEQUENTIAL: stock_datasets.SequentialDataset,
    ModelType.KNOWLEDGE: stock_datasets.KnowledgeBasedDataset,
}


class _OfEveryId(Dataset):
    """Loads the model's features and graph, with rows that only name each of our ids."""

    def __init__(self, config: Config, users: np.ndarray, items: np.ndarray) -> None:
        self._named = users, items
        super().__init__(config)

    def _load_inter_feat(self, *_: str) -> None:
        n_rows = max(map(len, self._named))
        fields = self.uid_field, self.iid_field
        self.inter_feat = pd.DataFrame()
        for field, ids in zip(fields, self._named, strict=True):
            self.inter_feat[field] = np.resize(ids, n_rows)
            self.set_field_property(field, FeatureType.TOKEN, FeatureSource.INTERACTION, 1)

    def _filter_link(self) -> None:
        """RecBole would drop the items that the graph lacks, and they are candidates too."""
        every_id = self.inter_feat.copy()
        super()._filter_link()
        self.inter_feat = every_id


class SideData:
    """RecBole's data set with no ratings yet, and its number for each of our users and items.

    Args:
        config: The model's own.
        train: Our training part.
    """

    def __init__(self, config: Config, train: SignedDataset) -> None:
        model = config.model_class
        self.is_sequential = model.type == ModelType.SEQUENTIAL
        if self.is_sequential and train.data.events.times is None:
            raise PaneError(f"{config['model']} is sequential, so the ratings need times.")
        usual = _CLASS_OF_KIND.get(model.type, Dataset)
        stock = getattr(stock_datasets, f"{shipped_parent(model) or 'Own'}Dataset", usual)
        users, items = (train.field2id_token[field] for field in (train.uid_field, train.iid_field))
        try:
            loaded = type(stock.__name__, (_OfEveryId, stock), {})(config, users[1:], items[1:])
        except (ValueError, KeyError) as error:
            raise PaneError(f"RecBole refuses the data for {config['model']}: {error}") from error
        # Of RecBole's own class and with no config, so that it can be sent to another machine.
        loaded.__class__ = stock
        loaded.config = None
        self.dataset = loaded
        self.users = torch.tensor(loaded.token2id(loaded.uid_field, list(users)))
        self.items = torch.tensor(loaded.token2id(loaded.iid_field, list(items)))

    def fingerprint(self) -> list[int]:
        """Checksums of the features and the graph."""
        tables = (getattr(self.dataset, name) for name in self.dataset.feat_name_list)
        return [zlib.crc32(table.to_csv().encode()) for table in tables]

    def holding(self, likes: Interactions, config: Config) -> Dataset:
        """The data set with `likes` as its rows."""
        dataset = copy.deepcopy(self.dataset)
        dataset.config = config
        columns = {
            dataset.uid_field: self.users[likes.users].numpy(),
            dataset.iid_field: self.items[likes.items].numpy(),
        }
        if self.is_sequential and likes.times is not None:
            field = dataset.time_field
            dataset.set_field_property(field, FeatureType.FLOAT, FeatureSource.INTERACTION, 1)
            columns[field] = likes.times.numpy() / 1e9
        dataset.inter_feat = pd.DataFrame(columns)
        return dataset

    def latest_items(self, likes: Interactions, length: int) -> Tensor:
        """The last `length` of each of our users' `likes`, oldest first, and then padding."""
        users = likes.users.long()
        counts = users.bincount(minlength=len(self.users))
        first_kept = counts.cumsum(0) - counts.clamp(max=length)
        places = torch.arange(len(users)) - first_kept[users]
        is_kept = places >= 0
        lists = torch.zeros(len(self.users), length, dtype=torch.long)
        lists[users[is_kept], places[is_kept]] = self.items[likes.items[is_kept]]
        return lists
