"""`implicit`'s ALS with 64 factors and 15 iterations, and lists scored with none of our code."""

import itertools

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from implicit.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits


class ALS:
    """Fitted on the likes of a frame with the columns user, item and rating."""

    def __init__(self, ratings, like_threshold, confidence, penalty):
        users, self.users = pd.factorize(ratings["user"])
        items, self.items = pd.factorize(ratings["item"])
        liked = (ratings["rating"] >= like_threshold).to_numpy()
        ones = np.ones(len(ratings), np.float32)
        self.rated = scipy.sparse.csr_matrix((ones, (users, items)))
        entries = ones[liked], (users[liked], items[liked])
        self._likes = scipy.sparse.csr_matrix(entries, self.rated.shape)
        self._likes.data[:] = 1  # a log may repeat a pair
        self._settings = {"regularization": penalty, "alpha": confidence}

    def fit(self):
        with threadpool_limits(1, "blas"):
            self.model = AlternatingLeastSquares(
                64, iterations=15, use_gpu=False, random_state=0, **self._settings
            )
            self.model.fit(self._likes, show_progress=False)
        return self

    def recommend(self, k):
        items, _ = self.model.recommend(np.arange(len(self.users)), self.rated, N=k)
        return self.as_lists(items)

    def as_lists(self, items):
        k = items.shape[1]
        columns = {"user_id": self.users.repeat(k), "item_id": self.items[items.ravel()]}
        return pd.DataFrame(columns | {"rank": np.tile(np.arange(1, k + 1), len(self.users))})


class TrendingALS(ALS):
    """ln(ALS's score) + β·trend + ρ·ln(1 + likes), for ratings that are in order of time."""

    # The trend's half-life as a share of the rows, β and ρ.
    PRIORS = tuple(itertools.product((0.005, 0.02, 0.08), (0.25, 0.5, 1, 2), (0, 0.3)))

    def __init__(self, ratings, like_threshold, confidence, penalty):
        super().__init__(ratings, like_threshold, confidence, penalty)
        self._row_items = self.items.get_indexer(ratings["item"])

    def fit(self):
        super().fit()
        scores = self.model.user_factors @ self.model.item_factors.T
        self._scores = torch.from_numpy(scores).clamp_(min=1e-4).log_()
        self._scores[self.rated.nonzero()] = -torch.inf
        return self

    def trending(self, k, half_life, beta, rho):
        ages = np.linspace(1, 0, len(self._row_items))
        recent = np.bincount(self._row_items, 0.5 ** (ages / half_life))
        overall = np.bincount(self._row_items)
        trend = np.log1p(recent) - np.log1p(overall * recent.sum() / overall.sum())
        prior = torch.from_numpy(beta * trend + rho * np.log1p(self._likes.getnnz(0))).float()
        best = [(block + prior).topk(k).indices for block in self._scores.split(256)]
        return self.as_lists(torch.cat(best).numpy())


def score_lists(lists, held_out, like_threshold, k):
    """Mean precision, recall, nDCG and SignedNDCG of the listed users with a held-out like."""
    held_out = held_out[held_out["user"].isin(lists["user_id"])]
    n_likes = held_out[held_out["rating"] >= like_threshold].groupby("user").size()
    ideal = np.cumsum(1 / np.log2(np.arange(2, k + 2)))[n_likes.clip(upper=k) - 1]
    lists = lists[lists["rank"] <= k]
    hits = lists.merge(held_out, left_on=["user_id", "item_id"], right_on=["user", "item"])
    liked = hits["rating"] >= like_threshold
    discounts = 1 / np.log2(hits["rank"] + 1)

    def by_user(values):
        return values.groupby(hits["user"]).sum().reindex(n_likes.index, fill_value=0)

    return {
        "precision": by_user(liked).mean() / k,
        "recall": (by_user(liked) / n_likes).mean(),
        "ndcg": (by_user(discounts * liked) / ideal).mean(),
        "signedndcg": (by_user(discounts * (2 * liked - 1)) / ideal).mean(),
    }
