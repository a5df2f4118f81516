"""Which ratings are likes, and which are dislikes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbole_pane.errors import PaneError

LIKE, NEUTRAL, DISLIKE = 1, 0, -1


@dataclass(frozen=True)
class Thresholds:
    """A like is at or above `like`. A dislike is at or below `dislike`, or else is any other."""

    like: float
    dislike: float | None = None

    def __post_init__(self) -> None:
        if self.dislike is not None and self.dislike >= self.like:
            raise PaneError(
                f"dislike_threshold ({self.dislike:g}) must be below like_threshold "
                f"({self.like:g})."
            )

    @classmethod
    def settle(cls, ratings: np.ndarray, like: float | None, dislike: float | None) -> "Thresholds":
        """The given thresholds, with `like` read off the scale if it is missing."""
        if like is None and (like := usual_like_threshold(ratings)) is None:
            raise PaneError(
                f"The ratings ({describe_scale(ratings)}) have no clear threshold. Give the "
                "lowest rating that is a like, as --like_threshold."
            )
        return cls(like, dislike)

    def signs(self, ratings: np.ndarray) -> np.ndarray:
        # RecBole holds ratings as float32, so a rating of 3.7 must meet a threshold of 3.7 there.
        ratings = ratings.astype(np.float32, copy=False)
        liked = ratings >= np.float32(self.like)
        disliked = ~liked if self.dislike is None else ratings <= np.float32(self.dislike)
        return liked.astype(np.int8) - disliked

    def __str__(self) -> str:
        dislikes = f"< {self.like:g}" if self.dislike is None else f"<= {self.dislike:g}"
        return f"like >= {self.like:g}, dislike {dislikes}"


def usual_like_threshold(ratings: np.ndarray) -> float | None:
    values = pd.unique(ratings)
    if len(values) and values.max() == 5 and values.min() >= 0:
        return 3.5
    return float(values.max()) if len(values) == 2 else None


def describe_scale(ratings: np.ndarray) -> str:
    values = np.sort(pd.unique(ratings))
    if len(values) <= 11:
        return ", ".join(f"{value:g}" for value in values)
    return f"{len(values):,} values from {values[0]:g} to {values[-1]:g}"


def describe_signs(signs: np.ndarray) -> str:
    likes, dislikes = int((signs == LIKE).sum()), int((signs == DISLIKE).sum())
    return f"{likes:,} likes, {dislikes:,} dislikes, {len(signs) - likes - dislikes:,} neutrals"
