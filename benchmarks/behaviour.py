"""Users left out of training: how newcomers are served, and what a dislike does to a list."""

import argparse

import pandas as pd
from common import print_figures, read_timed
from peers import score_lists

import recbole_pane


def newcomers(models, strangers, threshold):
    """SignedNDCG@10 on the rest of each history, after its first few ratings."""
    place = strangers.groupby("user").cumcount()
    for length in (1, 3, 10):
        first = strangers[place < length]
        rest = strangers[place >= length]
        cases = {name: (model, first) for name, model in models.items()}
        cases["PANEGNN, no times"] = models["PANEGNN"], first.drop(columns="time")
        for name, (model, history) in cases.items():
            lists = model.recommend(history=history, unknown="popular")
            yield f"{name} after {length}", score_lists(lists, rest, threshold, 10)["signedndcg"]


def nearest_three(model, items):
    similar = model.similar(items, k=3)
    return similar.rename(columns={"item_id": "item", "similar_item_id": "item_id"})[
        ["item", "item_id"]
    ]


def one_rating(model, ratings, threshold, scenario):
    """For each of the 200 most liked items, a user who has rated it and nothing else."""
    items = ratings[ratings["rating"] >= threshold]["item"].value_counts().index[:200]
    nearest = nearest_three(model, items).assign(user_id=lambda frame: -1 - frame["item"])
    for name, rating in (("dislike", ratings["rating"].min()), ("like", ratings["rating"].max())):
        history = pd.DataFrame({"user": -1 - items, "item": items, "rating": rating})
        listed = model.recommend(history=history, scenario=scenario).merge(
            nearest, on=["user_id", "item_id"]
        )
        yield f"nearest listed after one {name}, {scenario}", len(listed) / len(nearest)


def top_item_disliked(model, label, lowest, scenario, users=None, history=None):
    """The ranks of the top item's three nearest, among the same items before and after."""
    before = model.recommend(users, 10**6, history=history, scenario=scenario)
    top = before[before["rank"] == 1].rename(columns={"user_id": "user", "item_id": "item"})
    dislikes = top[["user", "item"]].assign(rating=lowest)
    after = model.recommend(k=10**6, history=pd.concat([history, dislikes]), scenario=scenario)
    watched = dislikes.merge(nearest_three(model, top["item"].unique())).rename(
        columns={"user": "user_id"}
    )
    ranks = watched.merge(before).merge(after, on=["user_id", "item_id"], suffixes=("", "_after"))
    change = ranks["rank_after"] - (ranks["rank"] - 1)
    yield f"nearest rise, {label}, {scenario}", change.lt(0).mean()
    yield f"nearest fall, {label}, {scenario}", change.gt(0).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="a CSV file with the columns user, item, rating and time")
    parser.add_argument("--like_threshold", type=float, default=3.5)
    parser.add_argument("--seed", type=int, default=0, help="picks the 15%% who are left out")
    arguments = parser.parse_args()
    ratings = read_timed(arguments.file)
    threshold = arguments.like_threshold
    users = ratings["user"].drop_duplicates()
    is_stranger = ratings["user"].isin(users.sample(frac=0.15, random_state=arguments.seed))
    known = ratings[~is_stranger]
    strangers = ratings[is_stranger & ratings["item"].isin(known["item"])]
    models = {
        name: recbole_pane.fit(known, model=name, like_threshold=threshold)
        for name in ("PANEGNN", "Pop")
    }
    figures = dict(newcomers(models, strangers, threshold))
    model = models["PANEGNN"]
    lowest = ratings["rating"].min()
    some = strangers[strangers["user"].isin(strangers["user"].unique()[:500])].drop(columns="time")
    trained = known["user"].drop_duplicates().sample(500, random_state=0)
    for scenario in ("discover", "next"):
        figures.update(one_rating(model, known, threshold, scenario))
        figures.update(top_item_disliked(model, "new", lowest, scenario, history=some))
        figures.update(top_item_disliked(model, "trained", lowest, scenario, users=trained))
    print_figures(pd.Series(figures, name="value"))


if __name__ == "__main__":
    main()
