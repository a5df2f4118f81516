"""The filter's top-k on a CPU, without the disinterest of items that cannot make the list."""

import math

import numpy as np
from numba import njit


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def pruned_top(
    interest: np.ndarray,
    maxima: np.ndarray,
    width: int,
    users: np.ndarray,
    items: np.ndarray,
    gamma: float,
    cut: float,
    demotion: np.ndarray,
    k: int,
) -> tuple[np.ndarray, np.ndarray, int]:
    """The best scores, their items, and how many disinterest scores that took.

    A score never exceeds its interest. `maxima` has the highest interest in each run of `width`
    items, and the runs are visited from the highest down, until one cannot beat the k-th score.
    """
    scores = np.full((len(interest), k), -np.inf, np.float32)
    chosen, n_scored = np.zeros((len(interest), k), np.int64), 0
    for row in range(len(interest)):
        best, own, floor = scores[row], interest[row], np.float32(-np.inf)
        for run in np.argsort(-maxima[row]):
            if maxima[row, run] <= floor:
                break
            for item in range(run * width, min(len(own), (run + 1) * width)):
                if own[item] <= floor:
                    continue
                t = np.float32(0)
                for column in range(users.shape[1]):
                    t += users[row, column] * items[item, column]
                n_scored += 1
                score = own[item] - gamma * max(t, 0) - (demotion[row] if t >= cut else 0)
                if (
                    score > floor
                    and (score := score - gamma * math.log1p(math.exp(-abs(t)))) > floor
                ):
                    place = k - 1
                    while place and best[place - 1] < score:
                        best[place], chosen[row, place] = best[place - 1], chosen[row, place - 1]
                        place -= 1
                    best[place], chosen[row, place] = score, item
                    floor = best[k - 1]
    return scores, chosen, n_scored
