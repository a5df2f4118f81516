"""Serving on a CPU: speed beside `implicit` and RecBole, and accuracy for trained and new users."""

import numpy as np
import pandas as pd
import scipy.sparse
from als import fitted_als, likes_matrix
from common import dataset_parser, job_for, seconds
from recbole.utils import get_model
from recbole.utils.case_study import full_sort_topk
from threadpoolctl import threadpool_limits

import recbole_pane


def as_frame(part):
    ids = {
        f: part.id2token(f, n)
        for f, n in (("user_id", part.rows.users), ("item_id", part.rows.items))
    }
    return pd.DataFrame(ids | {"rating": part.rows.ratings})


def ndcg(lists, test):
    """Scored from the served table alone, with none of the package's metric code."""
    likes = test[(test["rating"] >= 4) & test["user_id"].isin(lists["user_id"])]
    hits = lists.merge(likes, on=["user_id", "item_id"])
    dcg = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user_id"]).sum()
    ideal = np.cumsum(1 / np.log2(np.arange(2, 12)))
    best = likes.groupby("user_id").size().clip(upper=10).map(lambda n: ideal[n - 1])
    return (dcg / best).fillna(0).mean()


def main():
    arguments = dataset_parser(__doc__, "ml-1m").parse_args()
    job = job_for(arguments, "LightGCN", use_gpu=False)
    parts = job.split()
    ratings, test = pd.concat(map(as_frame, parts[:2])), as_frame(parts[2])
    everyone = recbole_pane.fit(ratings, use_gpu=False)
    lists = everyone.recommend()
    print(f"fit, then recommend to all: nDCG@10 {ndcg(lists, test):.4f}")
    users = ratings["user_id"].drop_duplicates()
    is_new = ratings["user_id"].isin(tenth := users.sample(frac=0.1, random_state=0))
    served = recbole_pane.fit(ratings[~is_new], use_gpu=False).recommend(history=ratings[is_new])
    new, trained = ndcg(served, test), ndcg(lists[lists["user_id"].isin(tenth)], test)
    print(
        f"a tenth as new users: {new:.4f}, against {trained:.4f} when trained on "
        f"({new / trained:.1%})"
    )

    trainer, loaders = job.trainer(parts)
    train, ids = loaders.train.dataset, np.arange(1, parts[0].user_num)
    stock = get_model("LightGCN")(trainer.config, train)
    masked = parts[2].masked
    rated = scipy.sparse.csr_matrix(
        (masked.ratings, (masked.users, masked.items)), (train.user_num, train.item_num)
    )
    als = fitted_als(likes_matrix(masked, rated.shape))

    def implicit_with(blas_threads):
        with threadpool_limits(blas_threads, "blas"):
            return seconds(lambda: als.recommend(ids, rated[ids], N=10), 9)

    history = ratings[ratings["user_id"] == users.iloc[1]].assign(user_id="new")
    timings = {
        "all users": seconds(everyone.recommend, 9),
        "all users, implicit": min(implicit_with(1), implicit_with(None)),
        "all users, RecBole's full_sort_topk": seconds(
            lambda: full_sort_topk(ids, stock, loaders.test, 10), 9
        ),
        "one known user": seconds(lambda: everyone.recommend([users.iloc[1]]), 300),
        f"one new user with {len(history)} ratings": seconds(
            lambda: everyone.recommend(history=history), 100
        ),
    }
    for label, value in timings.items():
        print(f"{label}: {1e3 * value:.2f} ms")


if __name__ == "__main__":
    main()
