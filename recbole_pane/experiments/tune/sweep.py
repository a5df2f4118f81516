"""A search of one model's settings, on training and validation rows alone."""

import math
from pathlib import Path

from recbole.data.dataset import Dataset

from recbole_pane.errors import PaneError
from recbole_pane.experiments.identity import data_identity, job_identity
from recbole_pane.experiments.job import PROTOCOL_SETTINGS, Job, without_test
from recbole_pane.experiments.options import TuneOptions
from recbole_pane.experiments.tune.cluster import Cluster
from recbole_pane.experiments.tune.proposals import Proposer
from recbole_pane.experiments.tune.sweep_report import write_sweep_report
from recbole_pane.experiments.tune.trials import UNFINISHED, Trial, TrialLog, best_trial
from recbole_pane.settings.checks import check_names
from recbole_pane.settings.space import Space

_DEFAULT_TRIALS = 20


class Sweep:
    """Checks, when it is made, everything that can be checked before a trial.

    Args:
        job: The model, its data and its fixed settings.
        space: The settings to search.
        options: How it is searched, and for how long.
    """

    def __init__(self, job: Job, space: Space, options: TuneOptions) -> None:
        self.space = space
        self.settings = job.effective
        self.job = job.with_settings({"refit": False}) if self.settings.refit else job
        self._check_space()
        self._options = options
        self._n_trials = options.trials or _DEFAULT_TRIALS
        if options.search == "grid":
            size = math.prod(len(dimension.steps(name)) for name, dimension in space.items())
            self._n_trials = options.trials or size + 1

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
        return job_identity(self.job, data_identity(parts[:2]), self.space, self._options.search)

    def run(self, parts: list[Dataset], folder: Path, cluster: Cluster) -> list[Trial]:
        """Run the trials that `folder` lacks, and return all of them. The first is the defaults.

        Args:
            parts: The split. Its test part stays here.
            folder: Where the trials are recorded.
            cluster: It is called only if there is a trial to run.
        """
        log = TrialLog(folder, self.identity(parts))
        config = self.job.config()
        defaults = {name: config[name] for name in self.space}
        bigger = self.settings.valid_metric_bigger
        proposer = Proposer(self.space, defaults, self._options.search, self.settings.seed, bigger)
        n_ended = sum(trial.status != UNFINISHED for trial in log.trials)
        has_more = n_ended < len(log.trials) or proposer.next(log.trials) is not None
        if n_ended < self._n_trials and has_more:
            share = cluster()
            from recbole_pane.experiments.tune.ray_sweep import run_sweep

            seconds = self._options.time_budget
            run_sweep(self.job, without_test(parts), log, proposer, share, self._n_trials, seconds)
        write_sweep_report(folder, log.trials, self.space, self.settings.valid_metric)
        return log.trials

    def best(self, trials: list[Trial]) -> Trial:
        """The one of `trials` with the best validation score."""
        best = best_trial(trials, self.settings.valid_sign)
        if best is None:
            errors = [trial.error for trial in trials if trial.error]
            reason = errors[0] if errors else "The time budget ran out first."
            raise PaneError(f"No trial gave a score. {reason}")
        return best
