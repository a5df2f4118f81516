"""The runs of a comparison on one data set."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from recbole.data.dataset import Dataset

from recbole_pane.errors import PaneError
from recbole_pane.experiments.adapter.job import AdaptedJob
from recbole_pane.experiments.compare.entrants import Entrant
from recbole_pane.experiments.compare.notes import describe_protocol, describe_tuning, fairness_note
from recbole_pane.experiments.compare.outcome import Outcome, Run
from recbole_pane.experiments.compare.runner import Runner
from recbole_pane.experiments.job import Job
from recbole_pane.experiments.options import CompareOptions, TuneOptions
from recbole_pane.experiments.tune.cluster import Cluster
from recbole_pane.experiments.tune.default_space import default_space
from recbole_pane.experiments.tune.sweep import Sweep

FOLD_MARK = "{fold}"


class Study:
    """Checks, when it is made, everything that can be checked before a run.

    Args:
        dataset: The data set's name, perhaps with "{fold}" in it.
        entrants: The models.
        options: Those of `compare`.
    """

    def __init__(self, dataset: str, entrants: list[Entrant], options: CompareOptions) -> None:
        self.dataset = dataset
        self.entrants = entrants
        self._options = options
        self._tasks = []
        for fold in range(1, options.folds + 1):
            for entrant in entrants:
                _check_can_keep(options.keep, entrant)
                job = self._on_fold(entrant.job, fold)
                sweep = equal_sweep(job, options.trials) if options.trials else None
                self._tasks.append((entrant, fold, job, sweep))

    def _on_fold(self, job: Job, fold: int) -> Job:
        job = replace(job, dataset=self.dataset.replace(FOLD_MARK, str(fold)))
        settings = job.effective
        if self._options.folds > 1 and FOLD_MARK not in self.dataset:
            if settings.benchmark_filename:
                raise PaneError(
                    f"{self.dataset} is already split. For ready folds, put {FOLD_MARK} in the "
                    "name."
                )
            if not settings.has_our_protocol:
                raise PaneError(
                    f"--folds is for general recommenders, and {settings.model} is not one."
                )
            job = job.with_settings({"folds": self._options.folds, "fold": fold})
        if settings.has_our_protocol and settings.split_seed is None:
            # Seeds vary the training alone: a split that moved would test on tuned-on rows.
            job = job.with_settings({"split_seed": settings.seed})
        return job

    def run(self, folder: Path, cluster: Cluster) -> Outcome:
        """Bad data stops every run; a model's own fault stops only its own.

        Args:
            folder: Where runs and sweeps are kept.
            cluster: For the trials, and for the runs if the options ask for Ray.
        """
        options = self._options
        shared = self.entrants[0].job.effective
        seeds = range(shared.seed, shared.seed + options.seeds)
        outcome = Outcome(self.dataset, shared, {each.label: each.point for each in self.entrants})
        runner = Runner(outcome, folder, options, cluster)
        for entrant, fold, job, sweep in self._tasks:
            runs = [Run(entrant.label, seed, fold) for seed in seeds]
            n_trials = 0 if options.trials and not sweep else options.trials
            outcome.tuning[entrant.label] = describe_tuning(entrant, n_trials)
            parts = job.split()
            protocol = describe_protocol(job.effective, parts[0], options.folds, seeds)
            try:
                best = self._best_settings(sweep, parts, folder, cluster) if sweep else {}
            except PaneError as error:
                for run in runs:
                    runner.fail(run, error)
            else:
                runner.start(runs, job.with_settings(best), parts)
        runner.wait()

        labels = list(outcome.points)
        in_order = sorted(outcome.records, key=lambda run: (labels.index(run.model), run))
        outcome.records = {run: outcome.records[run] for run in in_order}
        outcome.note = f"{protocol} {fairness_note(self.entrants, outcome.tuning)}"
        return outcome

    def _best_settings(
        self, sweep: Sweep, parts: list[Dataset], folder: Path, cluster: Cluster
    ) -> dict[str, object]:
        place = folder / "tuning" / f"{sweep.settings.model}-{sweep.identity(parts)}"
        trials = sweep.run(parts, place, cluster)
        # An earlier call may have left more trials than the other models get.
        return sweep.best(trials[: self._options.trials]).settings


def equal_sweep(job: Job, trials: int) -> Sweep | None:
    """A search of `trials` trials that leaves the `job`'s size alone; None with nothing to tune."""
    space = {
        name: dimension
        for name, dimension in default_space(job).items()
        if not name.endswith("embedding_size")
    }
    # The filter comes after training, so a model and its filtered control share one search.
    unfiltered = replace(job, controls=job.controls.model_copy(update={"bias_filter": False}))
    return Sweep(unfiltered, space, TuneOptions(trials=trials)) if space else None


def _check_can_keep(keep: Collection[str], entrant: Entrant) -> None:
    job = entrant.job
    if "models" in keep and (isinstance(job, AdaptedJob) or job.controls.bias_filter):
        raise PaneError(
            f"No model file would rank as {entrant.label} does here. Give --keep=lists."
        )
    if "lists" in keep and not (job.effective.has_our_protocol and job.effective.ranks_items):
        raise PaneError(
            "Lists are kept only where a general recommender that ranks is among the models. "
            "Add one, such as Pop, or give --keep=models."
        )
