"""`fit` beside one fit of `implicit`'s ALS, and how soon PANEGNN reaches ALS's accuracy.

Both train on a split's training and validation rows. Of a CSV file, the latest 5% are tested.
"""

import tempfile
import time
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
    arguments = parser.parse_args()
    metric, k = arguments.metric.split("@")
    threshold = arguments.like_threshold
    ratings, test = read_split(arguments)

    def accuracy(lists):
        return score_lists(lists, test, threshold, int(k))[metric]

    def our_accuracy(recommender):
        return accuracy(recommender.recommend(k=int(k), unknown="popular"))

    als = ALS(ratings, threshold, arguments.confidence, arguments.penalty)
    als_seconds = seconds(als.fit, 3)
    goal = accuracy(als.recommend(int(k)))
    print(f"ALS: {arguments.metric} {goal:.4f} in {als_seconds:.2f} s")

    def fit(**settings):
        return recbole_pane.fit(ratings, like_threshold=threshold, use_gpu=False, **settings)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        first = seconds(lambda: fit(output=path))
        ours = seconds(lambda: fit(output=path), 3)
        reached = our_accuracy(recbole_pane.Recommender.load(path))
    print(
        f"fit: {reached:.4f} in {ours:.2f} s, {ours / als_seconds:.1f}x ALS; "
        f"the process's first call, with its imports, {first:.2f} s"
    )
    for epochs in range(1, 31):
        # The neighbours' term takes longer to prepare than these epochs do.
        start = time.perf_counter()
        brief = fit(epochs=epochs, eval_step=0, neighbour_weight=0)
        ours = time.perf_counter() - start
        if (reached := our_accuracy(brief)) >= goal:
            break
    print(f"{epochs} epochs: {reached:.4f} in {ours:.2f} s, {ours / als_seconds:.2f}x ALS")


if __name__ == "__main__":
    main()
