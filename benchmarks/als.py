"""`fit` beside one fit of `implicit`'s ALS, in both precisions.

Both train on a split's training and validation rows. Of a CSV file, the latest 5% are tested.
"""

import tempfile
from functools import partial
from pathlib import Path

from common import dataset_parser, read_split, seconds
from peers import ALS, score_lists

import recbole_pane


def main():
    parser = dataset_parser(__doc__, "ml-1m-fold1")
    parser.add_argument("--like_threshold", type=float, default=3.5)
    parser.add_argument("--confidence", type=float, default=1.5)
    parser.add_argument("--penalty", type=float, default=30)
    parser.add_argument("--metric", default="ndcg@10", help="or recall@20")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    metric, k = arguments.metric.split("@")
    threshold = arguments.like_threshold
    ratings, test = read_split(arguments)
    given = {"like_threshold": threshold} if "rating" in ratings else {}
    rated, test = (rows.assign(rating=rows.get("rating", threshold)) for rows in (ratings, test))
    if "time" in test:
        pairs = ["user", "item"]
        test = test[~test.set_index(pairs).index.isin(ratings.set_index(pairs).index)]
        test = test.drop_duplicates(pairs)

    def accuracy(lists):
        return score_lists(lists, test, threshold, int(k))[metric]

    def our_accuracy(recommender):
        return accuracy(recommender.recommend(k=int(k), unknown="popular"))

    als = ALS(rated, threshold, arguments.confidence, arguments.penalty)
    als_seconds = seconds(als.fit, arguments.repeats)
    goal = accuracy(als.recommend(int(k)))
    print(f"ALS: {arguments.metric} {goal:.4f} in {als_seconds:.2f} s")

    def fit(**settings):
        return recbole_pane.fit(ratings, use_gpu=False, **given, **settings)

    fit(epochs=5)  # A process's first call imports RecBole, and loads the kernels.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        for precision in ("auto", "float32"):
            ours = seconds(partial(fit, output=path, precision=precision), arguments.repeats)
            reached = our_accuracy(recbole_pane.Recommender.load(path))
            print(f"fit, {precision}: {reached:.4f} in {ours:.2f} s, {ours / als_seconds:.1f}x ALS")


if __name__ == "__main__":
    main()
