"""What a comparison on one data set has found: all that its report is made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from recbole_pane.experiments.compare.entrants import Point
from recbole_pane.experiments.compare.statistics import COSTS, RUN, summaries_by_group, summarise
from recbole_pane.experiments.job_settings import JobSettings

_OF_A_RUN = ("n_users", "model_file", "depends_on_seed")
_SENSITIVITY = ["model", "setting", "value", "metric", "seeds", "mean", "std", "tuning"]


class Run(NamedTuple):
    """One training and test of one entrant."""

    model: str
    seed: int
    fold: int

    def __str__(self) -> str:
        return f"{self.model}, seed {self.seed}, fold {self.fold}"


Record = Mapping[str, Any]  # what `measure_run` returns


@dataclass
class Outcome:
    """Its frames are worked out once, so read them only when the last run has ended."""

    dataset: str
    shared: JobSettings  # the first model's; the protocol is the same for all
    points: dict[str, Point | None]  # by label; None for an entrant that is not varied
    records: dict[Run, Record] = field(default_factory=dict)
    failures: dict[Run, str] = field(default_factory=dict)
    settings: dict[Run, dict[str, Any]] = field(default_factory=dict)
    tuning: dict[str, str] = field(default_factory=dict)  # by label
    note: str = ""  # on the protocol and on fairness, for every table

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.records.values() for name in each["test"]))

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each run, with its metrics, its costs and its training."""
        rows = [
            run._asdict()
            | record["test"]
            | record["costs"]
            | record["training"]
            | {name: record[name] for name in _OF_A_RUN if name in record}
            for run, record in self.records.items()
        ]
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=[*RUN, "depends_on_seed"])

    @cached_property
    def users(self) -> pd.DataFrame:
        """A row for each test user of each run that has figures for users."""
        by_run = [
            pd.DataFrame(
                run._asdict()
                | {"user_id": record["users"].to_pandas(), "activity": record["activity"].numpy()}
                | {name: values.numpy() for name, values in record["per_user"].items()}
            )
            for run, record in self.records.items()
            if "per_user" in record
        ]
        if not by_run:
            return pd.DataFrame(columns=[*RUN, "user_id", "activity"])
        return pd.concat(by_run, ignore_index=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each model and each metric or cost."""
        costs = [name for name in COSTS if name in self.results]
        return summarise(self.results, self.users, [*self.metrics, *costs])

    @cached_property
    def groups(self) -> dict[str, pd.DataFrame]:
        """The same for "known" and for "new" users, if there are new ones."""
        return summaries_by_group(self.results, self.users)

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """Each metric at each point. The spread is of the seeds' means over the folds.

        A model that is not varied has no setting and no value.
        """
        rows = []
        for label, runs in self.results.groupby("model", sort=False):
            point = self.points.get(str(label)) or (label, None, None)
            for metric in self.metrics:
                by_seed = runs.groupby("seed")[metric].mean()
                figures = [len(by_seed), by_seed.mean(), by_seed.std()]
                rows.append([*point, metric, *figures, self.tuning[str(label)]])
        # As objects, or pandas would turn whole values into floats.
        frame = pd.DataFrame(rows, columns=_SENSITIVITY, dtype=object)
        return frame.astype({"mean": float, "std": float})
