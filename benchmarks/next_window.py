"""What users do after a cut-off in time: nDCG@10 in the next 5% of the rows, by scenario.

Each model is fitted on all rows before each cut-off, and judged on the items that it knows.

- discover: known users' likes of items that are new to them.
- next: 1,500 such likes, spread evenly over their users, each from all that its user did before.
- again: known users' likes of their own items, where the log has repeats.
"""

import argparse
import time

import numpy as np
import pandas as pd
from common import print_figures, read_timed
from peers import TrendingALS, score_lists

import recbole_pane

NEXT_LIKES = 1500
NOVELTIES = (0.5, 1)
ALS_SETTINGS = ((1.5, 30), (5, 100), (10, 30))  # the confidence and the penalty


class Window:
    """The rows before `cut` percent, and the next five."""

    def __init__(self, ratings, cut, threshold):
        self.ratings = ratings
        self.cut = cut
        self.threshold = threshold
        self.is_log = (ratings["rating"] == 1).all()
        self.past = self.rows(0, cut)
        self.future = self.rows(cut, cut + 5)
        firsts = self.rows(0, cut + 5).drop_duplicates(["user", "item"])
        new = firsts[firsts.index >= len(self.past)]
        self.new_pairs = new[new["item"].isin(self.past["item"])]

    def rows(self, first, last):
        return self.ratings[len(self.ratings) * first // 100 : len(self.ratings) * last // 100]

    def as_given(self, rows):
        """A log has no ratings but the ones that this script gave it."""
        return rows.drop(columns="rating") if self.is_log else rows

    def fit(self, rows=None, **options):
        rows = self.past if rows is None else rows
        if self.is_log:
            return recbole_pane.fit(self.as_given(rows), **options)
        return recbole_pane.fit(rows, like_threshold=self.threshold, **options)

    def ndcg(self, lists, held_out):
        return score_lists(lists, held_out, self.threshold, 10)["ndcg"]

    def discover(self, lists):
        return self.ndcg(lists, self.new_pairs[self.new_pairs["user"].isin(self.past["user"])])

    def next_likes(self):
        """Each like's history and the like itself, as a user of its own. Ties are shuffled."""
        shuffled = self.rows(0, self.cut + 5).sample(frac=1, random_state=0)
        events = shuffled.sort_values("time", kind="stable")
        events = events[events["item"].isin(self.past["item"])]
        events = events.assign(place=events.groupby("user").cumcount())
        likes = events.drop_duplicates(["user", "item"]).query("rating >= @self.threshold")
        likes = likes[(likes.index >= len(self.past)) & (likes["place"] > 0)]
        likes = likes.sample(frac=1, random_state=0)
        likes = likes.assign(turn=likes.groupby("user").cumcount())
        likes = likes.sort_values("turn", kind="stable")[:NEXT_LIKES]
        likes = likes.assign(case=[f"case {number}" for number in range(len(likes))])
        earlier = likes[["user", "place", "case"]].merge(events, on="user", suffixes=("_of", ""))
        earlier = earlier[earlier["place"] < earlier["place_of"]]
        return [rows.assign(user=rows["case"])[self.ratings.columns] for rows in (earlier, likes)]

    def repeats(self):
        own = self.past[self.past["rating"] >= self.threshold].drop_duplicates(["user", "item"])
        return self.future.drop_duplicates(["user", "item"]).merge(own[["user", "item"]])


def everyone(model, **options):
    return model.recommend(unknown="popular", **options)


def rivals(window, before):
    """ALS's settings, and then its trend and popularity, are picked on the window `before`."""
    trials = {
        each: TrendingALS(before.past, window.threshold, *each).fit() for each in ALS_SETTINGS
    }
    settings = max(trials, key=lambda each: before.discover(trials[each].trending(10, 0.02, 1, 0)))
    trial = trials[settings]
    prior = max(trial.PRIORS, key=lambda prior: before.discover(trial.trending(10, *prior)))
    als = TrendingALS(window.past, window.threshold, *settings).fit()
    yield "ALS", window.discover(als.recommend(10))
    yield "ALS × trend", window.discover(als.trending(10, *prior))
    for name in ("RecentPop", "Pop"):
        yield name, window.discover(everyone(window.fit(model=name)))


def scenarios(window, model):
    histories, likes = window.next_likes()
    for scenario in ("next", "discover"):
        lists = everyone(model, history=window.as_given(histories), scenario=scenario)
        yield f"next, by {scenario}", window.ndcg(lists, likes)
    repeats = window.repeats()
    if len(repeats):
        yield "again", window.ndcg(everyone(model, scenario="again"), repeats)


def novelties(window, model):
    for novelty in (0, *NOVELTIES):
        lists = everyone(model, novelty=novelty)
        counts = lists["item_id"].value_counts()
        yield f"nDCG at novelty {novelty}", window.discover(lists)
        yield f"coverage at novelty {novelty}", len(counts) / window.past["item"].nunique()
        yield f"commonest at novelty {novelty}", counts.max() / lists["user_id"].nunique()


def updates(window):
    """Fitted 5% earlier, and then updated five times with 1% more rows."""
    start = time.perf_counter()
    model = window.fit(window.rows(0, window.cut - 5))
    fitted = time.perf_counter()
    for percent in range(window.cut - 5, window.cut):
        model = model.update(window.as_given(window.rows(percent, percent + 1)))
    yield "update / fit time", (time.perf_counter() - fitted) / 5 / (fitted - start)
    yield "updated", window.discover(everyone(model))


def with_catalogue(window, path):
    """Unrated items may then take places in the lists, where they cannot be hits."""
    items = pd.read_csv(path, dtype={"item": window.ratings["item"].dtype})
    shuffled = items.assign(item=np.random.default_rng(0).permutation(items["item"]))
    for name, table in (("with the catalogue", items), ("with its rows shuffled", shuffled)):
        yield name, window.discover(everyone(window.fit(items=table)))


def figures(ratings, cut, arguments):
    window, before = (Window(ratings, at, arguments.like_threshold) for at in (cut, cut - 5))
    model = window.fit()
    yield "PANEGNN", window.discover(everyone(model))
    yield from rivals(window, before)
    yield from scenarios(window, model)
    yield from novelties(window, model)
    yield from updates(window)
    if arguments.items:
        yield from with_catalogue(window, arguments.items)
    for seed in range(arguments.more_seeds):
        yield f"seed {seed}", window.discover(everyone(window.fit(seed=seed)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a CSV file: user, item, time and perhaps rating")
    parser.add_argument("--items", help="a catalogue, to fit with as well")
    parser.add_argument("--like_threshold", type=float, default=3.5)
    parser.add_argument("--more_seeds", type=int, default=4)
    parser.add_argument("--cuts", type=int, nargs="+", default=[85, 90, 95], metavar="PERCENT")
    arguments = parser.parse_args()
    ratings = read_timed(arguments.file)
    if "rating" not in ratings:
        ratings["rating"] = arguments.like_threshold = 1
    rows = [dict(figures(ratings, cut, arguments)) for cut in arguments.cuts]
    table = pd.DataFrame(rows, arguments.cuts)
    table.loc["mean"] = table.mean()
    print_figures(table)


if __name__ == "__main__":
    main()
