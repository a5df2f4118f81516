"""Keeps freed memory for the next step, where the C library would hand it back to the system.

Otherwise every tensor of a few megabytes is paged in afresh, which takes up to half of an epoch
on a CPU.
"""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_CHUNK = 2**24
_MOST_RESERVED = 2**30


@contextmanager
def reserved_heap(n_bytes: int) -> Iterator[None]:
    """Leaves a gap in the heap for the block to reuse, and changes no setting of the allocator.

    glibc shrinks its heap only from the top, so holding the highest of many chunks keeps the room
    below it. The gap costs no memory until it is used.
    """
    # Once glibc has seen a block of some size freed, it takes smaller ones from the heap.
    np.empty(_CHUNK + _CHUNK // 2, np.uint8)
    n_chunks = 1 + min(n_bytes, _MOST_RESERVED) // _CHUNK
    chunks = [np.empty(_CHUNK, np.uint8) for _ in range(n_chunks)]
    chunks = [max(chunks, key=lambda chunk: chunk.ctypes.data)]
    yield


def release_freed_memory() -> None:
    gc.collect()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
