"""Everyone's top 10 from a large catalogue, beside `implicit`'s, and beside re-ranking."""

import argparse
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from common import seconds
from generator import generate
from peers import ALS
from threadpoolctl import threadpool_limits

import recbole_pane
from recbole_pane.ranking.mask import Mask


def largest_gap(model, users, gamma):
    """Between the served scores and the best of the dense rule's."""
    served = model.model
    numbers = torch.from_numpy(served.user_ids.numbers(map(str, users)))
    rule = replace(served.ranker.rule, gamma=gamma)
    dense = Mask.of(served.masked, numbers).apply_(served.ranker.scorer.scores(numbers, rule).total)
    listed = model.recommend(users, gamma=gamma)["score"].to_numpy()
    return np.abs(dense.topk(10).values.numpy().ravel() - listed).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=200_000)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--ratings", type=int, default=5_000_000)
    arguments = parser.parse_args()
    ratings = generate(arguments.users, arguments.items, arguments.ratings)
    ratings = ratings.set_axis(["user", "item", "rating"], axis=1)
    model = recbole_pane.fit(ratings, epochs=10, eval_step=0, use_gpu=False)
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
    for gamma in (1, 8):
        gap = largest_gap(model, some, gamma)
        ours = seconds(lambda gamma=gamma: model.recommend(gamma=gamma))
        print(
            f"gamma {gamma}: {ours:.1f} s, {theirs / ours:.1f}x; off the dense scores by {gap:.0e}"
        )

    half = als.users[: len(als.users) // 2]
    items = np.random.default_rng(0).choice(als.items, 100 * len(half))
    candidates = pd.DataFrame({"user": half.repeat(100), "item": items})
    listing = seconds(lambda: model.recommend(half))
    reranking = seconds(lambda: model.recommend(candidates=candidates))
    print(f"{len(half):,} users: top 10 {listing:.1f} s, 100 candidates each {reranking:.1f} s")


if __name__ == "__main__":
    main()
