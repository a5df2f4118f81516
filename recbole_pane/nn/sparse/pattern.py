"""The two sparse-dense products that every graph model here is made of."""

import shutil
import sysconfig
import warnings
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


@cache
def _has_triton() -> bool:
    """Triton builds its launcher with a C compiler and Python's headers."""
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    return bool(find_spec("triton") and has_headers and any(map(shutil.which, ("gcc", "clang"))))


def row_offsets(sorted_rows: Tensor, n_rows: int) -> Tensor:
    """Where each row starts among entries that are sorted by row, and where the last ends."""
    rows = torch.arange(n_rows + 1, device=sorted_rows.device, dtype=sorted_rows.dtype)
    return torch.searchsorted(sorted_rows, rows)


def spread(starts: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Expand the ranges [start, start + count): the owner and the value of each element."""
    owner = torch.repeat_interleave(counts)
    shifts = (starts - (counts.cumsum(0) - counts)).to(owner.dtype).index_select(0, owner)
    return owner, shifts.add_(torch.arange(len(owner), dtype=owner.dtype, device=owner.device))


class SparsePattern:
    """The positions of a sparse matrix's entries, row by row. Values come with each call."""

    def __init__(self, offsets: Tensor, columns: Tensor) -> None:
        self.offsets = offsets.int()
        self.columns = columns.int()

    def select(self, rows: Tensor) -> tuple["SparsePattern", Tensor]:
        """The pattern of these rows alone, and the number here of each of its entries."""
        starts = self.offsets[rows].long()
        counts = self.offsets[rows + 1] - starts
        _, entries = spread(starts, counts)
        offsets = functional.pad(counts.cumsum(0), (1, 0))
        return SparsePattern(offsets, self.columns[entries]), entries

    def multiply(self, values: Tensor, dense: Tensor, plus: Tensor | None = None) -> Tensor:
        """matrix @ dense + plus."""
        dense = dense.detach().contiguous()
        values = values.to(dense.dtype)
        if self._runs_on_triton(dense):
            from recbole_pane.nn.sparse.triton_kernels import add_product

            if plus is None:
                out = dense.new_zeros(len(self.offsets) - 1, dense.shape[1])
            else:
                out = plus.clone(memory_format=torch.contiguous_format)
            add_product(out, self._segments, self.columns, values.contiguous(), dense)
            return out
        out = functional.embedding_bag(
            self.columns,
            dense,
            self.offsets,
            mode="sum",
            per_sample_weights=values,
            include_last_offset=True,
        )
        return out if plus is None else out.add_(plus)

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        """left[row] · right[column] for each entry."""
        left, right = left.contiguous(), right.contiguous()
        if self._runs_on_triton(left):
            from recbole_pane.nn.sparse.triton_kernels import dots

            return dots(self._segments, self.columns, left, right)
        if len(self.columns) > len(left) * len(right):
            # Only repeated entries can outnumber the cells, and PyTorch's product refuses that.
            rows = torch.repeat_interleave(self.offsets.diff(), output_size=len(self.columns))
            return (left @ right.T)[rows, self.columns]
        values = left.new_zeros(len(self.columns))
        shape = len(left), len(right)
        out = torch.sparse_csr_tensor(
            self.offsets, self.columns, values, shape, check_invariants=False
        )
        return torch.sparse.sampled_addmm(out, left, right.T, beta=0, out=out).values().detach()

    def _runs_on_triton(self, dense: Tensor) -> bool:
        usable = dense.is_cuda and _has_triton() and dense.dtype == torch.float32
        return usable and len(self.columns) > 0

    @cached_property
    def _segments(self) -> Tensor:
        from recbole_pane.nn.sparse.triton_kernels import segments

        return segments(self.offsets, len(self.columns))


def pair_keys(users: Tensor, items: Tensor) -> Tensor:
    """One number for each pair, which sorts by user and then by item."""
    return (users.long() << 31) + items


def contains(sorted_keys: Tensor, keys: Tensor) -> Tensor:
    if not len(sorted_keys):
        return torch.zeros_like(keys, dtype=torch.bool)
    places = torch.searchsorted(sorted_keys, keys).clamp_(max=len(sorted_keys) - 1)
    return sorted_keys[places] == keys
