"""Seeded long-tailed ratings with taste structure."""

import numpy as np
import pandas as pd

_TASTES = 50


def generate(n_users, n_items, n_ratings, seed=0):
    """Distinct pairs. A user mostly meets the items of two tastes, and rates the first higher."""
    random = np.random.default_rng(seed)
    activity = random.lognormal(0, 1, n_users)
    tastes, quality = random.integers(_TASTES, size=(n_users, 2)), random.normal(0, 0.6, n_items)
    keys = np.empty(0, np.int64)
    while len(keys) < n_ratings:
        counts = random.multinomial(
            int(1.3 * (n_ratings - len(keys))) + 1000, activity / activity.sum()
        )
        users = np.repeat(np.arange(n_users), counts)
        pick = random.random(len(users), np.float32)
        taste = np.where(
            pick < 0.8,
            tastes[users, (pick > 0.5).astype(np.int8)],
            random.integers(_TASTES, size=len(users)),
        )
        rank = (random.random(len(users)) ** 3 * (n_items // _TASTES)).astype(np.int64)
        keys = np.sort(np.concatenate([keys, users * n_items + rank * _TASTES + taste]))
        keys = keys[np.diff(keys, prepend=-1) > 0]
    users, items = np.divmod(
        np.delete(keys, random.choice(len(keys), len(keys) - n_ratings, replace=False)), n_items
    )
    liking = (
        3.2
        + (items % _TASTES == tastes[users, 0])
        + quality[items]
        + random.normal(0, 0.8, n_ratings)
    )
    return pd.DataFrame(
        {"user_id": users, "item_id": items, "rating": liking.round().clip(1, 5).astype(np.int8)}
    )


def with_times(ratings, seed=0):
    """Each rating gets a second of one year, at random."""
    seconds = np.random.default_rng(seed).integers(365 * 86400, size=len(ratings))
    return ratings.assign(time=1_700_000_000 + seconds)


def catalogue(n_items, seed=0):
    """A line of text and a genre for each item of `generate`, both of which hint at its taste."""
    random = np.random.default_rng(seed)
    items = np.arange(n_items)
    words = (random.random((n_items, 6)) ** 3 * 20_000).astype(int)
    words[:, :2] = words[:, :2] // _TASTES * _TASTES + items[:, None] % _TASTES
    titles = [" ".join(f"w{word}" for word in line) for line in words.tolist()]
    genres = [f"genre {taste // 3}" for taste in (items % _TASTES).tolist()]
    return pd.DataFrame({"item": items, "title": titles, "genre": genres})
