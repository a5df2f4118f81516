"""Recommendations from a model file alone."""

from collections.abc import Iterable, Iterator
from typing import Any, Self, TypeAlias, Unpack

import pandas as pd
import torch

from recbole_pane.data.ids import as_id
from recbole_pane.data.reading.layout import Column, Table
from recbole_pane.data.reading.lists import IdList
from recbole_pane.data.reading.tables import input_paths
from recbole_pane.output.files import PathLike, check_writable
from recbole_pane.output.results import write_result
from recbole_pane.serving.checks import check_path, checked_options
from recbole_pane.serving.columns import as_frame
from recbole_pane.serving.contents import (
    Contents,
    ModelInfo,
    describe,
    locked,
    read_for_serving,
    write_contents,
)
from recbole_pane.serving.evaluation import Evaluation, evaluate_model
from recbole_pane.serving.explanation import Explainer, Explanation
from recbole_pane.serving.export import export_vectors
from recbole_pane.serving.new_items import Features
from recbole_pane.serving.options import (
    EvaluateOptions,
    ExplainOptions,
    HistoryOptions,
    PredictOptions,
    RecommendOptions,
    SimilarOptions,
    documents,
)
from recbole_pane.serving.pairs import score_pairs
from recbole_pane.serving.request import Request
from recbole_pane.serving.served_model import ServedModel
from recbole_pane.serving.similar import similar_items
from recbole_pane.serving.update import update_model
from recbole_pane.system.host import host_preserved
from recbole_pane.system.machine import choose_device

Id: TypeAlias = str | int | float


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
        with locked(path):
            write_contents(path, dict(self.model.contents))

    def info(self) -> ModelInfo:
        """The model's settings, data, date, version and validation figures."""
        return describe(self.model.contents)

    @documents(RecommendOptions)
    def recommend(
        self,
        users: Id | Iterable[Id] | None = None,
        k: int = 10,
        **options: Unpack[RecommendOptions],
    ) -> pd.DataFrame:
        """Each user's best unrated items.

        `allow` and `deny` are ids, a table, a `Path`, or a dict of each user's own. `candidates`
        and `titles` are a table or a dict.

        Args:
            users: One id or several. By default those of `history`, of `candidates` or of `allow`,
                or else everyone.
            k: The length of a list.
            options: Those above, and the reader's, for `history` or else `candidates`.

        Returns:
            user_id, item_id, rank, score, dislike_probability and filtered; then source, where
            users may be unknown, and title, where there are titles.
        """
        tables = list(self.stream(users, k, **options))
        return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)

    def stream(
        self,
        users: Id | Iterable[Id] | None = None,
        k: int = 10,
        **options: Unpack[RecommendOptions],
    ) -> Iterator[pd.DataFrame]:
        """The table of `recommend`, a block of users at a time. The arguments are the same."""
        checked = checked_options(options, RecommendOptions)
        return map(as_frame, Request(self.model, users, k, checked, may_be_for_all=True).blocks())

    @documents(PredictOptions)
    def predict(
        self, pairs: Table, history: Table | None = None, **options: Unpack[PredictOptions]
    ) -> pd.DataFrame:
        """The model's scores for some pairs, whether or not the user has rated the item.

        Args:
            pairs: A table of users and items, or a list of (user, item).
            history: As for `recommend`.
            options: Those above, and the reader's, for the tables.

        Returns:
            user_id, item_id, score, dislike_probability and filtered, in the order of `pairs`.
            An unknown item has no score.
        """
        checked = checked_options({"history": history, **options}, HistoryOptions, PredictOptions)
        return as_frame(score_pairs(self.model, pairs, checked))

    @documents(SimilarOptions)
    def similar(
        self,
        to: Id | Iterable[Id],
        k: int = 10,
        *,
        title: Column | None = None,
        encoding: str | None = None,
        **options: Unpack[SimilarOptions],
    ) -> pd.DataFrame:
        """The items that are most like each of some others.

        Args:
            to: One item's id or several.
            k: How many to list for each.
            title: The column of titles in `titles`.
            encoding: That of files that are not UTF-8.
            options: Those above.

        Returns:
            item_id, similar_item_id, rank and score, which is a cosine unless an item has few
            ratings; then perhaps title.
        """
        checked = checked_options({"title": title, "encoding": encoding, **options}, SimilarOptions)
        return as_frame(similar_items(self.model, to, k, checked))

    @documents(ExplainOptions)
    def explain(
        self,
        user: Id,
        item: Id | None = None,
        k: int = 10,
        *,
        title: Column | None = None,
        encoding: str | None = None,
        **options: Unpack[ExplainOptions],
    ) -> Explanation:
        """Why an item is shown to a user, or filtered.

        Args:
            user: A known user.
            item: By default, the user's first recommendation.
            k: The length of the user's list.
            title: The column of titles in `titles`.
            encoding: Its encoding, if it is a file that is not UTF-8.
            options: Those above.
        """
        checked = checked_options({"title": title, "encoding": encoding, **options}, ExplainOptions)
        return Explainer(Request(self.model, [as_id(user)], k, checked)).explain(item)

    @documents(EvaluateOptions)
    def evaluate(
        self,
        ratings: Table,
        k: int = 10,
        *,
        result_file: PathLike | None = None,
        **options: Unpack[EvaluateOptions],
    ) -> Evaluation:
        """Test the model's lists on later ratings, beside popularity and recent popularity.

        Args:
            ratings: Ratings or events that came after the model's own.
            k: The length of a list.
            result_file: A JSON file to write the figures to.
            options: Those above, and the reader's, for `ratings`.
        """
        if result_file is not None:
            check_path(result_file)
            check_writable(result_file, *input_paths(ratings), kind="evaluation")
        result = evaluate_model(self.model, ratings, k, checked_options(options, EvaluateOptions))
        if result_file is not None:
            write_result(result_file, result.as_dict())
        return result

    @host_preserved()
    def update(
        self,
        ratings: Table | None = None,
        output: PathLike | None = None,
        *,
        items: Table | None = None,
        features: Features | None = None,
        forget: IdList | None = None,
        model: str | type | None = None,
        **options: Any,
    ) -> "Recommender":
        """A new recommender, trained on from this one, which stays as it is.

        Args:
            ratings: New ratings or events, which may be of new users and items.
            output: The model file to write, if any. It may be the one that this was loaded from.
            items: Rows for the catalogue, whose cells replace the stored ones. Alone, they take no
                training.
            features: The catalogue's columns that describe an item from now on.
            forget: Users whose ids, ratings and vectors are removed: ids, a table or a `Path`.
            model: The class, or "my_module.MyModel", if the model is your own.
            options: The reader's, for `ratings` or else `items`. Also `nproc` and the other
                options of several processes; every machine but the first gets this model back.
        """
        contents = update_model(
            self.model, ratings, output, items, features, forget, model, options
        )
        return self if contents is None else Recommender(contents, self.model.device)

    def export(self, path: PathLike) -> None:
        """Write the ids, the vectors and the rule to the .npz file `path`."""
        check_path(path)
        export_vectors(self.model, path)
