"""When the compiled kernels are worth loading, and how they survive a fork."""

import os
import sys
from functools import cache

import torch

# In scores. A smaller job ends before Numba has loaded, or before a kernel has been entered.
_LEAST_WORK_TO_LOAD = 2**21
_LEAST_WORK = 2**15


def numba_pays(work: int, device: torch.device) -> bool:
    is_loaded = "recbole_pane.ranking.numba_kernels" in sys.modules
    return device.type == "cpu" and work >= (_LEAST_WORK if is_loaded else _LEAST_WORK_TO_LOAD)


@cache
def keep_forks_working() -> None:
    """OpenMP's threads do not survive a fork, and a child that waits for them hangs or dies."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
