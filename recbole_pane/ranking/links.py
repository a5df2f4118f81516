"""Sums over links between items, from the items in each user's history."""

import torch
from torch import Tensor

from recbole_pane.nn.blocks import slices
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern
from recbole_pane.ranking.kernels import numba_pays
from recbole_pane.ranking.pairs import ListedPairs, Pairs

LINKS_AN_ITEM = 50
# Each source is spread over its links, at some 2 KB in all.
_SOURCES_AT_ONCE = 2**16


def link_sums(
    sources: SparseMatrix, links: SparseMatrix, pairs: Pairs, shrinkage: float = 0.0
) -> Tensor:
    """Σ_j S_uj·L_ji at the `pairs`. With `shrinkage`, it is divided by Σ_j L_ji + shrinkage."""
    n_items = links.n_rows
    work = LINKS_AN_ITEM * len(sources.values) + sources.n_rows * n_items
    if isinstance(pairs, ListedPairs) and numba_pays(work, links.values.device):
        from recbole_pane.ranking.kernels.link_sums import listed_sums

        return listed_sums(sources, links, pairs.pattern, shrinkage)
    sums = links.values.new_zeros(sources.n_rows * n_items)
    totals = torch.full_like(sums, shrinkage) if shrinkage else None
    for span in slices(len(sources.values), _SOURCES_AT_ONCE):
        places, values, weights = _entries(sources, span).product_terms(links, n_items)
        sums.index_add_(0, places, values * weights)
        if totals is not None:
            totals.index_add_(0, places, weights)
    if totals is not None:
        sums /= totals
    return pairs.of_block(sums.view(-1, n_items))


def _entries(matrix: SparseMatrix, span: slice) -> SparseMatrix:
    if len(matrix.values) <= _SOURCES_AT_ONCE:
        return matrix
    offsets = matrix.pattern.offsets.clamp(span.start, span.stop) - span.start
    return SparseMatrix(SparsePattern(offsets, matrix.pattern.columns[span]), matrix.values[span])


def positive_links(values: Tensor, columns: Tensor) -> SparseMatrix:
    """From a row of `values` for each item, and the `columns` in which they belong."""
    is_link = values > 0
    offsets = torch.nn.functional.pad(is_link.sum(1).cumsum(0), (1, 0))
    return SparseMatrix(SparsePattern(offsets, columns[is_link]), values[is_link])


def stacked(matrices: list[SparseMatrix], column_step: int = 0) -> SparseMatrix:
    """One above the other, with the columns of each moved by a further `column_step`."""
    if len(matrices) == 1:
        return matrices[0]
    sizes = torch.cat([matrix.pattern.offsets.diff() for matrix in matrices])
    offsets = torch.nn.functional.pad(sizes.cumsum(0), (1, 0))
    columns = [matrix.pattern.columns + n * column_step for n, matrix in enumerate(matrices)]
    values = torch.cat([matrix.values for matrix in matrices])
    return SparseMatrix(SparsePattern(offsets, torch.cat(columns)), values)
