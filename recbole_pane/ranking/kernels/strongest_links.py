"""Finding each item's strongest links, on a CPU. The tests hold it to a dense reference."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from recbole_pane.data.interactions import Interactions
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import row_offsets
from recbole_pane.ranking.kernels.jit import Arrays, as_arrays, compiled, launch
from recbole_pane.ranking.links import positive_links

# The most other items that are looked at for one, which bounds what a common feature costs.
_MOST_HOLDERS = 1000


@compiled
def _keep_largest(sums: np.ndarray, touched: np.ndarray, row: int, best: Arrays) -> None:
    """Move the largest `sums` among `touched` to a row of `best`, and clear them all."""
    columns, values = best
    for item in touched:
        value = sums[item]
        sums[item] = 0
        place = values.shape[1] - 1
        if value <= values[row, place]:
            continue
        while place and values[row, place - 1] < value:
            values[row, place] = values[row, place - 1]
            columns[row, place] = columns[row, place - 1]
            place -= 1
        values[row, place] = value
        columns[row, place] = item


@compiled
def _sum_successors(item: int, sequence: Arrays, sums: np.ndarray, touched: np.ndarray) -> int:
    """Add the item's row of T to `sums`, and list the items that it reached."""
    users, items, weights, by_distance, offsets, places = sequence
    reach = len(by_distance) // 2
    n_touched = 0
    for place in places[offsets[item] : offsets[item + 1]]:
        for other in range(max(0, place - reach), min(len(items), place + reach + 1)):
            target = items[other]
            if users[other] == users[place] and target != item:
                touched[n_touched] = target
                weight = weights[place] * by_distance[other - place + reach]
                n_touched += (sums[target] == 0) & (weight > 0)
                sums[target] += weight
    return n_touched


@compiled
def _masses(sequence: Arrays, masses: np.ndarray) -> None:
    users, items, weights, by_distance, _, _ = sequence
    reach = len(by_distance) // 2
    for place in range(len(items)):
        for other in range(max(0, place - reach), min(len(items), place + reach + 1)):
            if users[other] == users[place] and items[other] != items[place]:
                masses[items[place]] += weights[place] * by_distance[other - place + reach]


@compiled
def _successors(first: int, step: int, sequence: Arrays, scales: np.ndarray, best: Arrays) -> None:
    sums = np.zeros(len(scales), np.float32)
    touched = np.empty(len(scales) + 1, np.int32)
    for item in range(first, len(scales), step):
        reached = touched[: _sum_successors(item, sequence, sums, touched)]
        for target in reached:
            sums[target] *= scales[item] ** 2 * scales[target]
        _keep_largest(sums, reached, item, best)


def strongest_successors(
    likes: Interactions,
    weights: Tensor,
    by_distance: Tensor,
    n_items: int,
    smoothing: float,
    k: int,
) -> SparseMatrix:
    """Each row's k largest T[j, i] / (m_j^0.5 · m_i^0.25), where m is T's row sums + `smoothing`.

    Args:
        likes: By user, and then in sequence.
        weights: Of each like.
        by_distance: What a like of j adds to T[j, i] for a like of i at each place around it.
        n_items: With the padding.
        smoothing: Keeps a rare item's links weak.
        k: The most links that an item keeps.
    """
    items, places = likes.items.sort(stable=True)
    offsets = row_offsets(items, n_items)
    sequence = as_arrays(likes.users, likes.items, weights, by_distance, offsets, places)
    masses = torch.full((n_items,), smoothing)
    _masses(sequence, masses.numpy())
    columns = torch.zeros(n_items, k, dtype=torch.int32)
    values = torch.zeros(n_items, k)
    launch(_successors, n_items, sequence, masses.pow(-0.25).numpy(), as_arrays(columns, values))
    return positive_links(values, columns)


@compiled
def _sum_shared(
    item: int, matrices: Arrays, budget: int, sums: np.ndarray, touched: np.ndarray
) -> int:
    """Add the item's products with others to `sums`, and list those others.

    Its rarest feature comes first. One with too many holders reaches only a stretch of them, which
    differs from item to item.
    """
    offsets, features, values, starts, holders, weights = matrices
    n_touched = 0
    for entry in range(offsets[item], offsets[item + 1]):
        start = starts[features[entry]]
        size = starts[features[entry] + 1] - start
        length = min(size, budget // (offsets[item + 1] - entry))
        budget -= length
        place = item * 7919 % size
        for _ in range(length):
            other = holders[start + place]
            if other != item:
                touched[n_touched] = other
                n_touched += sums[other] == 0
                sums[other] += values[entry] * weights[start + place]
            place = place + 1 if place + 1 < size else 0
    return n_touched


@compiled
def _cosines(first: int, step: int, matrices: Arrays, budget: int, best: Arrays) -> None:
    offsets, features, values, starts, _, _ = matrices
    sums = np.zeros(len(offsets), np.float32)
    touched = np.empty(budget + 1, np.int32)
    own = np.zeros(len(starts), np.float32)
    width = best[0].shape[1] * 5 // 4
    shortlist = np.zeros((1, width), np.int32), np.zeros((1, width), np.float32)
    for item in range(first, len(offsets) - 1, step):
        shortlist[1][:] = 0
        reached = touched[: _sum_shared(item, matrices, budget, sums, touched)]
        _keep_largest(sums, reached, 0, shortlist)
        others = shortlist[0][0, : min(width, len(reached))]
        # Those sums may lack the common features.
        entries = slice(offsets[item], offsets[item + 1])
        own[features[entries]] = values[entries]
        for other in others:
            for entry in range(offsets[other], offsets[other + 1]):
                sums[other] += own[features[entry]] * values[entry]
        own[features[entries]] = 0
        _keep_largest(sums, others, item, best)


def strongest_cosines(rows: sparse.csr_array, k: int) -> tuple[Tensor, Tensor]:
    """For each of the unit `rows`, its k largest products with others, and their numbers."""
    rarest_first = np.bincount(rows.indices, minlength=rows.shape[1]).argsort(kind="stable")
    holders = rows.T.tocsr()[rarest_first]
    matrices = tuple(
        array
        for matrix in (holders.T.tocsr(), holders)
        for array in (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)
    )
    columns = torch.zeros(rows.shape[0], k, dtype=torch.int32)
    values = torch.zeros(rows.shape[0], k)
    launch(_cosines, len(values), matrices, _MOST_HOLDERS, as_arrays(columns, values))
    return values, columns
