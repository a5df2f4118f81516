"""Data-parallel runs on torch.distributed, started by RecBole's flags or by `torchrun`."""

import json
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from torch import distributed, multiprocessing

from recbole_pane.errors import PaneError
from recbole_pane.settings.config import file_settings

Job = Callable[..., dict[str, Any]]

_TIMEOUT = timedelta(minutes=30)
_ADVICE = "The last model file is whole: carry on with --resume."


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
        given = {name: settings.pop(name) for name in cls.__dataclass_fields__ if name in settings}
        try:
            typed: dict[str, Any] = {k: str(v) if k == "ip" else int(v) for k, v in given.items()}
            workers = cls(**typed)
        except (TypeError, ValueError):
            raise PaneError(
                "nproc, world_size, port and group_offset must be whole numbers."
            ) from None
        if not 0 <= workers.group_offset < workers.group_offset + workers.nproc <= workers.total:
            raise PaneError(
                "nproc must be at least 1, and group_offset + nproc at most world_size."
            )
        return workers

    @property
    def total(self) -> int:
        return self.world_size if self.world_size > 0 else self.nproc

    def run(self, job: Job, *arguments: Any) -> dict[str, Any]:
        """Call `job(model, dataset, config_files, settings, …)` in each worker."""
        if distributed.is_torchelastic_launched():
            return _work(int(os.environ["LOCAL_RANK"]), {}, job, *arguments)
        if self.total == 1:
            return job(*arguments)
        with tempfile.TemporaryDirectory() as folder:
            try:
                multiprocessing.spawn(self._child, (Path(folder), job, arguments), self.nproc)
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

    def _child(self, index: int, folder: Path, job: Job, arguments: tuple[Any, ...]) -> None:
        torch.set_num_threads(max(1, torch.get_num_threads() // self.nproc))
        group = {
            "init_method": f"tcp://{self.ip}:{self.port}",
            "rank": self.group_offset + index,
            "world_size": self.total,
        }
        try:
            result = _work(index, group, job, *arguments)
        except PaneError as error:
            (folder / f"error-{index}").write_text(str(error), encoding="utf-8")
            raise SystemExit(1) from None
        (folder / f"result-{index}").write_text(json.dumps(result), encoding="utf-8")


def _work(
    index: int,
    group: dict[str, Any],
    job: Job,
    model: str,
    dataset: str,
    config_files: Any,
    settings: dict[str, Any],
    *rest: Any,
) -> dict[str, Any]:
    given = {**file_settings(config_files), **settings}
    wants_gpu = str(given.get("use_gpu")).lower() != "false" and given.get("gpu_id") != ""
    on_gpu = wants_gpu and torch.cuda.is_available()
    if on_gpu:
        gpus = re.findall(r"\d+", str(given.get("gpu_id", ""))) or range(index + 1)
        if index >= len(gpus):
            raise PaneError("gpu_id must list a GPU for each process on this machine.")
        settings = {**settings, "gpu_id": int(gpus[index])}
    try:
        distributed.init_process_group("nccl" if on_gpu else "gloo", timeout=_TIMEOUT, **group)
        return job(model, dataset, config_files, settings, *rest)
    except RuntimeError as error:
        # Gloo reports a lost peer as a plain RuntimeError.
        if not (isinstance(error, distributed.DistError) or "gloo" in str(error)):
            raise
        cause = str(error).splitlines()[0].rpartition("] ")[2].partition(". ")[0]
        raise PaneError(f"Lost touch with another worker ({cause}). {_ADVICE}") from error
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()
