"""The one place where a user's own ids and our numbers are translated."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import torch

from recbole_pane.errors import PaneError

UNKNOWN = 0  # also the number of RecBole's padding


class Ids:
    def __init__(self, names: pa.Array) -> None:
        self._names = names.to_pandas().array

    def __len__(self) -> int:
        return len(self._names)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self._names[1:].tolist(), 1)}

    def numbers(self, names: Iterable[str]) -> np.ndarray:
        return np.fromiter((self._numbers.get(name, UNKNOWN) for name in names), np.int64)

    def names(self, numbers: np.ndarray) -> Any:
        return self._names.take(numbers)

    def of_column(self, column: pd.Series) -> np.ndarray:
        return self.numbers(column.cat.categories.tolist())[column.cat.codes.to_numpy()]


def as_names(given: Any) -> list[str]:
    """One id or several, as text."""
    return [str(each) for each in (given if pd.api.types.is_list_like(given) else [given])]


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + more


def choose_device(name: str | torch.device | None) -> torch.device:
    """By default a GPU, if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = str(name).partition(":")
    if kind == "cpu" or (
        kind == "cuda" and (index or "0") in map(str, range(torch.cuda.device_count()))
    ):
        return torch.device(name)
    raise PaneError(
        f"device is {str(name)!r}, but there are only cpu and {torch.cuda.device_count()} GPUs."
    )
