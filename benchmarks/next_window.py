"""What users like next: nDCG@10 on the likes among the next 5% of the rows, in order of time.

Each model is fitted on all rows before 85%, 90% and 95%, and judged for known users and items.
"updated" is fitted 5% earlier, and then updated five times with 1% more rows.
"""

import argparse
import time

import pandas as pd
from common import print_figures, read_timed
from peers import ALS, score_lists

import recbole_pane


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a CSV file with the columns user, item, rating and time")
    parser.add_argument("--like_threshold", type=float, default=3.5)
    parser.add_argument("--confidence", type=float, default=1.5)
    parser.add_argument("--penalty", type=float, default=30)
    parser.add_argument("--cuts", type=int, nargs="+", default=[85, 90, 95], metavar="PERCENT")
    arguments = parser.parse_args()
    ratings = read_timed(arguments.file)
    threshold = arguments.like_threshold

    def rows(first, last):
        return ratings[len(ratings) * first // 100 : len(ratings) * last // 100]

    def fit(cut, model="PANEGNN"):
        return recbole_pane.fit(rows(0, cut), model=model, like_threshold=threshold)

    figures = []
    for cut in arguments.cuts:
        past = rows(0, cut)
        future = rows(cut, cut + 5)
        future = future[future["user"].isin(past["user"]) & future["item"].isin(past["item"])]
        models = {name: fit(cut, name) for name in ("Pop", "RecentPop")}
        updated = fit(cut - 5)
        start = time.perf_counter()
        models["PANEGNN"] = fit(cut)
        fitted = time.perf_counter()
        for percent in range(cut - 5, cut):
            updated = updated.update(rows(percent, percent + 1))
        share = (time.perf_counter() - fitted) / 5 / (fitted - start)
        models["updated"] = updated
        lists = {name: model.recommend(unknown="popular") for name, model in models.items()}
        als = ALS(past, threshold, arguments.confidence, arguments.penalty)
        lists["ALS"] = als.fit().recommend(10)
        scores = {
            name: score_lists(each, future, threshold, 10)["ndcg"] for name, each in lists.items()
        }
        figures.append(scores | {"update / fit time": share})
    table = pd.DataFrame(figures, arguments.cuts)
    table.loc["mean"] = table.mean()
    print_figures(table)


if __name__ == "__main__":
    main()
