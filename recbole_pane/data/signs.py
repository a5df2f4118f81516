"""Which ratings are likes, which are dislikes, and which only say that an item was seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recbole_pane.errors import PaneError

LIKE, NEUTRAL, DISLIKE = 1, 0, -1
SEEN = 2
# Only events have these two. A return, a refund or a skip counts against its pair's likes.
RETURN = -2
UNDO = 3


@dataclass(frozen=True)
class Thresholds:
    """The rule that gives each rating its sign.

    Args:
        like: The lowest rating that is a like.
        dislike: The highest rating that is a dislike. By default, all below `like` are.
        seen: The rating that stands for "seen", if there is one.
    """

    like: float
    dislike: float | None = None
    seen: float | None = None

    def __post_init__(self) -> None:
        if self.dislike is not None and self.dislike >= self.like:
            raise PaneError(
                f"--dislike_threshold ({self.dislike:g}) must be below --like_threshold "
                f"({self.like:g})."
            )

    @classmethod
    def for_scale(
        cls,
        ratings: np.ndarray,
        like: float | None,
        dislike: float | None,
        seen: float | None = None,
    ) -> "Thresholds":
        """The given thresholds, with `like` read off the scale of `ratings` if it is missing."""
        if like is None:
            like = usual_like_threshold(ratings)
        if like is None:
            raise PaneError(
                f"The ratings ({describe_scale(ratings)}) have no clear threshold. Give the "
                "lowest rating that is a like, as --like_threshold. If they are amounts, such as "
                "plays, name their column as --count."
            )
        return cls(like, dislike, seen)

    def signs(self, ratings: np.ndarray) -> np.ndarray:
        """LIKE, NEUTRAL, DISLIKE or SEEN for each of `ratings`, as int8."""
        # RecBole holds ratings as float32, so a rating of 3.7 must meet a threshold of 3.7 there.
        ratings = ratings.astype(np.float32, copy=False)
        liked = ratings >= np.float32(self.like)
        disliked = ~liked if self.dislike is None else ratings <= np.float32(self.dislike)
        signs = liked.astype(np.int8) - disliked
        if self.seen is not None:
            signs[ratings == np.float32(self.seen)] = SEEN
        return signs

    def __str__(self) -> str:
        dislikes = f"< {self.like:g}" if self.dislike is None else f"<= {self.dislike:g}"
        seen = "" if self.seen is None else f", seen = {self.seen:g}"
        return f"like >= {self.like:g}, dislike {dislikes}{seen}"


def usual_like_threshold(ratings: np.ndarray) -> float | None:
    """The threshold that the scale of `ratings` implies: five stars, two values, or all ones."""
    values = pd.unique(ratings)
    if len(values) and values.max() == 5 and values.min() >= 0:
        return 3.5
    if len(values) == 2 or values.tolist() == [1]:
        return float(values.max())
    return None


def check_has_likes(thresholds: Thresholds, ratings: np.ndarray) -> None:
    """Refuse `ratings` to train on, if under `thresholds` none is a like."""
    if not (thresholds.signs(ratings) == LIKE).any():
        raise PaneError(
            f"There are no likes to train on: the ratings are {describe_scale(ratings)}, and "
            f"like_threshold is {thresholds.like:g}."
        )


def describe_scale(ratings: np.ndarray) -> str:
    """The distinct values of `ratings`, or their range if they are many."""
    values = np.sort(pd.unique(ratings))
    if len(values) <= 11:
        return ", ".join(f"{value:g}" for value in values)
    return f"{len(values):,} values from {values[0]:g} to {values[-1]:g}"


def describe_signs(signs: np.ndarray) -> str:
    """How many of `signs` are of each kind."""
    likes, dislikes, neutrals, seen = (
        int((signs == sign).sum()) for sign in (LIKE, DISLIKE, NEUTRAL, SEEN)
    )
    counts = f"{likes:,} likes, {dislikes:,} dislikes, {neutrals:,} neutrals"
    return f"{counts}, {seen:,} seen" if seen else counts
