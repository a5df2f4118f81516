"""The runs of a comparison on one data set."""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from recbole.data.dataset import Dataset

from recbole_pane.errors import PaneError
from recbole_pane.experiments.compare.entrants import Entrant
from recbole_pane.experiments.compare.fairness import describe_tuning, equal_sweep, fairness_note
from recbole_pane.experiments.compare.outcome import Outcome, Run
from recbole_pane.experiments.compare.protocol import describe_protocol
from recbole_pane.experiments.compare.runner import Runner
from recbole_pane.experiments.job import Job
from recbole_pane.experiments.tune.share import Share
from recbole_pane.experiments.tune.sweep import Sweep

FOLD_MARK = "{fold}"


@dataclass(frozen=True)
class _Task:
    """An entrant on one fold."""

    entrant: Entrant
    fold: int
    job: Job
    sweep: Sweep | None


class Study:
    """Checks, when it is made, everything that can be checked before a run.

    Args:
        dataset: The data set's name, perhaps with "{fold}" in it.
        entrants: The models.
        seeds: Runs of each model on each fold.
        folds: The number of folds.
        trials: The trials that each model is first tuned with, on each fold.
    """

    def __init__(
        self, dataset: str, entrants: list[Entrant], seeds: int, folds: int, trials: int | None
    ) -> None:
        self.dataset = dataset
        self.entrants = entrants
        self._shared = entrants[0].job.effective
        self._seeds = range(self._shared.seed, self._shared.seed + seeds)
        self._folds = folds
        self._trials = trials
        self._tasks = [
            self._task(entrant, fold) for fold in range(1, folds + 1) for entrant in entrants
        ]

    def _task(self, entrant: Entrant, fold: int) -> _Task:
        job = self._on_fold(entrant.job, fold)
        sweep = equal_sweep(job, self._trials) if self._trials else None
        return _Task(entrant, fold, job, sweep)

    def _on_fold(self, job: Job, fold: int) -> Job:
        job = replace(job, dataset=self.dataset.replace(FOLD_MARK, str(fold)))
        settings = job.effective
        if self._folds > 1 and FOLD_MARK not in self.dataset:
            if settings.benchmark_filename:
                raise PaneError(
                    f"{self.dataset} is already split. For ready folds, put {FOLD_MARK} in the "
                    "name."
                )
            if not settings.has_our_protocol:
                raise PaneError(
                    f"--folds is for general recommenders, and {settings.model} is not one."
                )
            job = job.with_settings({"folds": self._folds, "fold": fold})
        if settings.has_our_protocol and settings.split_seed is None:
            # Seeds vary the training alone: a split that moved would test on tuned-on rows.
            job = job.with_settings({"split_seed": settings.seed})
        return job

    def run(
        self, folder: Path, keep: Collection[str], cluster: Callable[[], Share], on_ray: bool
    ) -> Outcome:
        """Bad data stops every run; a model's own fault stops only its own.

        Args:
            folder: Where runs and sweeps are kept.
            keep: Whether runs are to keep their "lists", their "models", or both.
            cluster: Brings Ray up.
            on_ray: Whether the runs go to Ray, as trials always do.
        """
        points = {entrant.label: entrant.point for entrant in self.entrants if entrant.point}
        outcome = Outcome(self.dataset, self._shared, points)
        n_runs = len(self._tasks) * len(self._seeds)
        runner = Runner(outcome, folder, keep, n_runs, cluster if on_ray else None)
        for task in self._tasks:
            label = task.entrant.label
            runs = [Run(label, seed, task.fold) for seed in self._seeds]
            n_trials = 0 if self._trials and not task.sweep else self._trials
            outcome.tuning[label] = describe_tuning(task.entrant, n_trials)
            parts = task.job.split()
            outcome.protocol = describe_protocol(
                task.job.effective, parts[0], self._folds, self._seeds
            )
            try:
                job = self._tuned(task, parts, folder / "tuning", cluster)
            except PaneError as error:
                for run in runs:
                    runner.fail(run, error)
            else:
                runner.start(runs, job, parts)
        runner.wait()

        labels = [entrant.label for entrant in self.entrants]
        in_order = sorted(outcome.records, key=lambda run: (labels.index(run.model), run))
        outcome.records = {run: outcome.records[run] for run in in_order}
        outcome.note = fairness_note(self.entrants, outcome.tuning)
        return outcome

    def _tuned(
        self, task: _Task, parts: list[Dataset], folder: Path, cluster: Callable[[], Share]
    ) -> Job:
        sweep = task.sweep
        if sweep is None:
            return task.job
        place = folder / f"{sweep.settings.model}-{sweep.identity(parts)}"
        trials = sweep.run(parts, place, lambda: nullcontext(cluster()))
        # An earlier call may have left more trials than the other models get.
        best = sweep.best(trials[: self._trials])
        return task.job.with_settings(best.settings)
