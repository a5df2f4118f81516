"""A library call leaves its host program as it found it."""

import os
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch


@cache
def keep_forks_working() -> None:
    """OpenMP's threads do not survive a fork, and a child that waits for them hangs or dies."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


@contextmanager
def host_preserved() -> Iterator[None]:
    """Restores the random state, cuDNN's switches and the warning filters. Also a decorator.

    RecBole's models and samplers draw from the global generators, so a run has to seed those.
    """
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    benchmark = torch.backends.cudnn.benchmark
    deterministic = torch.backends.cudnn.deterministic
    gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(gpus), warnings.catch_warnings():
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        torch.backends.cudnn.benchmark = benchmark
        torch.backends.cudnn.deterministic = deterministic
