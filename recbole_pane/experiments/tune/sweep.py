"""A search of one model's settings, on training and validation rows alone."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from recbole_pane.errors import PaneError
from recbole_pane.experiments.job import PROTOCOL_SETTINGS, Job, without_test
from recbole_pane.experiments.tune.cluster import Share
from recbole_pane.experiments.tune.proposals import Proposer
from recbole_pane.experiments.tune.sweep_report import write_sweep_report
from recbole_pane.experiments.tune.trials import UNFINISHED, Trial, TrialLog
from recbole_pane.files import PathLike, check_writable
from recbole_pane.settings.checks import check_names
from recbole_pane.settings.shipped import shipped
from recbole_pane.settings.space import Space, read_space

DEFAULT_TRIALS = 20


def default_space(job: Job) -> Space:
    """The shipped space, less what the user has fixed. It is empty if there is nothing to tune."""
    names = [f"{job.model}-{job.config()['recipe']}", job.model, "any"]
    entries = next(found for name in names if (found := shipped("properties/search", name)))
    return read_space(
        {k: v for k, v in entries["space"].items() if k not in job.shared | job.settings}
    )


class Sweep:
    def __init__(
        self, job: Job, space: PathLike | Mapping[str, Any] | None, search: str, trials: int | None
    ) -> None:
        """Checks everything that can be checked before a trial."""
        if search not in ("bayes", "random", "grid"):
            raise PaneError(f"search is {search!r}, but must be bayes, random or grid.")
        if trials is not None and trials < 1:
            raise PaneError(f"trials is {trials}, but must be at least 1.")
        self.space = default_space(job) if space is None else read_space(space)
        self.job, self.config = job, job.config()
        self._check_space()
        self._search, self._n_trials = search, trials or DEFAULT_TRIALS
        if search == "grid":
            size = math.prod(len(dimension.steps(name)) for name, dimension in self.space.items())
            self._n_trials = trials or size + 1
        if self.config["refit"]:
            self.job = job.with_settings({"refit": False})

    def _check_space(self) -> None:
        if not self.space:
            raise PaneError(f"There is nothing to tune for {self.job.model}. Give a --space.")
        if not self.config["eval_step"]:
            raise PaneError("Tuning needs validation, so eval_step must be at least 1.")
        check_names(self.job.model, self.space, self.job.known, shared=False)
        for name, dimension in self.space.items():
            if name in PROTOCOL_SETTINGS:
                raise PaneError(f"{name} is part of the protocol, so it cannot be tuned.")
            for value in dimension.extremes:
                self.job.with_settings({name: value}).config()

    def run(
        self,
        parts: list[Any],
        folder: Path,
        cluster: Callable[[], AbstractContextManager[Share]],
        seconds: float | None = None,
    ) -> tuple[Trial, Trial]:
        """The best trial, and the defaults'."""
        check_writable(folder / "trials.csv")
        parts, bigger = without_test(parts), self.config["valid_metric_bigger"]
        log = TrialLog(folder, self.job.identity(parts, self.space))
        defaults = {name: self.config[name] for name in self.space}
        proposer = Proposer(self.space, defaults, self._search, self.config["seed"], bigger)
        n_ended = sum(trial.status != UNFINISHED for trial in log.trials)
        if n_ended < self._n_trials and (n_ended < len(log.trials) or proposer.next(log.trials)):
            with cluster() as share:
                from recbole_pane.experiments.tune.ray_sweep import run_sweep

                run_sweep(self.job, parts, log, proposer, self._n_trials, seconds, share)
        write_sweep_report(folder, log.trials, self.space, self.config["valid_metric"])
        if (best := log.best(bigger)) is None:
            reason = next(
                (t.error for t in log.trials if t.error), "The time budget ran out first."
            )
            raise PaneError(f"No trial gave a score. {reason}")
        return best, log.trials[0]
