"""Everyone's top 10 from a large catalogue, with all the terms, beside `implicit`'s."""

import argparse
import time

import numpy as np
import torch
from common import seconds
from generator import catalogue, generate, with_times
from peers import ALS
from threadpoolctl import threadpool_limits

import recbole_pane
from recbole_pane.ranking.mask import Mask


def largest_gap(model, users, options):
    """Between the served scores and the best of the dense rule's."""
    served = model.model
    scorer = served.ranker.scorer
    numbers = torch.from_numpy(served.user_ids.numbers([str(user) for user in users]))
    dense = scorer.scores(numbers, served.rule(scorer, options)).total
    best = Mask.of(served.history, numbers).apply_(dense).topk(10).values
    return np.abs(
        best.numpy().ravel() - model.recommend(users, **options)["score"].to_numpy()
    ).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=200_000)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--ratings", type=int, default=5_000_000)
    arguments = parser.parse_args()
    ratings = generate(arguments.users, arguments.items, arguments.ratings)
    ratings = ratings.set_axis(["user", "item", "rating"], axis=1)
    # With no validation, `next` keeps its starting weights, of which none is 0.
    items = catalogue(arguments.items)
    model = recbole_pane.fit(
        with_times(ratings), items=items, epochs=10, eval_step=0, use_gpu=False
    )
    als = ALS(ratings, 3.5, 10, 30).fit()
    everyone = np.arange(len(als.users))

    def implicit_seconds(users):
        start = time.perf_counter()
        # In one call it would hold every score at once.
        for block in np.array_split(users, -(-len(users) // 1000)):
            als.model.recommend(block, als.rated[block], N=10)
        return time.perf_counter() - start

    def with_blas_threads(n_threads, users):
        with threadpool_limits(n_threads, "blas"):
            return implicit_seconds(users)

    faster = min((1, None), key=lambda n_threads: with_blas_threads(n_threads, everyone[:3000]))
    theirs = with_blas_threads(faster, everyone)
    print(f"implicit: {theirs:.1f} s")
    some = als.users[:500].tolist()
    for scenario in ("next", "discover"):
        options = {"scenario": scenario}
        gap = largest_gap(model, some, options)
        ours = seconds(lambda options=options: model.recommend(unknown="popular", **options))
        print(f"{scenario}: {ours:.1f} s, {theirs / ours:.1f}x; off the dense scores by {gap:.0e}")


if __name__ == "__main__":
    main()
