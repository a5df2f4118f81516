"""The two sparse-dense products that every graph model here is made of."""

import warnings
from functools import cache, cached_property

import torch
from torch import Tensor
from torch.nn import functional

from recbole_pane.nn.sparse.triton_support import has_triton


@cache
def _spend_beta_warning() -> None:
    """PyTorch warns once in a process that CSR tensors are in beta. Let that be here, unheard."""
    offsets = torch.zeros(1, dtype=torch.int32)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        torch.sparse_csr_tensor(
            offsets, offsets[:0], torch.zeros(0), (0, 0), check_invariants=False
        )


def row_offsets(sorted_rows: Tensor, n_rows: int) -> Tensor:
    """Where each row starts among entries that are sorted by row, and where the last ends."""
    rows = torch.arange(n_rows + 1, device=sorted_rows.device, dtype=sorted_rows.dtype)
    return torch.searchsorted(sorted_rows, rows)


def spread(starts: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Expand the ranges [start, start + count): the owner and the value of each element."""
    if counts.shape == (1,) and counts.is_cpu:
        # One user's request is mostly overhead.
        start = int(starts)
        values = torch.arange(start, start + int(counts), dtype=counts.dtype)
        return torch.zeros_like(values), values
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
        starts = self.offsets.index_select(0, rows)
        counts = self.offsets[1:].index_select(0, rows) - starts
        _, entries = spread(starts, counts)
        offsets = functional.pad(counts.cumsum(0), (1, 0))
        return SparsePattern(offsets, self.columns.index_select(0, entries)), entries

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
        left = left.contiguous()
        right = right.contiguous()
        if self._runs_on_triton(left):
            from recbole_pane.nn.sparse.triton_kernels import dots

            return dots(self._segments, self.columns, left, right)
        if len(self.columns) > len(left) * len(right):
            # Only repeated entries can outnumber the cells, and PyTorch's product refuses that.
            rows = torch.repeat_interleave(self.offsets.diff(), output_size=len(self.columns))
            return (left @ right.T)[rows, self.columns]
        _spend_beta_warning()
        values = left.new_zeros(len(self.columns))
        shape = len(left), len(right)
        out = torch.sparse_csr_tensor(
            self.offsets, self.columns, values, shape, check_invariants=False
        )
        return torch.sparse.sampled_addmm(out, left, right.T, beta=0, out=out).values().detach()

    def _runs_on_triton(self, dense: Tensor) -> bool:
        is_suitable = dense.is_cuda and dense.dtype == torch.float32 and len(self.columns) > 0
        return is_suitable and has_triton(dense.device)

    @cached_property
    def _segments(self) -> Tensor:
        from recbole_pane.nn.sparse.triton_kernels import segments

        return segments(self.offsets, len(self.columns))


def pair_keys(users: Tensor, items: Tensor) -> Tensor:
    """One number for each pair, which sorts by user and then by item."""
    return (users.long() << 31) + items


def contains(sorted_keys: Tensor, keys: Tensor) -> Tensor:
    """Whether each of `keys` is among `sorted_keys`."""
    if not len(sorted_keys):
        return torch.zeros_like(keys, dtype=torch.bool)
    places = torch.searchsorted(sorted_keys, keys).clamp_(max=len(sorted_keys) - 1)
    return sorted_keys[places] == keys
