"""What a like, a dislike, a short history and the passing of time do to a list."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import recbole
import scipy.sparse

import recbole_pane

ML_100K = Path(recbole.__file__).parent / "dataset_example" / "ml-100k" / "ml-100k.inter"
STAR_WARS = [50, 172, 181]
RAIDERS = 174
STAR_TREK = [222, 227, 228, 229, 230, 380, 449, 450]


@pytest.fixture(scope="module")
def films():
    return pd.read_csv(ML_100K, sep="\t", header=0, names=["user", "item", "rating", "time"])


@pytest.fixture(scope="module")
def model(films):
    """Two of its users have rated only a few films, long ago."""
    few = pd.concat([history(STAR_TREK[1:4], 5, 2001), history(STAR_TREK[1:4], 1, 2002)])
    few["time"] = films["time"].min()
    return recbole_pane.fit(pd.concat([films, few]), use_gpu=False)


def history(items, rating, user=0):
    return pd.DataFrame({"user": user, "item": items, "rating": rating})


def listed(model, *arguments, **options):
    return set(model.recommend(*arguments, **options)["item_id"])


def nearest_three(model, items):
    return model.similar(items, k=3).set_axis(["rated", "item_id", "place", "cosine"], axis=1)


def test_who_hates_star_wars_gets_no_more_of_it(model):
    for hated in (STAR_WARS[:1], [*STAR_WARS[:2], RAIDERS]):
        assert not listed(model, history=history(hated, 1)) & set(STAR_WARS)


def test_three_star_trek_ratings_decide_on_the_others(model):
    assert listed(model, history=history(STAR_TREK[1:4], 5)) & set(STAR_TREK)
    assert not listed(model, history=history(STAR_TREK[1:4], 1)) & set(STAR_TREK)
    assert listed(model, 2001) & set(STAR_TREK)
    assert not listed(model, 2002) & set(STAR_TREK)


@pytest.mark.parametrize(("rating", "least", "most"), [(1, 0, 0.05), (5, 1 / 3, 1)])
def test_one_rating_decides_on_its_neighbours(model, films, rating, least, most):
    items = films[films["rating"] > 3]["item"].value_counts().index[:200]
    lists = model.recommend(history=history(items, rating, -items))
    nearest = nearest_three(model, items)
    found = lists.assign(rated=-lists["user_id"]).merge(nearest, on=["rated", "item_id"])
    assert least <= len(found) / len(nearest) <= most


@pytest.mark.parametrize("scenario", ["discover", "next"])
def test_a_trained_users_dislike_lowers_its_neighbours(model, scenario):
    before = model.recommend(range(1, 201), 10**4, scenario=scenario)
    top = before[before["rank"] == 1]
    after = model.recommend(
        k=10**4, history=history(top["item_id"], 1, top["user_id"]), scenario=scenario
    )
    rated = top[["user_id"]].assign(rated=top["item_id"])
    watched = rated.merge(nearest_three(model, top["item_id"].unique()))
    ranks = watched.merge(before).merge(after, on=["user_id", "item_id"])
    change = ranks["rank_y"] - (ranks["rank_x"] - 1)
    assert (change < 0).mean() < 0.1
    assert (change > 0).mean() > 0.7


def test_lists_follow_an_item_that_is_taking_off(ratings):
    random = np.random.default_rng(0)
    crowd = [f"late{n}" for n in range(300)]
    early = pd.DataFrame({"user_id": crowd, "item_id": "old", "timestamp": 0})
    late = pd.DataFrame({"user_id": random.permutation(crowd)[:200], "item_id": "new"})
    late["timestamp"] = 501 + np.arange(len(late))
    everything = pd.concat([ratings, pd.concat([early, late]).assign(rating=5.0)])

    def first_for_a_stranger(rows):
        model = recbole_pane.fit(rows, epochs=20, use_gpu=False)
        return model.recommend("nobody", 1, unknown="popular")["item_id"].item()

    assert first_for_a_stranger(everything) == "new"
    assert first_for_a_stranger(everything.drop(columns="timestamp")) == "old"


def test_neither_the_order_of_rows_nor_the_kind_of_table_changes_a_list(ratings):
    rows = ratings.drop(columns="timestamp")
    for name in ("user_id", "item_id"):
        rows[name] = rows[name].str[1:].astype(int)
    rows.sample(frac=1, random_state=0).to_csv("shuffled.csv", index=False)
    Path("parts").mkdir()
    rows[:700].to_parquet("parts/b.parquet")
    rows[700:].to_parquet("parts/a.parquet")
    matrix = scipy.sparse.csr_array((rows["rating"], (rows["user_id"], rows["item_id"])))
    first, *others = (
        recbole_pane.fit(table, epochs=10, use_gpu=False).recommend().astype(str)
        for table in (rows, "shuffled.csv", "parts", pl.from_pandas(rows), matrix)
    )
    for other in others:
        pd.testing.assert_frame_equal(other, first)


@pytest.mark.parametrize("has_taste", [True, False])
def test_fit_says_whether_it_beats_popularity(ratings, caplog, has_taste):
    if not has_taste:
        ratings = ratings.assign(item_id=np.random.default_rng(0).permutation(ratings["item_id"]))
    with caplog.at_level(logging.INFO, "recbole_pane.training.validation_report"):
        recbole_pane.fit(ratings.drop(columns="timestamp"), use_gpu=False)
    assert "for popularity" in caplog.text
    assert ("no better than" in caplog.text) != has_taste
