"""A sparse matrix with fixed values."""

from dataclasses import dataclass

import torch
from torch import Tensor

from recbole_pane.nn.sparse.pattern import SparsePattern, spread


@dataclass(frozen=True)
class SparseMatrix:
    pattern: SparsePattern
    values: Tensor

    @property
    def n_rows(self) -> int:
        return len(self.pattern.offsets) - 1

    def select(self, rows: Tensor) -> "SparseMatrix":
        if rows.is_cpu and (len(rows) == 1 or (len(rows) and (rows.diff() == 1).all())):
            # As for one user, or for all of them: the rows are a slice.
            offsets = self.pattern.offsets[int(rows[0]) :][: len(rows) + 1]
            span = slice(*offsets[:: len(rows)].tolist())
            pattern = SparsePattern(offsets - span.start, self.pattern.columns[span])
            return SparseMatrix(pattern, self.values[span])
        pattern, entries = self.pattern.select(rows)
        return SparseMatrix(pattern, self.values.index_select(0, entries))

    def product_terms(self, other: "SparseMatrix", width: int) -> tuple[Tensor, Tensor, Tensor]:
        """Each term of self @ other: its cell in the flattened product, and its two factors."""
        middles = self.pattern.columns
        starts = other.pattern.offsets.index_select(0, middles)
        sizes = other.pattern.offsets[1:].index_select(0, middles) - starts
        left, right = spread(starts, sizes.long())
        cells = other.pattern.columns.index_select(0, right)
        if self.n_rows > 1:
            row_sizes = self.pattern.offsets.diff().long()
            rows = torch.repeat_interleave(row_sizes, output_size=len(middles))
            cells = (rows * width).index_select(0, left) + cells
        return cells, self.values.index_select(0, left), other.values.index_select(0, right)
