"""Answers as plain columns, which become a DataFrame or a server's reply."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from pandas.api.extensions import ExtensionArray

from recbole_pane.data.ids import UNKNOWN, for_pandas
from recbole_pane.data.reading.catalogue import read_titles
from recbole_pane.data.reading.layout import Table
from recbole_pane.errors import some_of
from recbole_pane.ranking.rule import Rule, Scores
from recbole_pane.serving.checks import Options
from recbole_pane.serving.notices import warn
from recbole_pane.serving.served_model import ServedModel


@dataclass(frozen=True)
class IdColumn:
    """The `ids` at `places`."""

    ids: pa.Array
    places: np.ndarray

    def tolist(self) -> list[object]:
        return self.ids.take(self.places).to_pylist()

    def array(self) -> np.ndarray | ExtensionArray:
        if pa.types.is_large_string(self.ids.type):
            return for_pandas(self.ids.take(self.places))
        return self.ids.to_numpy()[self.places]


class TitleColumn(IdColumn):
    """Here `ids` holds the items' titles, with null for a blank."""

    def array(self) -> ExtensionArray:
        return pd.arrays.ArrowStringArray(self.ids.take(self.places))


Columns: TypeAlias = dict[str, np.ndarray | IdColumn]
Row: TypeAlias = dict[str, object]
TitleTable: TypeAlias = Table | Mapping | pd.Series


class ScoreColumns(NamedTuple):
    """What an answer says of each pair of a user and an item."""

    score: np.ndarray
    dislike_probability: np.ndarray
    filtered: np.ndarray

    @classmethod
    def blank(cls, *shape: int) -> "ScoreColumns":
        scores = np.full(shape, np.nan, np.float32)
        return cls(scores, scores.copy(), np.zeros(shape, dtype=bool))

    @classmethod
    def of(cls, scores: Scores, rule: Rule) -> "ScoreColumns":
        total, disinterest = scores
        if disinterest is None:
            return cls.blank(*total.shape)._replace(score=total.cpu().numpy())
        probability = disinterest.sigmoid()
        if not rule.calibrated:
            probability = torch.full_like(disinterest, torch.nan)
        filtered = disinterest >= rule.cut
        return cls(total.cpu().numpy(), probability.cpu().numpy(), filtered.cpu().numpy())

    def put(self, places: np.ndarray, part: "ScoreColumns") -> None:
        for column, values in zip(self, part, strict=True):
            column[places] = values


def read_item_titles(model: ServedModel, options: Options) -> pa.Array | None:
    """The title of each item, by number: from the request, or else from the catalogue."""
    given = options.get("titles")
    if given is None:
        return None if model.attributes is None else model.attributes.titles
    layout = options["layout"]
    titles = read_titles(given, layout.encoding, layout.title, model.contents.get("reading"))
    ids = titles.index.tolist()
    numbers = model.item_ids.numbers(ids)
    if ids and not numbers.any():
        warn(f"The titles are of no item that the model knows: {some_of(ids)}.")
    places = np.full(len(model.item_ids), -1)
    places[numbers] = np.arange(len(numbers))
    places[UNKNOWN] = -1
    return pa.array(titles.tolist(), pa.large_string()).take(pa.array(places, mask=places < 0))


def as_rows(columns: Columns) -> list[Row]:
    cells = {name: column.tolist() for name, column in columns.items()}
    return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]


def as_frame(columns: Columns) -> pd.DataFrame:
    """The names are put on afterwards: making their index costs more than all the rest."""
    arrays = [each.array() if isinstance(each, IdColumn) else each for each in columns.values()]
    frame = pd.DataFrame(dict(enumerate(arrays)), pd.RangeIndex(len(arrays[0])), copy=False)
    frame.columns = _header(tuple(columns)).view()
    return frame


@cache
def _header(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)
