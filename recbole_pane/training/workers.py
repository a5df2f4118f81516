"""Runs of several workers on torch.distributed, started by RecBole's flags or by `torchrun`."""

import json
import os
import pickle
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from torch import distributed, multiprocessing

from recbole_pane.errors import PaneError
from recbole_pane.system.endings import exit_on_signals, refusal_without_memory
from recbole_pane.system.machine import supported_gpus

Job = Callable[[dict[str, Any]], dict[str, Any]]

_TIMEOUT = timedelta(minutes=30)
# For a worker to remove its draft. One that waits in NCCL sees no signal, and is then killed.
_GRACE_SECONDS = 2
_ADVICE = "No model file is damaged, and run_recbole can carry on with --resume."


@dataclass(frozen=True)
class Workers:
    """`nproc` processes here, with ranks from `group_offset`, of `world_size` in all."""

    nproc: int = 1
    world_size: int = -1
    ip: str = "localhost"
    port: int = 5678
    group_offset: int = 0

    @classmethod
    def take_from(cls, settings: dict[str, Any]) -> "Workers":
        """Remove the workers' own settings from `settings`."""
        given = {name: settings.pop(name) for name in cls.__dataclass_fields__ if name in settings}
        try:
            typed: dict[str, Any] = {k: str(v) if k == "ip" else int(v) for k, v in given.items()}
            workers = cls(**typed)
        except (TypeError, ValueError):
            raise PaneError(
                "--nproc, --world_size, --port and --group_offset must be whole numbers."
            ) from None
        if not 0 <= workers.group_offset < workers.group_offset + workers.nproc <= workers.total:
            raise PaneError(
                "--nproc must be at least 1, and --group_offset plus --nproc at most --world_size."
            )
        return workers

    @property
    def total(self) -> int:
        """The processes on all machines."""
        return self.world_size if self.world_size > 0 else self.nproc

    @property
    def is_alone(self) -> bool:
        return self.total == 1 and not distributed.is_torchelastic_launched()

    @property
    def is_first_machine(self) -> bool:
        """Whether this process is the one that gets the result."""
        if distributed.is_torchelastic_launched():
            return os.environ["RANK"] == "0"
        return self.group_offset == 0

    def run(self, job: Job, settings: dict[str, Any]) -> dict[str, Any]:
        """Call `job` in each worker, with the `gpu_id` of its own GPU if `settings` use any."""
        if self.is_alone:
            return job({})
        if distributed.is_torchelastic_launched():
            return _work(int(os.environ["LOCAL_RANK"]), {}, job, settings)
        _check_sendable(job)
        with tempfile.TemporaryDirectory() as folder:
            try:
                self._spawn(Path(folder), job, settings)
            except multiprocessing.ProcessExitedException as error:
                causes = sorted(
                    Path(folder).glob("error-*"), key=lambda path: path.stat().st_mtime_ns
                )
                if error.signal_name or not causes:
                    raise PaneError(
                        f"A worker died ({error}), so all have stopped. {_ADVICE}"
                    ) from None
                raise PaneError(causes[0].read_text(encoding="utf-8")) from None
            return json.loads(Path(folder, "result-0").read_text(encoding="utf-8"))

    def _spawn(self, folder: Path, job: Job, settings: dict[str, Any]) -> None:
        children = multiprocessing.spawn(
            self._child, (folder, job, settings), self.nproc, join=False
        )
        try:
            while not children.join(grace_period=_GRACE_SECONDS):
                pass
        finally:
            # If this process is interrupted, it would otherwise wait for them as it exits.
            for child in children.processes:
                child.terminate()
            for child in children.processes:
                child.join(_GRACE_SECONDS)
                child.kill()

    def _child(self, index: int, folder: Path, job: Job, settings: dict[str, Any]) -> None:
        torch.set_num_threads(max(1, torch.get_num_threads() // self.nproc))
        os.environ["LOCAL_WORLD_SIZE"] = str(self.nproc)  # as torchrun sets it
        group = {
            "init_method": f"tcp://{self.ip}:{self.port}",
            "rank": self.group_offset + index,
            "world_size": self.total,
        }
        try:
            with exit_on_signals(), refusal_without_memory():
                result = _work(index, group, job, settings)
        except PaneError as error:
            (folder / f"error-{index}").write_text(error.for_command_line, encoding="utf-8")
            raise SystemExit(1) from None
        (folder / f"result-{index}").write_text(json.dumps(result), encoding="utf-8")


def _check_sendable(job: Job) -> None:
    try:
        pickle.dumps(job)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise PaneError(
            f"With --nproc, a model's class must be at the top level of a module: {error}."
        ) from error


def _work(index: int, group: dict[str, Any], job: Job, settings: dict[str, Any]) -> dict[str, Any]:
    wants_gpu = str(settings.get("use_gpu")).lower() != "false" and settings.get("gpu_id") != ""
    on_gpu = wants_gpu and bool(supported_gpus())
    own_gpu = {}
    if on_gpu:
        gpus = re.findall(r"\d+", str(settings.get("gpu_id", ""))) or supported_gpus()
        if index >= len(gpus):
            raise PaneError(
                "Each process on this machine needs a GPU of its own. Lower --nproc, list more in "
                "--gpu_id, or give --use_gpu=False."
            )
        own_gpu["gpu_id"] = int(gpus[index])
    # PyTorch has no NCCL on Windows, and Gloo carries a GPU's tensors too.
    backend = "nccl" if on_gpu and distributed.is_nccl_available() else "gloo"
    try:
        with _process_group(backend, group):
            return job(own_gpu)
    except RuntimeError as error:
        # Gloo reports a lost peer as a plain RuntimeError.
        if not (isinstance(error, distributed.DistError) or "gloo" in str(error)):
            raise
        cause = str(error).splitlines()[0].rpartition("] ")[2].partition(". ")[0]
        raise PaneError(f"Lost touch with another worker ({cause}). {_ADVICE}") from error


@contextmanager
def _process_group(backend: str, group: dict[str, Any]) -> Iterator[None]:
    distributed.init_process_group(backend, timeout=_TIMEOUT, **group)
    try:
        yield
    except BaseException:
        if backend == "nccl":
            # An orderly end would wait for the other ranks, which are waiting for this one.
            distributed.distributed_c10d._abort_process_group()
        raise
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()
