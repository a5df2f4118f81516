"""Sums over the links of a user's items."""

import numpy as np
import torch
from torch import Tensor

from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.kernels.jit import Arrays, as_arrays, as_csr, compiled, launch

_USERS_A_THREAD = 64


@compiled
def sum_links(
    row: int, sources: Arrays, links: Arrays, sums: np.ndarray, touched: np.ndarray
) -> int:
    """Adds Σ S·L and Σ L to each item's row of `sums`, and lists the items that it reached."""
    offsets, items, values = sources
    starts, targets, weights = links
    n_links = 0
    for item in items[offsets[row] : offsets[row + 1]]:
        n_links += starts[item + 1] - starts[item]
    # A busy user reaches most items, and listing them all is quicker than noting each.
    is_busy = n_links > len(touched) // 2
    n_touched = 0
    for entry in range(offsets[row], offsets[row + 1]):
        value = values[entry]
        item = items[entry]
        for link in range(np.uint32(starts[item]), np.uint32(starts[item + 1])):
            target = np.uint32(targets[link])
            weight = weights[link]
            if not is_busy:
                touched[np.uint32(n_touched)] = target
                n_touched += (sums[target, 1] == 0) & (weight != 0)
            sums[target, 0] += weight * value
            sums[target, 1] += abs(weight)
    if is_busy:
        n_touched = len(touched) - 1
        for item in range(n_touched):
            touched[item] = item
    return n_touched


@compiled
def _listed(
    first: int, step: int, sources: Arrays, links: Arrays, cells: Arrays, shrinkage: float
) -> None:
    offsets, items, results = cells
    sums = np.zeros((len(links[0]), 2), np.float32)
    touched = np.empty(len(sums), np.uint32)
    for row in range(first, len(offsets) - 1, step):
        n_touched = sum_links(row, sources, links, sums, touched)
        for cell in range(offsets[row], offsets[row + 1]):
            divisor = sums[items[cell], 1] + shrinkage if shrinkage else 1.0
            results[cell] = sums[items[cell], 0] / divisor
        for item in touched[:n_touched]:
            sums[item, 0] = sums[item, 1] = 0


def listed_sums(
    sources: SparseMatrix, links: SparseMatrix, cells: SparsePattern, shrinkage: float
) -> Tensor:
    results = torch.empty(len(cells.columns))
    listed = as_arrays(cells.offsets, cells.columns, results)
    n_tasks = sources.n_rows // _USERS_A_THREAD
    launch(_listed, n_tasks, as_csr(sources), as_csr(links), listed, shrinkage)
    return results
