"""Starts a comparison's runs, here or on Ray, and keeps each one as it ends."""

import sys
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from recbole.data.dataset import Dataset

from recbole_pane.errors import PaneError, describe_failure
from recbole_pane.experiments.compare.outcome import Outcome, Record, Run
from recbole_pane.experiments.identity import data_identity, job_identity
from recbole_pane.experiments.job import Job
from recbole_pane.experiments.measurement import measure_run
from recbole_pane.experiments.tune.sending import for_workers
from recbole_pane.experiments.tune.share import Share
from recbole_pane.output.files import atomic_file
from recbole_pane.output.text import for_terminal
from recbole_pane.settings.config import plain_settings
from recbole_pane.storage.model_file import read_model_file, write_model_file

if TYPE_CHECKING:
    from ray import ObjectRef


class _Pending(NamedTuple):
    run: Run
    path: Path


class Runner:
    """Fills in an outcome, run by run.

    Args:
        outcome: Gets each run's record, settings or failure.
        folder: Where finished runs are kept, under runs/, and their models, under models/.
        keep: Whether runs are to keep their "lists", their "models", or both.
        n_runs: How many there will be, for the progress lines.
        cluster: Brings Ray up; None to run in this process.
    """

    def __init__(
        self,
        outcome: Outcome,
        folder: Path,
        keep: Collection[str],
        n_runs: int,
        cluster: Callable[[], Share] | None,
    ) -> None:
        self._outcome = outcome
        self._folder = folder
        self._to_keep = keep
        self._n_runs = n_runs
        self._cluster = cluster
        self._pending: dict[ObjectRef[Record], _Pending] = {}

    def start(self, runs: list[Run], job: Job, parts: list[Dataset]) -> None:
        """Start those `runs` of `job` on `parts` that are not kept. They differ in their seed."""
        data = data_identity(parts)
        for run in runs:
            seeded = job.with_settings({"seed": run.seed})
            self._outcome.settings[run] = plain_settings(seeded.config()) | job.controls.in_force
            path = self._folder / "runs" / f"{job.effective.model}-{job_identity(seeded, data)}.npz"
            record = _kept_record(path)
            if record and self._has_all(record):
                self._outcome.records[run] = record
                self._say(run, "kept from before")
            elif self._cluster:
                self._submit(_Pending(run, path), seeded, parts, self._cluster())
            else:
                self._keep(run, path, partial(measure_run, seeded, parts, self._to_keep))

    def _has_all(self, record: Record) -> bool:
        """Whether an earlier run kept all that is wanted now."""
        lacks_lists = "lists" in self._to_keep and "lists" not in record
        has_model = "model_file" in record and (self._folder / record["model_file"]).is_file()
        return not lacks_lists and (has_model or "models" not in self._to_keep)

    def wait(self, leaving: int = 0) -> None:
        """Until no more than `leaving` runs are still on Ray."""
        while len(self._pending) > leaving:
            import ray

            [ended], _ = ray.wait(list(self._pending))
            run, path = self._pending.pop(ended)
            self._keep(run, path, partial(_fetched, ended))

    def fail(self, run: Run, error: Exception) -> None:
        """Record that `run` ended in `error`."""
        reason = describe_failure(error)
        self._outcome.failures[run] = reason
        self._say(run, f"failed: {reason}")

    def _submit(self, pending: _Pending, job: Job, parts: list[Dataset], share: Share) -> None:
        import ray

        task = ray.remote(measure_run).options(
            num_cpus=share.cpus, num_gpus=share.gpus, max_retries=0
        )
        with for_workers(job) as sent:
            self._pending[task.remote(sent, parts, self._to_keep, share.cpus)] = pending
        # Ray would start more than were asked for, where more fit.
        self.wait(leaving=share.parallel - 1)

    def _keep(self, run: Run, path: Path, measure: Callable[[], Record]) -> None:
        try:
            record = dict(measure())
            if not record["test"]:
                raise PaneError("The test part is empty.")
        except Exception as error:
            # Ray wraps a worker's error, and calls the original its cause.
            self.fail(run, getattr(error, "cause", error))
            return
        if "models" in record:
            record["model_file"] = f"models/{path.name}"
            with atomic_file(self._folder / record["model_file"]) as file:
                file.write(record.pop("models"))
        write_model_file(path, record)
        self._outcome.records[run] = record
        self._say(run, f"done in {record['costs']['train_seconds']:.1f} s")

    def _say(self, run: Run, news: str) -> None:
        outcome = self._outcome
        if outcome.shared.show_progress:
            count = len(outcome.records) + len(outcome.failures)
            line = f"[{count}/{self._n_runs}] {outcome.dataset}, {run}: {news}"
            print(for_terminal(line), file=sys.stderr)


def _fetched(reference: "ObjectRef[Record]") -> Record:
    import ray

    return ray.get(reference)


def _kept_record(path: Path) -> Record | None:
    """The run in `path`. A damaged one is removed, so that it is run again."""
    if not path.exists():
        return None
    try:
        record = read_model_file(path)
    except PaneError:
        record = {}
    if {"test", "costs", "curve"} <= record.keys():
        return record
    path.unlink()
    return None
