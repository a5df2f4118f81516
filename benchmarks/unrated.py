"""Recall@20 among items that nobody has rated, against LightFM.

A fifth of the items lose all their rows. Half of those choose LightFM's settings, and the other
half test. PANEGNN has its defaults. Each user's list is drawn from the judged half alone.
"""

import argparse
import itertools
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
from common import print_figures
from lightfm import LightFM
from peers import score_lists
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

import recbole_pane

K = 20
# LightFM's search: how its features are scaled, and whether each rated item has an id feature.
SHAPES = (("l1", True), ("l2", True), ("l2", False))


class Peer:
    """LightFM with WARP and 64 factors, on the TF-IDF of the columns that PANEGNN reads."""

    def __init__(self, likes, items, kinds, norm, has_ids):
        users, self.users = pd.factorize(likes["user"])
        self.items = pd.Index(likes["item"].unique())
        entries = np.ones(len(likes)), (users, self.items.get_indexer(likes["item"]))
        self.likes = scipy.sparse.coo_matrix(entries)
        self.items = self.items.append(items.index.difference(self.items))
        cells = items.reindex(self.items).fillna("")
        patterns = {"text": r"\w+", "category": r"[^|]+"}
        blocks = [
            TfidfVectorizer(token_pattern=patterns[kind], min_df=2).fit_transform(cells[name])
            for name, kind in kinds.items()
        ]
        ids = scipy.sparse.eye(len(self.items), self.likes.shape[1] * has_ids)
        words = normalize(scipy.sparse.hstack(blocks), norm)
        self.features = scipy.sparse.hstack([words, ids], "csr", np.float32)
        self.model = LightFM(64, loss="warp", random_state=0)

    def train(self, epochs):
        rated = self.features[: self.likes.shape[1]]
        self.model.fit_partial(self.likes, item_features=rated, epochs=epochs)

    def recommend(self, users, allowed, has_biases):
        users = users[self.users.get_indexer(users) >= 0]
        features = self.features[self.items.get_indexer(allowed)]
        biases, vectors = self.model.get_item_representations(features)
        scores = self.model.user_embeddings[self.users.get_indexer(users)] @ vectors.T
        best = np.argpartition(-scores - has_biases * biases, K)[:, :K]
        ranks = np.tile(np.arange(1, K + 1), len(users))
        return pd.DataFrame(
            {"user_id": users.repeat(K), "item_id": allowed[best.ravel()], "rank": ranks}
        )


def measure(path, arguments):
    rows = pd.read_csv(path, dtype={"user": str, "item": str})
    items = pd.read_csv(path.with_name("items.csv"), dtype=str)
    ids = np.random.default_rng(0).permutation(np.unique(rows["item"].to_numpy(str)))
    valid, test = np.split(ids[: len(ids) // 10 * 2], 2)
    is_kept = ~rows["item"].isin([*valid, *test])
    start = time.process_time()
    model = recbole_pane.fit(rows[is_kept], items=items)
    seconds = time.process_time() - start
    likes = rows[rows["rating"] >= arguments.like_threshold] if "rating" in rows else rows
    likes = likes.drop_duplicates(["user", "item"]).assign(rating=1)
    known = likes[is_kept[likes.index]]
    likes = likes[likes["user"].isin(known["user"])]

    def recall(recommend, allowed, **options):
        held_out = likes[likes["item"].isin(allowed)]
        lists = recommend(held_out["user"].unique(), allowed, **options)
        return score_lists(lists, held_out, 1, K)["recall"]

    def ours(users, allowed, **options):
        return model.recommend(users, K, allow=allowed.tolist(), **options)

    judged = valid if arguments.validation else test
    figures = {"PANEGNN": recall(ours, judged), "PANEGNN, seconds": seconds}
    if "rating" in rows:
        # LightFM has no penalty for a likely dislike, which costs recall.
        figures["PANEGNN, gamma 0"] = recall(ours, judged, gamma=0)
    catalogue = model.info()["catalogue"]
    kinds = {name: catalogue["columns"][name] for name in catalogue["features"]}
    best = -1
    for shape in SHAPES:
        peer = Peer(known, items.set_index("item"), kinds, *shape)
        seconds = 0
        for done, epochs in itertools.pairwise([0, *arguments.epochs]):
            start = time.process_time()
            peer.train(epochs - done)
            seconds += time.process_time() - start
            for has_biases in (True, False):
                score = recall(peer.recommend, valid, has_biases=has_biases)
                print(path, shape, epochs, has_biases, f"{score:.4f}", file=sys.stderr)
                if score > best:
                    best = score
                    figures["LightFM"] = recall(peer.recommend, judged, has_biases=has_biases)
                    figures["LightFM, seconds"] = seconds
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "files", nargs="+", type=Path, help="CSV files of user and item, each beside an items.csv"
    )
    parser.add_argument("--like_threshold", type=float, default=3.5)
    parser.add_argument("--epochs", type=int, nargs="+", default=[4, 10, 20], help="LightFM's")
    parser.add_argument("--validation", action="store_true", help="leave the test items unseen")
    arguments = parser.parse_args()
    figures = {path.parent.name: measure(path, arguments) for path in arguments.files}
    print_figures(pd.DataFrame(figures).T)


if __name__ == "__main__":
    main()
