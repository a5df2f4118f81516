"""Clusters of vectors."""

import torch
from torch import Tensor

from recbole_pane.nn.blocks import users_at_once
from recbole_pane.nn.layers import unit


@torch.no_grad()
def prototypes(
    points: Tensor, k: int, n_steps: int = 20, generator: torch.Generator | None = None
) -> tuple[Tensor, Tensor]:
    """Lloyd's k-means: at most k centroids, scaled to length 1, and each point's cluster."""
    centroids = points[torch.randperm(len(points), device=points.device, generator=generator)[:k]]
    clusters = _nearest(points, centroids)
    for _ in range(n_steps):
        sizes = points.new_zeros(len(centroids), 1).index_add_(
            0, clusters, points.new_ones(len(points), 1)
        )
        sums = torch.zeros_like(centroids).index_add_(0, clusters, points)
        centroids = torch.where(sizes > 0, sums / sizes, centroids)
        previous = clusters
        clusters = _nearest(points, centroids)
        if torch.equal(previous, clusters):
            break
    return unit(centroids), clusters


def _nearest(points: Tensor, centroids: Tensor) -> Tensor:
    lengths = centroids.square().sum(1)
    blocks = points.split(users_at_once(len(centroids), points.device))
    return torch.cat(
        [torch.addmm(lengths, b, centroids.T, alpha=-2).min(1).indices for b in blocks]
    )
