"""Starting embeddings from the truncated SVD of a normalised graph."""

import torch
from torch import Tensor

from recbole_pane.nn.division import UNDIVIDED, Division
from recbole_pane.nn.layers import unit
from recbole_pane.nn.sparse.graph import Adjacency

_SPARE_COLUMNS = 16
_POWER_STEPS = 4
_NOISE = 0.05


def spectral_table(adjacency: Adjacency, n_users: int, size: int, scale: float) -> Tensor:
    """Rows of root mean square `scale`. The noise gives a direction to nodes with no edge."""
    vectors, values = singular_vectors(adjacency, n_users, size)
    return (unit(vectors * values) * size**0.5 + _NOISE * torch.randn_like(vectors)) * scale


@torch.no_grad()
def singular_vectors(adjacency: Adjacency, n_users: int, size: int) -> tuple[Tensor, Tensor]:
    """The users' and items' leading singular vectors, stacked, and the singular values.

    Randomised subspace iteration (Halko et al. 2011). Columns beyond the graph's rank are zero.
    """
    n_nodes = len(adjacency.pattern.offsets) - 1
    basis = torch.randn(n_nodes, size + _SPARE_COLUMNS, device=adjacency.values.device)
    basis[:n_users] = 0
    basis[n_users:] = adjacency.division.of_first(basis[n_users:])
    for _ in range(_POWER_STEPS):
        basis = adjacency @ (adjacency @ basis)
        basis[n_users:] = _orthonormal(basis[n_users:])
    image = adjacency @ basis
    squares, rotation = _leading_directions(image[:n_users], adjacency.division)
    values, rotation = squares[:size].sqrt(), rotation[:, :size]
    return basis @ rotation + image @ (rotation / values.clamp(min=1e-3)), values


def _leading_directions(columns: Tensor, division: Division = UNDIVIDED) -> tuple[Tensor, Tensor]:
    gram = division.add_up_(columns.T @ columns)
    # The Gram matrix is tiny, and a GPU's solver takes longer to start than a CPU's to finish.
    squares, rotation = torch.linalg.eigh(gram.cpu().double())
    return squares.flip(0).clamp(min=0).to(columns), rotation.flip(1).to(columns)


def _orthonormal(columns: Tensor) -> Tensor:
    squares, rotation = _leading_directions(columns)
    scale = torch.where(squares > 1e-6 * squares[0], squares.rsqrt(), 0)
    return columns @ (rotation * scale)
