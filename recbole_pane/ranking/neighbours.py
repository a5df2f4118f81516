"""Each item's nearest items in interest, and what a user made of them."""

import math
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from recbole_pane.nn.blocks import top_k, users_at_once
from recbole_pane.nn.kmeans import prototypes
from recbole_pane.nn.layers import unit
from recbole_pane.nn.sparse.matrix import SparseMatrix
from recbole_pane.nn.sparse.pattern import SparsePattern, spread
from recbole_pane.ranking.links import LINKS_AN_ITEM

WIDTH = 0.1  # of the kernel exp((cosine − 1) / width)
SHRINKAGE = 0.1  # a neighbour of this weight counts half
_POWER_OF_FEATURES = 6  # their cosine, to this power, stands in for the kernel

# A larger catalogue is searched by clusters, each against the clusters around it.
_MOST_EXACT_ITEMS = 6000
_CLUSTER_SIZE = 256
_SEARCHED_ITEMS = 2000


def nearest_items(vectors: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The cosines and numbers of each item's k nearest others. The padding's cosines are −inf."""
    directions = unit(vectors)
    k = max(1, min(k, len(vectors) - 2))
    cosines = vectors.new_full((len(vectors), k), -torch.inf)
    nearest = torch.zeros_like(cosines, dtype=torch.long)
    for members, candidates in _searches(directions):
        keys = directions.index_select(0, candidates)
        for items in members.split(users_at_once(len(candidates), vectors.device)):
            block = directions.index_select(0, items) @ keys.T
            own_places = torch.searchsorted(candidates, items)
            block.scatter_(1, own_places[:, None], -torch.inf)
            cosines[items], places = top_k(block, k)
            nearest[items] = candidates[places]
    return cosines, nearest


def _searches(directions: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Groups of items, each with the items, in order, among which its neighbours are sought."""
    items = torch.arange(1, len(directions), device=directions.device)
    if len(items) <= _MOST_EXACT_ITEMS:
        return [(items, items)]
    n_clusters = min(len(items) // _CLUSTER_SIZE, math.isqrt(len(items)))
    generator = torch.Generator(directions.device).manual_seed(0)
    centroids, clusters = prototypes(directions[1:], n_clusters, 4, generator)
    sizes = clusters.bincount(minlength=n_clusters)
    members = items[clusters.argsort(stable=True)].split(sizes.tolist())
    searches = []
    for cluster, closeness in enumerate((centroids @ centroids.T).fill_diagonal_(2)):
        order = closeness.argsort(descending=True)
        n_around = 1 + int((sizes[order].cumsum(0) < _SEARCHED_ITEMS + sizes[cluster]).sum())
        around = torch.cat([members[other] for other in order[:n_around].tolist()])
        searches.append((members[cluster], around.sort().values))
    return searches


class Neighbours:
    """K, where K[i, j] is the weight of the neighbour j for the item i.

    Args:
        items: Each item's neighbours.
        weights: Their weights.
    """

    def __init__(self, items: Tensor, weights: Tensor) -> None:
        self.items = items
        self.weights = weights

    @classmethod
    def of(cls, vectors: Tensor) -> "Neighbours":
        cosines, items = nearest_items(vectors, LINKS_AN_ITEM)
        return cls(items.int(), ((cosines - 1) / WIDTH).exp())

    @classmethod
    def with_unrated(cls, vectors: Tensor, rated: Tensor, alike: SparseMatrix) -> "Neighbours":
        """An unrated item's are those most `alike`. It takes no place among a rated item's."""
        items = torch.zeros(len(vectors), LINKS_AN_ITEM, dtype=torch.int32, device=vectors.device)
        weights = vectors.new_zeros(items.shape)
        offsets = alike.pattern.offsets.long()
        cells = spread(torch.zeros_like(offsets[1:]), offsets.diff())
        items[cells] = alike.pattern.columns
        weights[cells] = alike.values**_POWER_OF_FEATURES
        rated = functional.pad(rated, (1, 0))
        own = cls.of(vectors[rated])
        padding = 0, LINKS_AN_ITEM - own.items.shape[1]
        items[rated] = functional.pad(rated[own.items], padding).int()
        weights[rated] = functional.pad(own.weights, padding)
        return cls(items, weights)

    @cached_property
    def by_neighbour(self) -> SparseMatrix:
        """Kᵀ: for a rated item, the items that it speaks for."""
        n_items, k = self.items.shape
        parts = (each.flatten().cpu().numpy() for each in (self.weights, self.items))
        starts = np.arange(0, n_items * k + 1, k, dtype=np.int32)
        # SciPy's transpose is a counting sort, and several times quicker than any of PyTorch's.
        turned = sparse.csr_array((*parts, starts), (n_items, n_items)).tocsc()
        offsets, columns, values = (
            torch.from_numpy(part).to(self.items.device)
            for part in (turned.indptr, turned.indices, turned.data)
        )
        return SparseMatrix(SparsePattern(offsets, columns), values)
