"""How much of a cluster one run holds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from recbole_pane.errors import PaneError

_RUNS_A_GPU = 4


@dataclass(frozen=True)
class Share:
    """One run's CPUs and part of a GPU, and how many such runs fit at once."""

    cpus: int
    gpus: float
    parallel: int


class _Node(NamedTuple):
    cpus: int
    gpus: int


def plan_share(
    resources: Sequence[Mapping[str, float]], parallel: int | None, use_gpu: bool
) -> Share:
    """The largest share with which `parallel` runs fit, each on one node.

    Args:
        resources: Ray's resources of each live node.
        parallel: Runs at once; by default one a CPU, or four a GPU. Fewer if fewer fit.
        use_gpu: Whether to keep to the nodes with GPUs, where there are any.
    """
    every = [_Node(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in resources]
    nodes = [node for node in every if node.cpus]
    if not nodes:
        raise PaneError("No node of the Ray cluster has a CPU to run on. Start a worker node.")
    with_gpus = [node for node in nodes if node.gpus and use_gpu]
    nodes = with_gpus or nodes
    n_gpus = sum(node.gpus for node in with_gpus)
    n_cpus = sum(node.cpus for node in nodes)
    wanted = min(n_cpus, parallel or n_gpus * _RUNS_A_GPU or n_cpus)
    runs_a_gpu = math.ceil(wanted / n_gpus) if n_gpus else 0

    def n_fitting(cpus: int) -> int:
        if n_gpus:
            return sum(min(node.cpus // cpus, node.gpus * runs_a_gpu) for node in nodes)
        return sum(node.cpus // cpus for node in nodes)

    n_runs = min(wanted, n_fitting(1))
    most_cpus = max(node.cpus for node in nodes)
    cpus = max(each for each in range(1, most_cpus + 1) if n_fitting(each) >= n_runs)
    # Rounded down, so that the parts never add up to more than a GPU.
    gpus = (1000 // runs_a_gpu) / 1000 if n_gpus else 0
    return Share(cpus, gpus, n_runs)
