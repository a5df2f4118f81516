"""The greedy pass that keeps a list within its quotas. For a few users it runs uncompiled."""

from collections.abc import Callable
from functools import cache

import numpy as np


def extend_lists(
    rows: np.ndarray,
    offers: np.ndarray,
    first_cell: int,
    length: int,
    quotas: tuple[np.ndarray, np.ndarray, np.ndarray],
    lists: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Add those of each user's `offers` that fit, in order, up to `length`.

    Args:
        rows: The users' places in `lists`.
        offers: A row of items for each of them. 0 stands for none.
        first_cell: The number of the first offer.
        length: That of a finished list.
        quotas: Where each item's values start, those values, and the most items for each value.
        lists: Each user's items so far, the number of each one's offer, and how many they are.
    """
    starts, values, most = quotas
    items, cells, sizes = lists
    room = most.copy()
    is_listed = np.zeros(len(starts), np.bool_)
    is_listed[0] = True
    for place, row in enumerate(rows):
        size = sizes[row]
        for item in items[row, :size]:
            is_listed[item] = True
            for value in values[starts[item] : starts[item + 1]]:
                room[value] -= 1
        for column, item in enumerate(offers[place]):
            if size == length:
                break
            own = values[starts[item] : starts[item + 1]]
            fits = not is_listed[item]
            for value in own:
                fits = fits and room[value] > 0
            if fits:
                for value in own:
                    room[value] -= 1
                items[row, size] = item
                cells[row, size] = first_cell + place * offers.shape[1] + column
                size += 1
        sizes[row] = size
        for item in items[row, :size]:
            is_listed[item] = False
            for value in values[starts[item] : starts[item + 1]]:
                room[value] = most[value]


@cache
def compiled_extend_lists() -> Callable[..., None]:
    from recbole_pane.ranking.kernels.jit import compiled

    return compiled(extend_lists)
