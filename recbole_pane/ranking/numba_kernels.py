"""The filter's top-k on a CPU, without the disinterest of items that cannot make the list."""

import math
import threading
from typing import Any

import numba
import numpy as np
import torch

_RUN = 32
# Numba's fallback thread pool aborts if two callers enter it at once.
_ONE_CALLER = threading.Lock()


def pruned_top(*arguments: Any) -> int:
    """Fills `scores` and `chosen`, and returns how many disinterest scores that took."""
    with _ONE_CALLER:
        n_threads = torch.get_num_threads()
        numba.set_num_threads(min(n_threads, vars(numba.config)["NUMBA_NUM_THREADS"]))
        # Numba shares OpenMP with PyTorch, and resets its thread count on starting.
        torch.set_num_threads(n_threads)
        return _pruned_top(*arguments)


@numba.njit(cache=True, parallel=True, fastmath={"reassoc", "contract"})
def _pruned_top(
    interest: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
    gamma: np.float32,
    cut: float,
    demotion: np.ndarray,
    scores: np.ndarray,
    chosen: np.ndarray,
) -> int:
    """A score never exceeds its interest, so an item whose interest is too low is passed over."""
    n_scored, last, zero = 0, scores.shape[1] - 1, np.float32(0)
    for row in numba.prange(len(interest)):
        best, user, floor = scores[row], users[row], scores[row, last]
        for start in range(0, interest.shape[1], _RUN):
            run, has_candidate = interest[row, start : start + _RUN], False
            for offset in range(len(run)):  # with no early exit, this becomes vector instructions
                has_candidate |= run[offset] > floor
            for offset in range(len(run) if has_candidate else 0):
                if run[offset] <= floor:
                    continue
                t, item = zero, items[start + offset]
                for column in range(len(user)):
                    t += user[column] * item[column]
                n_scored += 1
                penalty = max(t, zero) + math.log1p(math.exp(-abs(t)))
                score = run[offset] - gamma * penalty - (demotion[row] if t >= cut else zero)
                if score > floor:
                    place = last
                    while place and best[place - 1] < score:
                        best[place], chosen[row, place] = best[place - 1], chosen[row, place - 1]
                        place -= 1
                    best[place], chosen[row, place] = score, start + offset
                    floor = best[last]
    return n_scored
