"""Recommendations from a model file alone."""

from collections.abc import Iterable, Iterator
from typing import Literal, Self, TypeAlias, Unpack

import pandas as pd
import torch

from recbole_pane.data.reading.layout import LayoutOptions, Table
from recbole_pane.files import PathLike, check_writable
from recbole_pane.machine import choose_device
from recbole_pane.serving.checks import check_path
from recbole_pane.serving.columns import TitleTable, as_frame
from recbole_pane.serving.contents import Contents, ModelInfo, describe, read_for_serving
from recbole_pane.serving.export import export_vectors
from recbole_pane.serving.item_filters import ItemList
from recbole_pane.serving.request import Query, Request
from recbole_pane.serving.served_model import ServedModel
from recbole_pane.storage.model_file import write_model_file

Id: TypeAlias = str | int | float
Unknown: TypeAlias = Literal["error", "popular"]


class Recommender:
    """Serves any ranking model. Make one with `load` or `recbole_pane.fit`.

    Args:
        contents: Those of a model file.
        device: Where to compute.
    """

    def __init__(self, contents: Contents, device: torch.device) -> None:
        self.model = ServedModel(contents, device)

    @classmethod
    def load(cls, path: PathLike, device: str | torch.device | None = None) -> Self:
        """Open a model file.

        Args:
            path: The file.
            device: "cpu" or "cuda"; by default a GPU, if there is one.
        """
        chosen = choose_device(device)
        return cls(read_for_serving(path), chosen)

    def save(self, path: PathLike) -> None:
        """Write the model to `path`, where it replaces nothing but another model."""
        check_path(path)
        check_writable(path, kind="model")
        write_model_file(path, self.model.contents)

    def info(self) -> ModelInfo:
        """The model's settings, data, date, version and validation figures."""
        return describe(self.model.contents)

    def recommend(
        self,
        users: Id | Iterable[Id] | None = None,
        k: int = 10,
        *,
        history: Table | None = None,
        candidates: ItemList | None = None,
        allow: ItemList | None = None,
        deny: ItemList | None = None,
        include_rated: bool = False,
        strict: bool = False,
        gamma: float | None = None,
        delta: float | None = None,
        unknown: Unknown = "error",
        titles: TitleTable | None = None,
        **layout: Unpack[LayoutOptions],
    ) -> pd.DataFrame:
        """Each user's best unrated items.

        Args:
            users: One id or several. By default those of `history` or `candidates`, or everyone.
            k: The length of a list.
            history: Ratings or events of new users, or new ones of known users.
            candidates: All that each user may get: a table of users and items, or a dict.
            allow: The only items to list: ids, a table, a `Path`, or a dict of each user's own.
            deny: Items never to list, in the same forms.
            include_rated: Whether items that the user has rated may be listed.
            strict: Whether filtered items are left out, rather than flagged and listed last.
            gamma: How much a likely dislike lowers a score, in place of the model's own weight.
            delta: The dislike probability from which an item is filtered, likewise.
            unknown: With "popular", an unknown user gets what most people like and not an error.
            titles: A table, dict or Series of the items' titles.
            layout: How to read `history`, or else `candidates`: the fields of `Layout`.

        Returns:
            user_id, item_id, rank, score, dislike_probability and filtered; then source, with
            unknown="popular", and title, with `titles`.
        """
        blocks = self.stream(
            users,
            k,
            history=history,
            candidates=candidates,
            allow=allow,
            deny=deny,
            include_rated=include_rated,
            strict=strict,
            gamma=gamma,
            delta=delta,
            unknown=unknown,
            titles=titles,
            **layout,
        )
        tables = list(blocks)
        return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)

    def stream(
        self,
        users: Id | Iterable[Id] | None = None,
        k: int = 10,
        *,
        history: Table | None = None,
        candidates: ItemList | None = None,
        allow: ItemList | None = None,
        deny: ItemList | None = None,
        include_rated: bool = False,
        strict: bool = False,
        gamma: float | None = None,
        delta: float | None = None,
        unknown: Unknown = "error",
        titles: TitleTable | None = None,
        **layout: Unpack[LayoutOptions],
    ) -> Iterator[pd.DataFrame]:
        """The table of `recommend`, a block of users at a time. The arguments are the same."""
        query = Query(
            users=users,
            k=k,
            history=history,
            candidates=candidates,
            allow=allow,
            deny=deny,
            include_rated=include_rated,
            strict=strict,
            gamma=gamma,
            delta=delta,
            unknown=unknown,
            titles=titles,
            layout=layout,
        )
        return (as_frame(columns) for columns in Request(self.model, query).blocks())

    def export(self, path: PathLike) -> None:
        """Write the ids, the vectors and the rule to the .npz file `path`."""
        check_path(path)
        export_vectors(self.model, path)
