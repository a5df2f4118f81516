"""Between raw ratings and IGMC's relations and outputs."""

from dataclasses import dataclass

import torch
from torch import Tensor

MOST_RELATIONS = 20


@dataclass(frozen=True)
class RatingScale:
    levels: list[float]  # the rating of each relation, in order
    mean: float
    spread: float

    @classmethod
    def of(cls, ratings: Tensor) -> "RatingScale":
        """One relation a value; on a finer scale, one for each of some evenly spaced quantiles."""
        ordered = ratings.sort().values
        levels = ordered.unique_consecutive()
        if len(levels) > MOST_RELATIONS:
            places = torch.linspace(0, len(ordered) - 1, MOST_RELATIONS, dtype=torch.float64)
            levels = ordered[places.long()].unique_consecutive()
        return cls(levels.tolist(), float(ratings.mean()), float(ratings.std(correction=0)) or 1.0)

    def relations(self, ratings: Tensor) -> Tensor:
        """The nearest level's."""
        levels = ratings.new_tensor(self.levels)
        return torch.bucketize(ratings, (levels[1:] + levels[:-1]) / 2)

    def standardised(self, ratings: Tensor) -> Tensor:
        """The `ratings` as the network's targets."""
        return (ratings - self.mean) / self.spread

    def ratings(self, outputs: Tensor) -> Tensor:
        """The network's `outputs` as ratings."""
        return self.clamped(outputs * self.spread + self.mean)

    def clamped(self, ratings: Tensor) -> Tensor:
        """The `ratings`, kept between the lowest and the highest level."""
        return ratings.clamp(self.levels[0], self.levels[-1])
