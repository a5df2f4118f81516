"""Compiling and launching Numba's kernels."""

import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

# Numba's fallback thread pool aborts if two callers enter it at once.
_ONE_CALLER = threading.Lock()

Arrays = tuple[np.ndarray, ...]


def compiled(parallel: bool = False) -> Callable[[Any], Any]:
    def compile_function(function: Any) -> Any:
        options: Any = {"parallel": parallel, "nogil": True, "fastmath": {"reassoc", "contract"}}
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no folder can be written to
            return numba.njit(**options)(function)

    return compile_function


def launch(serial: Any, parallel: Any, *arguments: object) -> None:
    """On PyTorch's number of threads. With one, no thread pool is touched."""
    n_threads = torch.get_num_threads()
    if n_threads == 1:
        serial(0, 1, *arguments)
        return
    with _ONE_CALLER:
        numba.set_num_threads(min(n_threads, vars(numba.config)["NUMBA_NUM_THREADS"]))
        # Numba shares OpenMP with PyTorch, and resets its thread count on starting.
        torch.set_num_threads(n_threads)
        parallel(n_threads, *arguments)


def as_arrays(*tensors: Tensor) -> Arrays:
    return tuple(tensor.contiguous().numpy() for tensor in tensors)
