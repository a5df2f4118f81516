"""Serving on a CPU: speed beside `implicit`, and accuracy for trained and new users."""

import numpy as np
from common import dataset_parser, read_split, seconds
from peers import ALS, score_lists
from threadpoolctl import threadpool_limits

import recbole_pane


def main():
    ratings, test = read_split(dataset_parser(__doc__, "ml-1m-fold1").parse_args())

    def ndcg(lists):
        return score_lists(lists, test, 3.5, 10)["ndcg"]

    everyone = recbole_pane.fit(ratings, use_gpu=False)
    lists = everyone.recommend()
    print(f"fit, then recommend to all: nDCG@10 {ndcg(lists):.4f}")
    users = ratings["user"].drop_duplicates()
    tenth = users.sample(frac=0.1, random_state=0)
    is_new = ratings["user"].isin(tenth)
    served = recbole_pane.fit(ratings[~is_new], use_gpu=False).recommend(history=ratings[is_new])
    trained = lists[lists["user_id"].isin(tenth)]
    print(f"a tenth as new users: {ndcg(served):.4f}, against {ndcg(trained):.4f} when trained on")

    als = ALS(ratings, 3.5, 1.5, 30).fit()

    def implicit_with(blas_threads):
        with threadpool_limits(blas_threads, "blas"):
            return seconds(lambda: als.model.recommend(np.arange(len(users)), als.rated, N=10), 9)

    in_turn = iter(users.tolist())
    history = ratings[ratings["user"] == users.iloc[1]].assign(user="new")
    timings = {
        "all users": seconds(everyone.recommend, 9),
        "all users, implicit": min(implicit_with(1), implicit_with(None)),
        "one known user": seconds(lambda: everyone.recommend([next(in_turn)]), 900),
        f"one new user with {len(history)} ratings": seconds(
            lambda: everyone.recommend(history=history), 100
        ),
    }
    for label, value in timings.items():
        print(f"{label}: {1e3 * value:.2f} ms")


if __name__ == "__main__":
    main()
