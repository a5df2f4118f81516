"""Which settings to try next."""

from typing import Any

import optuna
from optuna import distributions

from recbole_pane.experiments.tune.trials import Trial
from recbole_pane.settings.space import Dimension, Space, grid

_RANDOM_STARTS = 5
_TRIES_FOR_A_NEW_POINT = 30


class Proposer:
    """The defaults first; then a grid, random points, or Optuna's TPE."""

    def __init__(
        self, space: Space, defaults: dict[str, Any], search: str, seed: int, bigger: bool
    ) -> None:
        self._space, self._defaults, self._search = space, defaults, search
        self._seed = seed
        self._direction: Any = "maximize" if bigger else "minimize"
        self._distributions = {name: _distribution(dimension) for name, dimension in space.items()}
        optuna.logging.set_verbosity(optuna.logging.ERROR)

    def next(self, trials: list[Trial]) -> dict[str, Any] | None:
        """Settings that no trial has had, or None if there are none left."""
        tried = [trial.settings for trial in trials]
        if not tried:
            return self._defaults
        points = grid(self._space) if self._search == "grid" else self._sampled(trials)
        return next((point for point in points if point not in tried), None)

    def _sampled(self, trials: list[Trial]) -> Any:
        # A new study for each proposal has no state but the trials, so resuming needs no more.
        seed = (self._seed + len(trials)) % 2**32
        tpe = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_STARTS, seed=seed)
        random = optuna.samplers.RandomSampler(seed)
        study = optuna.create_study(
            direction=self._direction, sampler=tpe if self._search == "bayes" else random
        )
        for trial in trials:
            if trial.score is not None and (point := self._point(trial.settings)):
                study.add_trial(
                    optuna.trial.create_trial(
                        params=point, distributions=self._distributions, value=trial.score
                    )
                )
        for _ in range(_TRIES_FOR_A_NEW_POINT):
            point = study.ask(self._distributions).params
            yield {name: _value(dimension, point[name]) for name, dimension in self._space.items()}
            study.sampler = random

    def _point(self, settings: dict[str, Any]) -> dict[str, Any] | None:
        """The settings in Optuna's terms; None for defaults that lie outside the space."""
        point = {}
        for name, dimension in self._space.items():
            value = settings[name]
            if dimension.kind == "uniform" or dimension.kind == "loguniform":
                is_inside = (
                    isinstance(value, int | float)
                    and dimension.values[0] <= value <= dimension.values[1]
                )
            else:
                is_inside = value in dimension.steps(name)
            if not is_inside:
                return None
            point[name] = dimension.values.index(value) if dimension.kind == "choice" else value
        return point


def _distribution(dimension: Dimension) -> Any:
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
    return min(max(float(f"{drawn:.4g}"), dimension.values[0]), dimension.values[1])
