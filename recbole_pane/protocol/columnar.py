"""RecBole's `Dataset`, with the steps that it takes row by row done column by column."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from recbole.data.dataset import Dataset
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType
from torch import Tensor

from recbole_pane.data.ids import PADDING, Ids
from recbole_pane.data.reading.atomic import WEIGHT_FIELD, AtomicFields, read_interactions
from recbole_pane.data.times import as_nanoseconds
from recbole_pane.errors import PaneError
from recbole_pane.protocol.core import NONE_LEFT, is_in_core


class ColumnarDataset(Dataset):
    """Ids are held as categories until they are numbered."""

    inter_feat: Any
    file_size_list: list[int]
    times: Tensor | None = None  # of the rows of `inter_feat`, exact where RecBole's are rounded
    weights: Tensor | None = None

    def _load_inter_feat(self, token: str, dataset_path: str) -> None:
        parts = [f".{part}" for part in self.benchmark_filename_list or []] or [""]
        paths = [Path(dataset_path, f"{token}{part}.inter") for part in parts]
        if not paths[0].exists() and Path(dataset_path, f"{token}.train.inter").exists():
            raise PaneError(
                f"There is no {paths[0]}, but there are ready splits beside it. Name them with "
                "--benchmark_filename='[train,valid,test]'."
            )
        self._adopt([self._read(path) for path in paths])
        # Arrow would keep the room that the text took for the rest of the run.
        pa.default_memory_pool().release_unused()

    def _read(self, path: Path) -> pd.DataFrame:
        return read_interactions(path, self._fields(), [self.uid_field, self.iid_field])

    def _fields(self) -> AtomicFields:
        config = self.config
        return AtomicFields(
            self.uid_field,
            self.iid_field,
            config["RATING_FIELD"],
            self.time_field,
            config["field_separator"],
            config["encoding"],
            (config["load_col"] or {}).get("inter", "*"),
        )

    def _adopt(self, frames: list[pd.DataFrame]) -> None:
        columns = {}
        for field in (name for name in frames[0] if all(name in frame for frame in frames)):
            pieces = [frame[field] for frame in frames]
            is_token = isinstance(pieces[0].dtype, pd.CategoricalDtype)
            join = pd.api.types.union_categoricals if is_token else np.concatenate
            columns[field] = join(pieces) if len(pieces) > 1 else pieces[0]
            kind = FeatureType.TOKEN if is_token else FeatureType.FLOAT
            self.set_field_property(field, kind, FeatureSource.INTERACTION, 1)
        self.inter_feat = pd.DataFrame(columns, copy=False)
        self.file_size_list = [len(frame) for frame in frames]
        self.field2source[self.uid_field] = FeatureSource.USER_ID
        self.field2source[self.iid_field] = FeatureSource.ITEM_ID

    def _filter_by_inter_num(self) -> None:
        if self.user_feat is not None or self.item_feat is not None:
            return super()._filter_by_inter_num()
        users, items = (
            self.inter_feat[field].cat.codes for field in (self.uid_field, self.iid_field)
        )
        keep = is_in_core(users.to_numpy(), items.to_numpy(), self.config)
        if not keep.all():
            self.inter_feat = self.inter_feat[keep]

    def _reset_index(self) -> None:
        if self.inter_feat.empty:
            raise PaneError(NONE_LEFT)
        super()._reset_index()

    def _remap(self, remap_list: list[Any]) -> None:
        if len(remap_list) != 1 or remap_list[0][0] is not self.inter_feat:
            return super()._remap(remap_list)
        field = remap_list[0][1]
        column = self.inter_feat[field].cat
        ids, first_seen = pd.factorize(column.codes.to_numpy())
        names = column.categories.to_numpy(dtype=object)[first_seen]
        self.inter_feat[field] = ids + 1
        # An object array: a fixed-width one would give every id the room of the longest.
        names = np.append(np.array([PADDING], dtype=object), names)
        self.field2id_token[field] = names
        self.field2token_id[field] = {name: number for number, name in enumerate(names)}

    def _fill_nan(self) -> None:
        # The rows are final here, and RecBole is about to fill, rescale and round their values.
        table = self.inter_feat
        if self.time_field in table:
            times = table[self.time_field].to_numpy()
            self.times = torch.tensor(as_nanoseconds(times))
        if self.field2type.get(WEIGHT_FIELD) == FeatureType.FLOAT and WEIGHT_FIELD in table:
            self.weights = torch.tensor(table[WEIGHT_FIELD].to_numpy(np.float32))
            if not (self.weights > 0).all():
                raise PaneError(f"Every {WEIGHT_FIELD} must be above 0.")
        super()._fill_nan()

    def _dataframe_to_interaction(self, data: Any) -> Interaction:
        if isinstance(data, Interaction):
            return data
        if data is not self.inter_feat:
            return super()._dataframe_to_interaction(data.copy())
        dtypes = {FeatureType.TOKEN: np.int64, FeatureType.FLOAT: np.float32}
        columns = {name: np.array(data[name], dtypes[self.field2type[name]]) for name in data}
        return Interaction({name: torch.from_numpy(values) for name, values in columns.items()})

    def _ids(self, field: str) -> Ids:
        return Ids(pa.array(self.field2id_token[field], pa.large_string()))

    @property
    def avg_actions_of_users(self) -> float:
        return self.inter_num / len(pd.unique(np.asarray(self.inter_feat[self.uid_field])))

    @property
    def avg_actions_of_items(self) -> float:
        return self.inter_num / len(pd.unique(np.asarray(self.inter_feat[self.iid_field])))
