"""The ranking's inner loops on a CPU. The tests hold them to the dense rule."""

import math
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.integer_products import LARGEST_GROUP, empty_bounds, upper_bounds
from recbole_pane.ranking.jit import Arrays, as_arrays, compiled, launch
from recbole_pane.ranking.lists import TopLists
from recbole_pane.ranking.mask import Mask
from recbole_pane.ranking.neighbours import N_NEIGHBOURS, SHRINKAGE

_HALVINGS = 8
_USERS_AT_ONCE = 64


def _sparse(matrix: SparseMatrix) -> Arrays:
    return as_arrays(matrix.pattern.offsets, matrix.pattern.columns, matrix.values)


@compiled()
def _sum_residuals(
    row: int, rated: Arrays, kernel: Arrays, sums: np.ndarray, touched: np.ndarray
) -> int:
    """Adds Σ K·r and Σ K to each item's row of `sums`, and lists the items that it reached."""
    offsets, items, residuals = rated
    starts, targets, weights = kernel
    # A busy user reaches most items, and listing them all is quicker than noting each.
    is_busy = N_NEIGHBOURS * (offsets[row + 1] - offsets[row]) > len(touched) // 2
    n_touched = 0
    for entry in range(offsets[row], offsets[row + 1]):
        residual = residuals[entry]
        item = items[entry]
        for link in range(np.uint32(starts[item]), np.uint32(starts[item + 1])):
            target = np.uint32(targets[link])
            weight = weights[link]
            if not is_busy:
                touched[np.uint32(n_touched)] = target
                n_touched += (sums[target, 1] == 0) & (weight > 0)
            sums[target, 0] += weight * residual
            sums[target, 1] += weight
    if is_busy:
        n_touched = len(touched) - 1
        for item in range(n_touched):
            touched[item] = item
    return n_touched


@compiled()
def _mean_residual(sums: np.ndarray, item: Any) -> Any:
    return sums[item, 0] / (sums[item, 1] + np.float32(SHRINKAGE))


@compiled()
def _listed(first: int, step: int, rated: Arrays, kernel: Arrays, cells: Arrays) -> None:
    offsets, items, means = cells
    sums = np.zeros((len(kernel[0]), 2), np.float32)
    touched = np.empty(len(sums), np.uint32)
    for row in range(first, len(offsets) - 1, step):
        n_touched = _sum_residuals(row, rated, kernel, sums, touched)
        for cell in range(offsets[row], offsets[row + 1]):
            means[cell] = _mean_residual(sums, items[cell])
        for item in touched[:n_touched]:
            sums[item, 0] = sums[item, 1] = 0


@compiled(parallel=True)
def _listed_in_parallel(n_threads: int, rated: Arrays, kernel: Arrays, cells: Arrays) -> None:
    for thread in numba.prange(n_threads):
        _listed(np.int64(thread), n_threads, rated, kernel, cells)


def listed_residuals(residuals: SparseMatrix, kernel: SparseMatrix, cells: SparsePattern) -> Tensor:
    means = torch.empty(len(cells.columns))
    listed = as_arrays(cells.offsets, cells.columns, means)
    launch(_listed, _listed_in_parallel, _sparse(residuals), _sparse(kernel), listed)
    return means


@compiled()
def _dot(left: np.ndarray, row: int, right: np.ndarray, item: int) -> Any:
    total = np.float32(0)
    for column in range(left.shape[1]):
        total += left[row, column] * right[item, column]
    return total


@compiled()
def _group_size(n_items: int, k: int) -> int:
    size = LARGEST_GROUP
    while size > 1 and size * size * k > n_items:
        size //= 2
    return size


@compiled()
def _find_maxima(bounds: np.ndarray, maxima: np.ndarray) -> None:
    """A group is every so many items, so that its maximum needs no shuffling of lanes."""
    maxima[:] = -np.inf
    for start in range(0, len(bounds), len(maxima)):
        members = bounds[start : start + len(maxima)]
        for group in range(len(maxima)):
            maxima[group] = members[group] if members[group] > maxima[group] else maxima[group]


@compiled()
def _rough_kth_highest(values: np.ndarray, k: int) -> Any:
    """A value that k to 2k of `values` exceed, as far as a few halvings of their range find one."""
    low = np.float32(np.inf)
    high = np.float32(-np.inf)
    for value in values:
        low = min(low, value) if value > -np.inf else low
        high = max(high, value)
    for _ in range(_HALVINGS):
        middle = (low + high) * np.float32(0.5)
        n_above = 0
        for place in range(len(values)):
            n_above += values[place] > middle
        if n_above < k:
            high = middle
        else:
            low = middle
        if k <= n_above <= 2 * k:
            break
    return low


