"""Starts a comparison's runs, here or on Ray, and keeps each one as it ends."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from recbole_pane.errors import PaneError, describe_failure
from recbole_pane.experiments.job import Job
from recbole_pane.experiments.measurement import measure_run
from recbole_pane.experiments.tune.cluster import Share
from recbole_pane.storage.model_file import read_model_file, write_model_file
from recbole_pane.text import for_terminal


class Run(NamedTuple):
    model: str
    seed: int
    fold: int

    def __str__(self) -> str:
        return f"{self.model}, seed {self.seed}, fold {self.fold}"


class RunCache:
    def __init__(
        self, folder: Path, n_runs: int, verbose: bool, cluster: Callable[[], Share] | None
    ) -> None:
        self.records: dict[Run, dict[str, Any]] = {}
        self.failures: dict[Run, str] = {}
        self._folder, self._n_runs, self._verbose, self._cluster = folder, n_runs, verbose, cluster
        self._pending: dict[Any, tuple[Run, Path]] = {}

    def start(self, runs: list[Run], job: Job, prepare: Callable[[Job, list[Any]], Job]) -> None:
        """Runs that differ in their seed. Bad data stops all; a model's own fault does not."""
        parts = job.split()
        try:
            job = prepare(job, parts)
        except PaneError as error:
            for run in runs:
                self._fail(run, error)
            return
        for run in runs:
            seeded = job.with_settings({"seed": run.seed})
            path = self._folder / f"{job.model}-{seeded.identity(parts)}.npz"
            if path.exists():
                self.records[run] = read_model_file(path)
                self._say(run, "kept from before")
            elif self._cluster:
                self._submit(run, path, seeded, parts, self._cluster())
            else:
                self._keep(run, path, partial(measure_run, seeded, parts))

    def _submit(self, run: Run, path: Path, job: Job, parts: list[Any], share: Share) -> None:
        import ray

        task = ray.remote(measure_run).options(
            num_cpus=share.cpus, num_gpus=share.gpus, max_retries=0
        )
        self._pending[task.remote(job, parts, share.cpus)] = run, path
        self.wait(leaving=share.parallel)

    def wait(self, leaving: int = 0) -> None:
        while len(self._pending) > leaving:
            import ray

            [ended], _ = ray.wait(list(self._pending))
            self._keep(*self._pending.pop(ended), partial(ray.get, ended))

    def _keep(self, run: Run, path: Path, outcome: Callable[[], Any]) -> None:
        try:
            record = outcome()
            if not record["test"]:
                raise PaneError("The test part is empty.")
        except Exception as error:
            return self._fail(run, getattr(error, "cause", error))
        write_model_file(path, record)
        self.records[run] = record
        self._say(run, f"done in {record['costs']['train_seconds']:.1f} s")

    def _fail(self, run: Run, error: Exception) -> None:
        self.failures[run] = describe_failure(error)
        self._say(run, f"failed: {self.failures[run]}")

    def _say(self, run: Run, outcome: str) -> None:
        if self._verbose:
            count = len(self.records) + len(self.failures)
            print(for_terminal(f"[{count}/{self._n_runs}] {run}: {outcome}"), file=sys.stderr)
