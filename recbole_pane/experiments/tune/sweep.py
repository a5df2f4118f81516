"""A search of one model's settings, on training and validation rows alone."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, get_args

from recbole.data.dataset import Dataset

from recbole_pane.errors import PaneError
from recbole_pane.experiments.identity import data_identity, job_identity
from recbole_pane.experiments.job import PROTOCOL_SETTINGS, Job, without_test
from recbole_pane.experiments.tune.proposals import Proposer
from recbole_pane.experiments.tune.share import Share
from recbole_pane.experiments.tune.sweep_report import write_sweep_report
from recbole_pane.experiments.tune.trials import UNFINISHED, Trial, TrialLog, best_trial
from recbole_pane.settings.checks import check_names
from recbole_pane.settings.space import Space

Search = Literal["bayes", "random", "grid"]
DEFAULT_TRIALS = 20


def check_cluster(ray_address: object, parallel: object) -> None:
    """Refuse a `ray_address` or a `parallel` of the wrong kind."""
    if not isinstance(ray_address, str | None):
        raise PaneError(f"--ray_address is {ray_address!r:.100}, but must be HOST:PORT or auto.")
    if parallel is not None:
        check_count("parallel", parallel)


def check_count(name: str, count: object) -> None:
    """Refuse a `count`, given for the option `name`, that is not a whole number above 0."""
    if not isinstance(count, int) or count < 1:
        raise PaneError(f"--{name} is {count!r}, but must be a whole number of at least 1.")


class Sweep:
    """Checks, when it is made, everything that can be checked before a trial.

    Args:
        job: The model, its data and its fixed settings.
        space: The settings to search.
        search: How the next trial is chosen.
        trials: How many to run; by default 20, or the whole grid.
    """

    def __init__(self, job: Job, space: Space, search: Search, trials: int | None) -> None:
        if search not in get_args(Search):
            raise PaneError(f"--search is {search!r}, but must be bayes, random or grid.")
        if trials is not None:
            check_count("trials", trials)
        self.space = space
        self.settings = job.effective
        self.job = job.with_settings({"refit": False}) if self.settings.refit else job
        self._check_space()
        self._search = search
        self._n_trials = trials or DEFAULT_TRIALS
        if search == "grid":
            size = math.prod(len(dimension.steps(name)) for name, dimension in space.items())
            self._n_trials = trials or size + 1

    def _check_space(self) -> None:
        model = self.settings.model
        if not self.space:
            raise PaneError(f"There is nothing to tune for {model}. Give a --space.")
        if not self.settings.eval_step:
            raise PaneError("Tuning needs validation, so --eval_step must be at least 1.")
        check_names(model, self.space, self.job.usable)
        for name, dimension in self.space.items():
            if name in PROTOCOL_SETTINGS:
                raise PaneError(f"{name} is part of the protocol, so it cannot be tuned.")
            for value in dimension.extremes:
                self.job.with_settings({name: value}).config()

    def identity(self, parts: list[Dataset]) -> str:
        """Changes with anything that would change a trial on `parts`."""
        return job_identity(self.job, data_identity(parts[:2]), self.space, self._search)

    def run(
        self,
        parts: list[Dataset],
        folder: Path,
        cluster: Callable[[], AbstractContextManager[Share]],
        seconds: float | None = None,
    ) -> list[Trial]:
        """Run the trials that `folder` lacks, and return all of them. The first is the defaults.

        Args:
            parts: The split. Its test part stays here.
            folder: Where the trials are recorded.
            cluster: Brings Ray up. It is called only if there is a trial to run.
            seconds: The time budget.
        """
        log = TrialLog(folder, self.identity(parts))
        config = self.job.config()
        defaults = {name: config[name] for name in self.space}
        proposer = Proposer(
            self.space,
            defaults,
            self._search,
            self.settings.seed,
            self.settings.valid_metric_bigger,
        )
        n_ended = sum(trial.status != UNFINISHED for trial in log.trials)
        has_more = n_ended < len(log.trials) or proposer.next(log.trials) is not None
        if n_ended < self._n_trials and has_more:
            with cluster() as share:
                from recbole_pane.experiments.tune.ray_sweep import run_sweep

                run_sweep(
                    self.job,
                    without_test(parts),
                    log,
                    proposer,
                    share,
                    n_trials=self._n_trials,
                    seconds=seconds,
                    stops_early=self._search != "grid",
                )
        write_sweep_report(folder, log.trials, self.space, self.settings.valid_metric)
        return log.trials

    def best(self, trials: list[Trial]) -> Trial:
        """The one of `trials` with the best validation score."""
        best = best_trial(trials, self.settings.valid_metric_bigger)
        if best is None:
            errors = [trial.error for trial in trials if trial.error]
            reason = errors[0] if errors else "The time budget ran out first."
            raise PaneError(f"No trial gave a score. {reason}")
        return best
