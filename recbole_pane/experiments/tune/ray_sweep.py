"""Runs trials on Ray Tune. Import this only once a cluster is up."""

import tempfile
import time
from types import SimpleNamespace
from typing import Any

import torch
from ray import tune
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler, TrialScheduler
from ray.tune.search import Searcher
from recbole.data.dataset import Dataset
from tqdm import tqdm

from recbole_pane.errors import describe_failure
from recbole_pane.experiments.job import Job
from recbole_pane.experiments.tune.proposals import Proposer
from recbole_pane.experiments.tune.sending import for_workers
from recbole_pane.experiments.tune.share import Share
from recbole_pane.experiments.tune.trials import (
    FAILED,
    FINISHED,
    STOPPED,
    UNFINISHED,
    Trial,
    TrialLog,
    best_trial,
)
from recbole_pane.system.progress import progress_bar

_VALIDATIONS_BEFORE_STOPPING = 3


def run_trial(proposal: dict[str, Any], job: Job, parts: list[Dataset], threads: int) -> None:
    """Reports the best validation score so far, higher being better, at each validation."""
    torch.set_num_threads(threads)
    sign = job.effective.valid_sign
    start = time.perf_counter()
    latest = {"gain": -torch.inf, "epochs": 0}

    def report(**fields: Any) -> None:
        latest.update(fields)
        tune.report({**latest, "seconds": time.perf_counter() - start})

    try:
        trainer, loaders = job.with_settings(proposal["trial"].settings).trainer(parts)

        def on_validation(epoch: int, score: float) -> None:
            report(gain=max(latest["gain"], sign * score), epochs=epoch + 1)

        score, _ = trainer.fit(
            loaders.train, loaders.valid, verbose=False, saved=False, callback_fn=on_validation
        )
    except Exception as error:
        # Caught here, so that the worker and its imports live on for the next trial.
        return report(status=FAILED, error=describe_failure(error), done=True)
    report(gain=sign * score, status=FINISHED, done=True)


class _Asha(ASHAScheduler):
    """The defaults always run to the end, since every other trial is judged against them."""

    def __init__(self, earlier: list[Trial], sign: int) -> None:
        """The trials of an `earlier` call count in the rungs, with their scores times `sign`."""
        super().__init__(
            metric="gain",
            mode="max",
            max_t=10**6,
            grace_period=_VALIDATIONS_BEFORE_STOPPING,
            reduction_factor=3,
        )
        controller: Any = None
        for trial in earlier:
            stand_in: Any = SimpleNamespace(trial_id=trial.number, config={"trial": trial})
            self.on_trial_add(controller, stand_in)
            for number, score in enumerate(trial.scores, 1):
                result = {"training_iteration": number, "gain": sign * score}
                self.on_trial_result(controller, stand_in, result)

    def on_trial_result(self, controller: Any, trial: Any, result: dict[str, Any]) -> str:
        decision = super().on_trial_result(controller, trial, result)
        return TrialScheduler.CONTINUE if trial.config["trial"].number == 0 else decision


class _LoggedSearcher(Searcher):
    """Hands out the log's unfinished trials, then new ones, and records what becomes of each."""

    def __init__(self, log: TrialLog, proposer: Proposer, sign: int, bar: tqdm) -> None:
        super().__init__("gain", "max")
        self._log = log
        self._proposer = proposer
        self._sign = sign
        self._bar = bar
        self._waiting = [trial for trial in log.trials if trial.status == UNFINISHED]
        self._running: dict[str, Trial] = {}

    def suggest(self, trial_id: str) -> Any:
        if not self._waiting:
            settings = self._proposer.next(self._log.trials)
            if settings is None:
                return Searcher.FINISHED
            self._log.trials.append(Trial(len(self._log.trials), settings))
            self._waiting.append(self._log.trials[-1])
        trial = self._waiting.pop(0)
        self._running[trial_id] = trial
        trial.scores = []
        return {"trial": Trial(trial.number, trial.settings)}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        trial = self._running[trial_id]
        trial.epochs = result["epochs"]
        trial.seconds = round(result["seconds"], 2)
        if result["gain"] > -torch.inf:
            trial.scores.append(float(self._sign * result["gain"]))

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        trial = self._running.get(trial_id)
        if trial is None or not (result or error):
            return
        if result and not error:
            self.on_trial_result(trial_id, result)
            trial.status = result.get("status", STOPPED)
            trial.error = result.get("error", "")
        else:
            trial.status = FAILED
            trial.error = "Its worker died, perhaps for lack of memory."
        del self._running[trial_id]
        self._log.save()
        if best := best_trial(self._log.trials, self._sign):
            self._bar.set_postfix(best=best.score)
        self._bar.update()

    def save(self, checkpoint_path: str) -> None:
        """The log is the only state."""


def run_sweep(
    job: Job,
    parts: list[Dataset],
    log: TrialLog,
    proposer: Proposer,
    share: Share,
    n_trials: int,
    seconds: float | None,
) -> None:
    """Run trials until `n_trials` have ended.

    Args:
        job: The model and its fixed settings.
        parts: The rows that trials may see.
        log: The trials so far, to which the new ones are added.
        proposer: Chooses each trial's settings.
        share: What a trial holds of the cluster.
        n_trials: How many there are to be in all.
        seconds: The time budget.
    """
    settings = job.effective
    ended = [trial for trial in log.trials if trial.status != UNFINISHED]
    sign = settings.valid_sign
    bar = progress_bar(
        None, f"Tune {settings.model}", settings.show_progress, total=n_trials, initial=len(ended)
    )
    with tempfile.TemporaryDirectory() as scratch, for_workers(job) as sent, bar:
        search = tune.TuneConfig(
            search_alg=_LoggedSearcher(log, proposer, sign, bar),
            scheduler=FIFOScheduler() if proposer.search == "grid" else _Asha(ended, sign),
            num_samples=n_trials - len(ended),
            max_concurrent_trials=share.parallel,
            time_budget_s=seconds,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        )
        trainable = tune.with_parameters(run_trial, job=sent, parts=parts, threads=share.cpus)
        sized = tune.with_resources(trainable, {"cpu": share.cpus, "gpu": share.gpus})
        run_config = tune.RunConfig("sweep", scratch, verbose=0)
        tune.Tuner(sized, tune_config=search, run_config=run_config).fit()
    log.save()
