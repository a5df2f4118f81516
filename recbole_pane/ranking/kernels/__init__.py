"""The ranking's inner loops on a CPU, compiled by Numba. Importing this does not load Numba."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

# In scores. A smaller job ends before Numba has loaded, or before a kernel has been entered.
_LEAST_WORK_TO_LOAD = 2**21
_LEAST_WORK = 2**15
_ARE_FORCED = ContextVar("kernels_forced", default=False)


def numba_pays(work: int, device: torch.device) -> bool:
    is_loaded = f"{__name__}.search" in sys.modules
    least = _LEAST_WORK if is_loaded else _LEAST_WORK_TO_LOAD
    return device.type == "cpu" and (work >= least or _ARE_FORCED.get())


@contextmanager
def kernels_forced() -> Iterator[None]:
    """Within the block even a small job uses the kernels, so that they are compiled now."""
    token = _ARE_FORCED.set(True)
    try:
        yield
    finally:
        _ARE_FORCED.reset(token)
