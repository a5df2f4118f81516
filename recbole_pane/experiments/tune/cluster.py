"""A Ray that stays on this machine, or the user's own cluster."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch

from recbole_pane.errors import PaneError

_LOOPBACK = "127.0.0.1"
_RUNS_A_GPU = 4
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}


@dataclass(frozen=True)
class Share:
    """What one run holds of the cluster."""

    cpus: int
    gpus: float
    parallel: int


@contextmanager
def ray_cluster(address: str | None, parallel: int | None, use_gpu: bool) -> Iterator[Share]:
    if parallel is not None and parallel < 1:
        raise PaneError(f"parallel is {parallel}, but must be at least 1.")
    # Without this, Ray swaps the loopback address for the outward one, on Linux too.
    local = {} if address else {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with mock.patch.dict(os.environ, _ENVIRONMENT | local), ExitStack() as stack:
        import ray

        if not ray.is_initialized():
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)
            )
            stack.callback(ray.shutdown)
            if address:
                _join(ray, address)
            else:
                _start_private(ray, stack, folder, parallel or 1)
        resources = ray.cluster_resources()
        cpus, gpus = int(resources.get("CPU", 1)), resources.get("GPU", 0) * use_gpu
        parallel = min(cpus, parallel or int(gpus * _RUNS_A_GPU) or cpus)
        largest_node = max(int(node["Resources"].get("CPU", 0)) for node in ray.nodes())
        gpu_share = 1 / -(-parallel // gpus) if gpus else 0
        yield Share(min(largest_node, cpus // parallel), int(gpu_share * 1000) / 1000, parallel)


def _join(ray: Any, address: str) -> None:
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise PaneError(f"Cannot join the Ray cluster at {address}: {error}") from error


def _start_private(ray: Any, stack: ExitStack, folder: str, fewest_cpus: int) -> None:
    services, constants = (
        sys.modules.get(f"ray._private.{name}") for name in ("services", "ray_constants")
    )
    if not (hasattr(services, "start_api_server") and hasattr(constants, "ENABLE_RAY_CLUSTER")):
        raise PaneError(
            f"Ray {ray.__version__} cannot be kept from contacting other machines, so it was not "
            "started. Install Ray 2.61, or join a cluster with --ray_address."
        )
    # Ray read the environment when it was imported, which may have been before we set it.
    stack.enter_context(mock.patch.object(constants, "ENABLE_RAY_CLUSTER", False))
    # The API server asks cloud metadata addresses who it is, even with the dashboard off.
    with mock.patch.object(services, "start_api_server", lambda *_, **__: ("", None)):
        ray.init(
            address="local",
            _node_ip_address=_LOOPBACK,
            _temp_dir=folder,
            include_dashboard=False,
            num_cpus=max(fewest_cpus, torch.get_num_threads()),
            num_gpus=torch.cuda.device_count(),
            logging_level=logging.ERROR,
            log_to_driver=False,
        )
