"""What a comparison on one data set has found: all that its report is made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recbole_pane.experiments.compare.entrants import Point
from recbole_pane.experiments.job_settings import JobSettings


class Run(NamedTuple):
    """One training and test of one entrant."""

    model: str
    seed: int
    fold: int

    def __str__(self) -> str:
        return f"{self.model}, seed {self.seed}, fold {self.fold}"


Record = Mapping[str, Any]  # what `measure_run` returns
Records = Mapping[Run, Record]


@dataclass
class Outcome:
    dataset: str
    shared: JobSettings  # the first model's; the protocol is the same for all
    points: dict[str, Point]  # by label, for the entrants that are varied
    records: dict[Run, Record] = field(default_factory=dict)
    failures: dict[Run, str] = field(default_factory=dict)
    settings: dict[Run, dict[str, Any]] = field(default_factory=dict)
    tuning: dict[str, str] = field(default_factory=dict)  # by label
    protocol: str = ""
    note: str = ""  # on fairness, for every table
