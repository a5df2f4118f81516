"""A seeded log of events made from real ratings, fitted with its views and without them.

A like becomes a purchase and a dislike a thumbs-down. Most have a view before them and some one
after. A third of the rated pairs are only viewed, and each user strays onto a few items.
The figures are nDCG@10 on a fifth of the ratings, which the log leaves out.
"""

import argparse

import numpy as np
import pandas as pd
from common import print_figures, read_timed
from peers import score_lists

import recbole_pane


def make_log(ratings, threshold, random):
    verdicts = ratings.assign(
        event=np.where(ratings["rating"] >= threshold, "purchase", "thumbs_down")
    )
    views = ratings.assign(event="view")

    def some(rows, share, delay):
        chosen = rows[random.random(len(rows)) < share]
        return chosen.assign(time=chosen["time"] + delay)

    strays = some(views, 0.3, 0)
    strays = strays.assign(item=random.permutation(strays["item"]))
    decided = some(verdicts, 2 / 3, 0)
    log = pd.concat([decided, some(views, 0.9, -60), some(views, 0.3, 3600), strays])
    # The held-out rows are not the later ones, so the log keeps its order but not its times.
    return log.sort_values("time", kind="stable")[["user", "item", "event"]], decided


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a CSV file with the columns user, item, rating and time")
    parser.add_argument("--like_threshold", type=float, default=3.5)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    ratings = read_timed(arguments.file)
    threshold = arguments.like_threshold
    figures = []
    for seed in arguments.seeds:
        random = np.random.default_rng(seed)
        is_held_out = random.random(len(ratings)) < 0.2
        log, decided = make_log(ratings[~is_held_out], threshold, random)
        for views in ("seen", "ignore"):
            model = recbole_pane.fit(log, events={"view": views})
            row = {"views": views}
            # In this log, a pair that was viewed is hardly ever held out.
            for name, deny in (("all items", None), ("unviewed items", log[["user", "item"]])):
                lists = model.recommend(decided["user"].unique(), deny=deny, unknown="popular")
                row[name] = score_lists(lists, ratings[is_held_out], threshold, 10)["ndcg"]
            row["verdicts lost"] = len(decided) - int(model.model.history.rows.is_signed.sum())
            figures.append(row)
    print_figures(pd.DataFrame(figures).groupby("views").mean())


if __name__ == "__main__":
    main()