@compiled()
def _insert(lists: Arrays, row: int, score: Any, item: int, t: Any) -> None:
    scores, items, disinterest = lists
    place = scores.shape[1] - 1
    while place and scores[row, place - 1] < score:
        scores[row, place] = scores[row, place - 1]
        items[row, place] = items[row, place - 1]
        disinterest[row, place] = disinterest[row, place - 1]
        place -= 1
    scores[row, place] = score
    items[row, place] = item
    disinterest[row, place] = t


@compiled()
def _rank(
    row: int, bound: np.ndarray, maxima: np.ndarray, sums: np.ndarray, exact: Arrays, lists: Arrays
) -> None:
    """Score exactly those items whose bound is above the list's lowest score."""
    users, items, user_dislikes, item_dislikes, spans, weights = exact
    gamma, cut, neighbour_weight = weights
    scores = lists[0]
    k = scores.shape[1]
    zero = np.float32(0)
    floor = scores[row, k - 1]
    # The highest bounds come first, so that the floor soon rules out nearly all the others.
    for least in (_rough_kth_highest(maxima, k), floor):
        for group in range(len(maxima)):
            if maxima[group] <= max(least, floor):
                continue
            for item in range(group, len(bound), len(maxima)):
                if bound[np.uint64(item)] <= max(least, floor):
                    continue
                bound[item] = -np.inf
                t = _dot(user_dislikes, row, item_dislikes, item)
                t += neighbour_weight * _mean_residual(sums, item)
                score = _dot(users, row, items, item) - (spans[row] if t >= cut else zero)
                if gamma:
                    score -= gamma * (max(t, zero) + math.log1p(math.exp(-abs(t))))
                if score > floor:
                    _insert(lists, row, score, item, t)
                    floor = scores[row, k - 1]


@compiled()
def _hide(row: int, hidden: Arrays, bound: np.ndarray) -> None:
    offsets, items, from_everyone = hidden
    for item in items[offsets[row] : offsets[row + 1]]:
        bound[item] = -np.inf
    for item in from_everyone:
        bound[item] = -np.inf


@compiled()
def _search(
    first: int,
    step: int,
    factors: Arrays,
    hidden: Arrays,
    rated: Arrays,
    kernel: Arrays,
    slopes: np.ndarray,
    exact: Arrays,
    lists: Arrays,
) -> None:
    n_users, k = lists[0].shape
    n_items = len(exact[1])
    bounds = empty_bounds(factors, _USERS_AT_ONCE)
    sums = np.zeros((n_items + 1, 2), np.float32)
    touched = np.empty(len(sums), np.uint32)
    maxima = np.empty(bounds.shape[1] // _group_size(n_items, k), np.float32)
    for start in range(first * len(bounds), n_users, step * len(bounds)):
        upper_bounds(factors, start, bounds)
        for row in range(start, min(start + len(bounds), n_users)):
            bound = bounds[row - start]
            bound[n_items:] = -np.inf
            _hide(row, hidden, bound)
            # This brings the row into the cache, for the scattered changes that follow.
            _find_maxima(bound, maxima)
            n_touched = _sum_residuals(row, rated, kernel, sums, touched)
            for item in touched[:n_touched]:
                bound[item] -= slopes[row] * _mean_residual(sums, item)
                group = item % np.uint32(len(maxima))
                maxima[group] = max(maxima[group], bound[item])
            _rank(row, bound, maxima, sums, exact, lists)
            for item in touched[:n_touched]:
                sums[item, 0] = sums[item, 1] = 0


@compiled(parallel=True)
def _search_in_parallel(
    n_threads: int,
    factors: Arrays,
    hidden: Arrays,
    rated: Arrays,
    kernel: Arrays,
    slopes: np.ndarray,
    exact: Arrays,
    lists: Arrays,
) -> None:
    for thread in numba.prange(n_threads):
        _search(np.int64(thread), n_threads, factors, hidden, rated, kernel, slopes, exact, lists)


def search_under_bounds(
    factors: Arrays,
    mask: Mask,
    residuals: SparseMatrix,
    kernel: SparseMatrix,
    slopes: Tensor,
    exact: list[Tensor],
    k: int,
) -> TopLists:
    """Each user's best k.

    Args:
        factors: Of the bounds, before the neighbours' term.
        mask: The items to leave out.
        residuals: Of the users' ratings.
        kernel: For a rated item, the items that it speaks for.
        slopes: How much each user's bounds fall for a unit of mean residual.
        exact: What `_rank` works the scores out from.
        k: The length of a list.
    """
    scores = torch.full((residuals.n_rows, k), -torch.inf)
    items = torch.zeros_like(scores, dtype=torch.long)
    disinterest = torch.zeros_like(scores)
    launch(
        _search,
        _search_in_parallel,
        factors,
        as_arrays(*mask.as_lists(len(scores))),
        _sparse(residuals),
        _sparse(kernel),
        *as_arrays(slopes),
        as_arrays(*exact),
        as_arrays(scores, items, disinterest),
    )
    return TopLists(scores, items, disinterest)
