"""Which settings to try next."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import optuna
from optuna import distributions
from optuna.trial import create_trial

from recbole_pane.experiments.options import Search
from recbole_pane.experiments.tune.trials import Trial
from recbole_pane.settings.space import Dimension, Space, grid

_RANDOM_STARTS = 5
_TRIES_FOR_A_NEW_POINT = 30


@dataclass(frozen=True)
class Proposer:
    """The defaults first; then a grid, random points, or Optuna's TPE.

    Attributes:
        space: The settings to search.
        defaults: Their values in the first trial.
        search: "bayes", "random" or "grid".
        seed: Seeds the draws.
        bigger: Whether a higher score is better.
    """

    space: Space
    defaults: dict[str, Any]
    search: Search
    seed: int
    bigger: bool

    def next(self, trials: list[Trial]) -> dict[str, Any] | None:
        """Settings that no trial has had, or None if there are none left."""
        tried = [trial.settings for trial in trials]
        if not tried:
            return self.defaults
        points = grid(self.space) if self.search == "grid" else self._sampled(trials)
        with _quiet_optuna():
            return next((point for point in points if point not in tried), None)

    def _sampled(self, trials: list[Trial]) -> Iterator[dict[str, Any]]:
        # A new study for each proposal has no state but the trials, so resuming needs no more.
        seed = (self.seed + len(trials)) % 2**32
        tpe = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_STARTS, seed=seed)
        random = optuna.samplers.RandomSampler(seed)
        study = optuna.create_study(
            direction="maximize" if self.bigger else "minimize",
            sampler=tpe if self.search == "bayes" else random,
        )
        ranges = {name: _distribution(dimension) for name, dimension in self.space.items()}
        for trial in trials:
            point = self._point(trial.settings)
            if trial.score is not None and point:
                study.add_trial(create_trial(params=point, distributions=ranges, value=trial.score))
        for _ in range(_TRIES_FOR_A_NEW_POINT):
            drawn = study.ask(ranges).params
            yield {name: _value(dimension, drawn[name]) for name, dimension in self.space.items()}
            study.sampler = random

    def _point(self, settings: dict[str, Any]) -> dict[str, Any] | None:
        """The settings in Optuna's terms; None for defaults that lie outside the space."""
        point = {}
        for name, dimension in self.space.items():
            value = settings[name]
            if not dimension.contains(name, value):
                return None
            point[name] = dimension.values.index(value) if dimension.kind == "choice" else value
        return point


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _distribution(dimension: Dimension) -> distributions.BaseDistribution:
    if dimension.kind == "choice":
        return distributions.CategoricalDistribution(range(len(dimension.values)))
    low, high = dimension.values[:2]
    step = dimension.values[2] if dimension.kind == "quniform" else None
    if isinstance(step, int):
        return distributions.IntDistribution(low, high, step=step)
    return distributions.FloatDistribution(low, high, dimension.kind == "loguniform", step)


def _value(dimension: Dimension, drawn: Any) -> Any:
    if dimension.kind == "choice":
        return dimension.values[drawn]
    if dimension.kind == "quniform":
        return round(drawn, 12)
    low, high = dimension.values
    return min(max(float(f"{drawn:.4g}"), low), high)
