"""Starts a comparison's runs, here or on Ray, and keeps each one as it ends."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from recbole.data.dataset import Dataset

from recbole_pane.errors import PaneError, describe_failure
from recbole_pane.experiments.compare.measurement import measure_run
from recbole_pane.experiments.compare.outcome import Outcome, Record, Run
from recbole_pane.experiments.identity import data_identity, job_identity
from recbole_pane.experiments.job import Job
from recbole_pane.experiments.options import CompareOptions
from recbole_pane.experiments.tune.cluster import Cluster
from recbole_pane.experiments.tune.sending import for_workers
from recbole_pane.output.files import atomic_file
from recbole_pane.output.text import for_terminal
from recbole_pane.settings.config import plain_settings
from recbole_pane.storage.model_file import read_model_file, write_model_file

if TYPE_CHECKING:
    from ray import ObjectRef


@dataclass
class Runner:
    """Fills in the `outcome`, run by run. The `folder` keeps the finished runs and their models."""

    outcome: Outcome
    folder: Path
    options: CompareOptions
    cluster: Cluster
    _pending: "dict[ObjectRef[Record], tuple[Run, Path]]" = field(default_factory=dict)

    def start(self, runs: list[Run], job: Job, parts: list[Dataset]) -> None:
        """Start those `runs` of `job` on `parts` that are not kept. They differ in their seed."""
        data = data_identity(parts)
        for run in runs:
            seeded = job.with_settings({"seed": run.seed})
            self.outcome.settings[run] = plain_settings(seeded.config()) | job.controls.in_force
            path = self.folder / "runs" / f"{job.effective.model}-{job_identity(seeded, data)}.npz"
            if record := self._kept_record(path):
                self.outcome.records[run] = record
                self._say(run, "kept from before")
            elif self.options.ray or self.options.ray_address:
                self._submit(run, path, seeded, parts)
            else:
                self._keep(run, path, partial(measure_run, seeded, parts, self.options.keep))

    def _kept_record(self, path: Path) -> Record | None:
        """The run in `path`, unless it is missing, damaged, or lacks what is to be kept now."""
        try:
            record = read_model_file(path)
        except PaneError:
            return None
        if not (self.folder / "models" / path.name).is_file():
            record.pop("model_file", None)
        wanted = {"model_file" if name == "models" else name for name in self.options.keep}
        return record if {"test", *wanted} <= record.keys() else None

    def wait(self, leaving: int = 0) -> None:
        """Until no more than `leaving` runs are still on Ray."""
        while len(self._pending) > leaving:
            import ray

            [ended], _ = ray.wait(list(self._pending))
            self._keep(*self._pending.pop(ended), partial(ray.get, ended))  # type: ignore[arg-type]

    def fail(self, run: Run, error: Exception) -> None:
        """Record that `run` ended in `error`."""
        reason = describe_failure(error)
        self.outcome.failures[run] = reason
        self._say(run, f"failed: {reason}")

    def _submit(self, run: Run, path: Path, job: Job, parts: list[Dataset]) -> None:
        share = self.cluster()
        import ray

        task = ray.remote(measure_run).options(
            num_cpus=share.cpus, num_gpus=share.gpus, max_retries=0
        )
        with for_workers(job) as sent:
            self._pending[task.remote(sent, parts, self.options.keep, share.cpus)] = run, path
        # Ray would start more than were asked for, where more fit.
        self.wait(leaving=share.parallel - 1)

    def _keep(self, run: Run, path: Path, measure: Callable[[], Record]) -> None:
        try:
            record = dict(measure())
        except Exception as error:
            # Ray wraps a worker's error, and calls the original its cause.
            self.fail(run, getattr(error, "cause", error))
            return
        if "models" in record:
            record["model_file"] = f"models/{path.name}"
            with atomic_file(self.folder / record["model_file"]) as file:
                file.write(record.pop("models"))
        write_model_file(path, record)
        self.outcome.records[run] = record
        self._say(run, f"done in {record['costs']['train_seconds']:.1f} s")

    def _say(self, run: Run, news: str) -> None:
        outcome = self.outcome
        if outcome.shared.show_progress:
            count = len(outcome.records) + len(outcome.failures)
            n_runs = len(outcome.points) * self.options.folds * self.options.seeds
            line = f"[{count}/{n_runs}] {outcome.dataset}, {run}: {news}"
            print(for_terminal(line), file=sys.stderr)
