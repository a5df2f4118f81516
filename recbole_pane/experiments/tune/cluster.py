"""A Ray that stays on this machine, or the user's own cluster."""

import logging
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from types import ModuleType
from unittest import mock

import torch

from recbole_pane.errors import PaneError
from recbole_pane.experiments.job import Job
from recbole_pane.experiments.options import RayOptions
from recbole_pane.experiments.tune.share import Share, plan_share
from recbole_pane.system.machine import supported_gpus, usable_cpus

_LOOPBACK = "127.0.0.1"
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}
# A socket's path holds 103 bytes on macOS, of which Ray's folders and ours take up to 77.
_LONGEST_TEMPORARY_ROOT = 24


# Brings Ray up when it is first called, and gives one run's share of it.
Cluster = Callable[[], Share]


@contextmanager
def cluster_for(job: Job, options: RayOptions) -> Iterator[Cluster]:
    """Ray, if the block has work for it, on the GPUs that `job` names or else on all of them."""
    gpu_ids = None
    if "gpu_id" in job.given:
        gpu_ids = [each.strip() for each in job.effective.gpu_id.split(",")]
    cluster = ray_cluster(options.ray_address, options.parallel, job.effective.wants_gpu, gpu_ids)
    with ExitStack() as stack:
        yield cache(lambda: stack.enter_context(cluster))


@contextmanager
def ray_cluster(
    address: str | None, parallel: int | None, use_gpu: bool, gpu_ids: Sequence[str] | None = None
) -> Iterator[Share]:
    """Ray, for the length of the block. Yields one run's share of it.

    Args:
        address: The cluster to join. By default a private one is started, unless Ray is running.
        parallel: Runs at once; by default one a CPU, or four a GPU.
        use_gpu: Whether runs get a part of a GPU.
        gpu_ids: The GPUs of a private cluster, as PyTorch numbers them; by default all that it
            supports.
    """
    # Without this, Ray swaps the loopback address for the outward one, on Linux too.
    local = {} if address else {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with mock.patch.dict(os.environ, _ENVIRONMENT | local), ExitStack() as stack:
        import ray

        if not ray.is_initialized():
            stack.enter_context(_undoing_rays_hooks())
            folder = stack.enter_context(_socket_folder())
            stack.callback(ray.shutdown)
            if address:
                _join(ray, address)
            else:
                devices = _devices(gpu_ids) if use_gpu else []
                stack.enter_context(_kept_private(ray))
                n_cpus = min(torch.get_num_threads(), usable_cpus())
                _start_private(ray, folder, max(parallel or 1, n_cpus), devices)
        resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        yield plan_share(resources, parallel, use_gpu)


def _devices(gpu_ids: Sequence[str] | None) -> list[str]:
    """The GPUs as CUDA_VISIBLE_DEVICES names them, which a scheduler may have set already."""
    count = torch.cuda.device_count()
    assigned = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = assigned.split(",") if assigned else map(str, range(count))
    visible = {str(number): name for number, name in zip(range(count), names, strict=False)}
    if gpu_ids is None or not visible:
        return [visible[str(number)] for number in supported_gpus()]
    if not set(gpu_ids) <= visible.keys():
        raise PaneError(f"--gpu_id is {','.join(gpu_ids)}, but {count} GPUs are visible.")
    return [name for number, name in visible.items() if number in gpu_ids]


def _socket_folder() -> AbstractContextManager[str]:
    root = tempfile.gettempdir()
    if len(os.fsencode(root)) > _LONGEST_TEMPORARY_ROOT and os.name == "posix":
        root = "/tmp"
    return tempfile.TemporaryDirectory(prefix="ray", dir=root, ignore_cleanup_errors=True)


@contextmanager
def _undoing_rays_hooks() -> Iterator[None]:
    """`ray.init` sets its log level and takes over SIGTERM, and `ray.shutdown` leaves them so."""
    logger = logging.getLogger("ray")
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        handler = signal.getsignal(signal.SIGTERM)
        if handler is not None and threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, handler)
        yield


def _join(ray: ModuleType, address: str) -> None:
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise PaneError(f"Cannot join the Ray cluster at {address}: {error}") from error


@contextmanager
def _kept_private(ray: ModuleType) -> Iterator[None]:
    services = sys.modules.get("ray._private.services")
    constants = sys.modules.get("ray._private.ray_constants")
    if not (hasattr(services, "start_api_server") and hasattr(constants, "ENABLE_RAY_CLUSTER")):
        raise PaneError(
            f"Ray {ray.__version__} cannot be kept from contacting other machines, so it was not "
            "started. Install Ray 2.61, or join a cluster with --ray_address."
        )
    with (
        # Ray read the environment when it was imported, which may have been before we set it.
        mock.patch.object(constants, "ENABLE_RAY_CLUSTER", False),
        # The API server asks cloud metadata addresses who it is, even with the dashboard off.
        mock.patch.object(services, "start_api_server", lambda *_, **__: ("", None)),
    ):
        yield


def _start_private(ray: ModuleType, folder: str, n_cpus: int, devices: list[str]) -> None:
    # Ray's processes inherit the variable, and hand out only these GPUs.
    with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=",".join(devices)):
        ray.init(
            address="local",
            _node_ip_address=_LOOPBACK,
            _temp_dir=folder,
            include_dashboard=False,
            num_cpus=n_cpus,
            num_gpus=len(devices),
            logging_level=logging.ERROR,
            log_to_driver=False,
        )
