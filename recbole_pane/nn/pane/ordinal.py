"""The disinterest score's likelihood, which reads the stars as well as their sign.

With a cut θ after each level of the scale, P(the rating is at or below that level) = σ(t + θ).
The cut between dislikes and likes is 0, so σ(t) is the probability of a dislike. With one level
of each sign, this is the logistic loss.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from recbole_pane.nn.losses.precomputed import with_gradients

_MOST_LEVELS_A_SIGN = 8
_FAR = 30.0  # a cut that stands for infinity
# Cuts among all ratings lie closer together than cuts for one user and one item do.
_STRETCH = 1.4
_SAMPLED_RATINGS = 2**18


class Bounds(NamedTuple):
    """The cuts on either side of each rating."""

    lower: Tensor
    upper: Tensor

    def only(self, counts: Tensor) -> "Bounds":
        """The other rows could lie anywhere, so they add nothing to the loss."""
        return Bounds(self.lower.masked_fill(~counts, -_FAR), self.upper.masked_fill(~counts, _FAR))

    def residuals(self, scores: Tensor) -> Tensor:
        """From −1 to 1: how much worse each rating is than its score expects."""
        return 1 - (scores + self.lower).sigmoid_() - (scores + self.upper).sigmoid_()

    def loss(self, scores: Tensor) -> Tensor:
        """The summed negative log-likelihood."""
        with torch.no_grad():
            below = (scores + self.lower).sigmoid_()
            at_or_below = (scores + self.upper).sigmoid_()
            value = -(at_or_below - below).clamp_(min=1e-12).log_().sum()
            gradient = below.add_(at_or_below).sub_(1)
        return with_gradients(value, (scores, gradient))


@dataclass(frozen=True)
class Levels:
    """The ratings at which one level ends and the next begins, and the cut there, in order."""

    edges: list[float] = field(default_factory=list)
    cuts: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, ratings: Tensor, disliked: Tensor) -> "Levels":
        step = 1 + len(ratings) // _SAMPLED_RATINGS
        values, counts = ratings[::step].unique(return_counts=True)
        n_dislikes = int(disliked[::step].sum())
        total = int(counts.sum())
        if not 0 < n_dislikes < total:
            return cls()
        at_or_below = counts.cumsum(0)[:-1]
        # Where a sign has many values, keep one edge in each of some equal shares of its ratings.
        shares = torch.where(
            at_or_below < n_dislikes,
            at_or_below / n_dislikes,
            1 + (at_or_below - n_dislikes) / (total - n_dislikes),
        )
        groups = (shares * _MOST_LEVELS_A_SIGN).floor()
        is_kept = (groups.diff(prepend=groups[:1] - 1) > 0) & (at_or_below != n_dislikes)
        odds = (at_or_below / total).logit() - torch.tensor(n_dislikes / total).logit()
        edges = (values[1:] + values[:-1]) / 2
        return cls(edges[is_kept].tolist(), (_STRETCH * odds[is_kept]).tolist())

    def bounds(self, ratings: Tensor, disliked: Tensor) -> Bounds:
        """A rating of NaN has only its sign."""
        cuts = ratings.new_tensor([-_FAR, *self.cuts, _FAR])
        levels = torch.bucketize(ratings, ratings.new_tensor(self.edges))
        is_known = ~ratings.isnan()
        lower = torch.where(is_known, cuts[levels], -_FAR)
        upper = torch.where(is_known, cuts[levels + 1], _FAR)
        return Bounds(
            torch.where(disliked, lower.clamp(max=0), lower.clamp(min=0)),
            torch.where(disliked, upper.clamp(max=0), upper.clamp(min=0)),
        )
