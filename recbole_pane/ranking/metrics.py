"""Metrics of top lists, one value for each user and each length of list."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from recbole_pane.data.held_out import HeldOut
from recbole_pane.nn.sparse.pattern import pair_keys

NOISE = 1.645  # in standard errors of the users' gains


@dataclass(frozen=True)
class Hits:
    """For each user and rank: whether the item there is a held-out like, or a held-out dislike."""

    likes: Tensor
    dislikes: Tensor
    n_likes: Tensor

    @classmethod
    def of(cls, held_out: HeldOut, users: Tensor, top_items: Tensor) -> "Hits":
        likes = held_out.likes.has(users, top_items)
        dislikes = held_out.dislikes.has(users, top_items)
        return cls(likes, dislikes, held_out.likes.sizes[users])

    def at(self, places: Tensor) -> "Hits":
        """For lists that are made of these `places` of each row."""
        return Hits(self.likes.gather(1, places), self.dislikes.gather(1, places), self.n_likes)

    @cached_property
    def ranks(self) -> Tensor:
        return torch.arange(
            1, self.likes.shape[1] + 1, device=self.likes.device, dtype=torch.float64
        )

    @cached_property
    def found(self) -> Tensor:
        return self.likes.cumsum(1, dtype=torch.float64)

    @cached_property
    def most_findable(self) -> Tensor:
        return torch.minimum(self.n_likes[:, None].clamp(min=1), self.ranks.long())

    def normalised_dcg(self, gains: Tensor) -> Tensor:
        discounts = 1 / (self.ranks + 1).log2()
        return (gains * discounts).cumsum(1) / discounts.cumsum(0)[self.most_findable - 1]


_BY_RANK: dict[str, Callable[[Hits], Tensor]] = {
    "recall": lambda hits: hits.found / hits.n_likes[:, None],
    "precision": lambda hits: hits.found / hits.ranks,
    "hit": lambda hits: hits.found.clamp(max=1),
    "mrr": lambda hits: (hits.likes / hits.ranks).cummax(1).values,
    "map": lambda hits: (hits.likes * hits.found / hits.ranks).cumsum(1) / hits.most_findable,
    "ndcg": lambda hits: hits.normalised_dcg(hits.likes),
    "dislike": lambda hits: hits.dislikes.cumsum(1) / hits.ranks,
    "signedndcg": lambda hits: hits.normalised_dcg(hits.likes.int() - hits.dislikes.int()),
}
TOP_K_METRICS = tuple(_BY_RANK)
SIGNED_TOP_K_METRICS = ("dislike", "signedndcg")


def per_user(metric: str, hits: Hits) -> Tensor:
    """Users × lengths. A metric of likes alone is NaN for a user with no held-out like."""
    values = _BY_RANK[metric](hits)
    if metric in SIGNED_TOP_K_METRICS:
        return values
    return values.masked_fill(hits.n_likes[:, None] == 0, torch.nan)


class TopKMetric(NamedTuple):
    """A metric at one length of list."""

    name: str
    k: int

    @property
    def sign(self) -> int:
        return -1 if self.name == "dislike" else 1

    @property
    def is_signed(self) -> bool:
        return self.name in SIGNED_TOP_K_METRICS

    def of(self, hits: Hits) -> Tensor:
        """For each user; higher is better."""
        return self.sign * per_user(self.name, hits)[:, : self.k][:, -1]


def variety(counts: Tensor, n_lists: int) -> dict[str, float]:
    """The share of all items that some list holds, and of the lists that hold the commonest.

    `counts` says how many of the lists hold each item.
    """
    counts = counts[1:]
    return {
        "coverage": float((counts > 0).float().mean()),
        "commonest": int(counts.max()) / n_lists,
    }


def dislike_auc(of_likes: Tensor, of_dislikes: Tensor) -> float:
    """The chance that a dislike scores above a like; a tie counts half. NaN without both."""
    if not (len(of_likes) and len(of_dislikes)):
        return math.nan
    ordered = of_likes.sort().values
    beaten = sum(
        torch.searchsorted(ordered, of_dislikes, right=right).sum() for right in (False, True)
    )
    return int(beaten) / (2 * len(of_likes) * len(of_dislikes))


def user_dislike_auc(users: Tensor, scores: Tensor, disliked: Tensor) -> float:
    """`dislike_auc` within each user who has both signs, averaged. User biases cannot raise it."""
    keys = pair_keys(users, scores.unique(return_inverse=True)[1])
    ordered = keys[~disliked].sort().values
    of_dislikes = keys[disliked]
    owners = users[disliked].long()
    starts = torch.searchsorted(ordered, pair_keys(owners, torch.zeros_like(owners)))
    n_likes = torch.searchsorted(ordered, pair_keys(owners + 1, torch.zeros_like(owners))) - starts
    beaten = torch.searchsorted(ordered, of_dislikes) - starts
    beaten_or_tied = torch.searchsorted(ordered, of_dislikes, right=True) - starts
    shares = (beaten + beaten_or_tied).double() / (2 * n_likes)
    return float((owners.bincount(shares) / owners.bincount()).nanmean())
