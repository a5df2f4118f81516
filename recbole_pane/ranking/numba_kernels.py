"""The ranking's inner loops on a CPU. The tests hold them to the dense rule."""

import math
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.jit import Arrays, as_arrays, compiled, launch
from recbole_pane.ranking.lists import TopLists
from recbole_pane.ranking.neighbours import N_NEIGHBOURS, SHRINKAGE

_RUN = 32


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
def _search(
    first: int, step: int, rated: Arrays, kernel: Arrays, dense: Arrays, weights: np.ndarray
) -> None:
    bounds, users, items, user_dislikes, item_dislikes, slopes, spans = dense[:7]
    scores, chosen, disinterest = dense[7:]
    gamma, cut, neighbour_weight = weights
    last = scores.shape[1] - 1
    zero = np.float32(0)
    sums = np.zeros((len(items) + 1, 2), np.float32)
    touched = np.empty(len(sums), np.uint32)
    for row in range(first, len(bounds), step):
        bound = bounds[row]
        n_touched = _sum_residuals(row, rated, kernel, sums, touched)
        for item in touched[:n_touched]:
            bound[item] -= slopes[row] * neighbour_weight * _mean_residual(sums, item)
        floor = scores[row, last]
        for start in range(0, len(bound), _RUN):
            run = bound[start : start + _RUN]
            has_candidate = False
            for offset in range(len(run)):  # with no early exit, this becomes vector instructions
                has_candidate |= run[offset] > floor
            for offset in range(len(run) if has_candidate else 0):
                if run[offset] <= floor:
                    continue
                item = start + offset
                t = _dot(user_dislikes, row, item_dislikes, item)
                t += neighbour_weight * _mean_residual(sums, item)
                score = _dot(users, row, items, item) - (spans[row] if t >= cut else zero)
                if gamma:
                    score -= gamma * (max(t, zero) + math.log1p(math.exp(-abs(t))))
                if score <= floor:
                    continue
                place = last
                while place and scores[row, place - 1] < score:
                    scores[row, place] = scores[row, place - 1]
                    chosen[row, place] = chosen[row, place - 1]
                    disinterest[row, place] = disinterest[row, place - 1]
                    place -= 1
                scores[row, place] = score
                chosen[row, place] = item
                disinterest[row, place] = t
                floor = scores[row, last]
        for item in touched[:n_touched]:
            sums[item, 0] = sums[item, 1] = 0


@compiled(parallel=True)
def _search_in_parallel(
    n_threads: int, rated: Arrays, kernel: Arrays, dense: Arrays, weights: np.ndarray
) -> None:
    for thread in numba.prange(n_threads):
        _search(np.int64(thread), n_threads, rated, kernel, dense, weights)


def search_under_bounds(
    residuals: SparseMatrix, kernel: SparseMatrix, dense: list[Tensor], weights: list[float], k: int
) -> TopLists:
    """Each user's best k, from the exact scores of only those items whose bound is high enough."""
    scores = torch.full((residuals.n_rows, k), -torch.inf)
    items = torch.zeros_like(scores, dtype=torch.long)
    disinterest = torch.zeros_like(scores)
    arrays = as_arrays(*dense, scores, items, disinterest)
    rule = np.array(weights, np.float32)
    launch(_search, _search_in_parallel, _sparse(residuals), _sparse(kernel), arrays, rule)
    return TopLists(scores, items, disinterest)
