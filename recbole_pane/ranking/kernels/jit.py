"""Compiling and launching Numba's kernels."""

import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from recbole_pane.nn.sparse.matrix import SparseMatrix

Arrays = tuple[np.ndarray, ...]
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
# Numba's cache watches only a kernel's own file, and would miss a change to one that it calls.
_VERSION = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


def compiled(function: Any) -> Any:
    """A kernel takes every number of the rule as an argument, since a global would be cached."""
    function.__qualname__ += f"_{_VERSION:x}"
    options: Any = {"nogil": True, "fastmath": {"reassoc", "contract"}}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder can be written to
        return numba.njit(**options)(function)


def launch(kernel: Callable[..., None], n_tasks: int, *arguments: object) -> None:
    """Call `kernel(thread, n_threads, *arguments)` on as many threads as PyTorch uses.

    They are Python's own. Numba's would bring a second OpenMP, which crashes beside PyTorch's on
    macOS.
    """
    n_threads = max(1, min(torch.get_num_threads(), n_tasks))
    with ThreadPoolExecutor(n_threads) as pool:
        others = [pool.submit(kernel, n, n_threads, *arguments) for n in range(1, n_threads)]
        kernel(0, n_threads, *arguments)
    for other in others:
        other.result()


def as_arrays(*tensors: Tensor) -> Arrays:
    return tuple(tensor.contiguous().numpy() for tensor in tensors)


def as_csr(matrix: SparseMatrix) -> Arrays:
    return as_arrays(matrix.pattern.offsets, matrix.pattern.columns, matrix.values)
