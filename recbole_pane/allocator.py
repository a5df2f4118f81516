"""Keeps freed memory for the next step, where the C library would hand it back to the system.

Otherwise every tensor of a few megabytes is paged in afresh, which takes up to half of a
training pass on a CPU.
"""

import ctypes
import gc
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for mallopt
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.mallopt(_MMAP_THRESHOLD, 2**27)
        _GLIBC.mallopt(_TRIM_THRESHOLD, 2**30)


def release_freed_memory() -> None:
    gc.collect()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
