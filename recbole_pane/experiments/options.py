"""The options of `tune` and `compare` that are not a model's settings. They are described there."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from recbole_pane.settings.schema import Settings

Search = Literal["bayes", "random", "grid"]


class RayOptions(Settings):
    ray_address: str | None = None
    parallel: PositiveInt | None = None


class TuneOptions(RayOptions):
    trials: PositiveInt | None = None
    search: Search = "bayes"
    time_budget: PositiveFloat | None = None


class CompareOptions(RayOptions):
    seeds: PositiveInt
    folds: PositiveInt
    trials: PositiveInt | None
    keep: list[Literal["lists", "models"]]
    ray: bool
