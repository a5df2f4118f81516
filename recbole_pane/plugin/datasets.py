"""Repairs to RecBole's `Dataset` and loaders."""

import warnings
from logging import getLogger
from pathlib import Path
from typing import Any

from recbole_pane.errors import PaneError
from recbole_pane.plugin.overlay import Overlay


def patch_for_pandas_3(module: Any) -> None:
    """pandas 3 ignores `fillna(inplace=True)` on a column, and `agg` no longer maps over one."""
    import numpy as np
    import pandas as pd
    from recbole.utils import FeatureType

    dataset = module.Dataset
    stock_fill_nan = dataset._fill_nan
    stock_load_feat = dataset._load_feat

    def read_csv(*args: Any, **kwargs: Any) -> Any:
        table = pd.read_csv(*args, **kwargs)
        return table.fillna({name: "" for name in table if name.endswith("_seq")})

    def load_feat(self: Any, *args: Any, **kwargs: Any) -> Any:
        # The warning is of the gaps that `read_csv` has filled already.
        with warnings.catch_warnings(action="ignore", category=pd.errors.ChainedAssignmentError):
            return stock_load_feat(self, *args, **kwargs)

    def fill_nan(self: Any) -> None:
        for table in (getattr(self, name) for name in self.feat_name_list):
            for field in table:
                if self.field2type[field] == FeatureType.TOKEN:
                    table[field] = table[field].fillna(0)
                elif self.field2type[field] == FeatureType.FLOAT:
                    table[field] = table[field].fillna(table[field].mean())
        with warnings.catch_warnings(action="ignore", category=pd.errors.ChainedAssignmentError):
            stock_fill_nan(self)

    def remap(self: Any, columns: list[Any]) -> None:
        tokens = [
            np.concatenate(list(table[field])).astype(object)
            if kind == FeatureType.TOKEN_SEQ
            else table[field].to_numpy(dtype=object)
            for table, field, kind in columns
        ]
        if not tokens:
            return
        ids, distinct = pd.factorize(np.concatenate(tokens))
        names = np.array(["[PAD]", *distinct])
        numbers = {name: number for number, name in enumerate(names)}
        pieces = np.split(ids + 1, np.cumsum([len(each) for each in tokens])[:-1])
        for (table, field, kind), piece in zip(columns, pieces, strict=True):
            self.field2id_token.setdefault(field, names)
            self.field2token_id.setdefault(field, numbers)
            is_sequence = kind == FeatureType.TOKEN_SEQ
            table[field] = (
                np.split(piece, np.cumsum(table[field].map(len).to_numpy())[:-1])
                if is_sequence
                else piece
            )

    module.pd = Overlay(pd, read_csv=read_csv)
    dataset._load_feat = load_feat
    dataset._fill_nan = fill_nan
    dataset._remap = remap


def patch_download(module: Any) -> None:
    """RecBole's download needs a process group, and blocks the next try if it is interrupted."""

    def download(self: Any) -> None:
        from recbole_pane.data.download import RefusedDownloadError, download_dataset
        from recbole_pane.data.published import fetch_whole_ml_1m

        url = self._get_download_url("url", allow_none=True)
        if url is None:
            raise PaneError(
                f"There is no folder {self.dataset_path}, and RecBole's download list has no "
                f"data set {self.dataset_name!r}. Check --dataset and --data_path."
            )
        folder = Path(self.dataset_path)
        try:
            download_dataset(url, folder, self.dataset_name)
        except RefusedDownloadError:
            if self.dataset_name != "ml-1m":
                raise
            fetch_whole_ml_1m(folder)
            getLogger(__name__).warning(
                "RecBole's host refuses the download, so %s now holds ML-1M as SiReN's authors "
                "publish it. It has every rating, but no times and no features.",
                folder,
            )

    module.Dataset._download = download


def patch_knowledge_loader(module: Any) -> None:
    """Every loader but that of the knowledge-based models offers its `dataset`."""
    module.KnowledgeBasedDataLoader.dataset = property(lambda self: self._dataset)
