import zipfile
from pathlib import Path

import pandas as pd
import pytest

import recbole_pane
from recbole_pane import PaneError, Recommender
from recbole_pane.cli.main import main

RELEASED = Path(__file__).parent / "released"


def with_a_new_item_and_user(ratings):
    """The new item is liked by half of those who like the most liked one."""
    likes = ratings[ratings["rating"] > 3]
    fans = likes[likes["item_id"] == likes["item_id"].mode()[0]]
    newcomer = ratings[ratings["user_id"] == "u1"].assign(user_id="newcomer")
    return pd.concat([fans[::2].assign(item_id="novel"), newcomer]).assign(timestamp=600)


@pytest.mark.parametrize("model", ["PANEGNN", "LightGCN", "EASE", "RecentPop"])
def test_new_items_and_users_are_served_and_the_old_model_is_unharmed(ratings, model):
    epochs = {"epochs": 30} if model.endswith(("GNN", "GCN")) else {}
    old = recbole_pane.fit(ratings, "old.npz", model=model, use_gpu=False, **epochs)
    lists, content = old.recommend(), Path("old.npz").read_bytes()
    new_rows = with_a_new_item_and_user(ratings)
    old.update(new_rows, "new.npz")
    updated = Recommender.load("new.npz").recommend()
    assert "novel" in set(updated["item_id"])
    assert "newcomer" in set(updated["user_id"])
    assert updated.merge(pd.concat([ratings, new_rows]), on=["user_id", "item_id"]).empty
    assert Path("old.npz").read_bytes() == content
    assert old.recommend().equals(lists)


def test_a_small_update_keeps_most_lists_and_a_later_rating_stands(model_file, ratings):
    old = Recommender.load(model_file)
    changed = ratings[ratings["rating"] == 5][:1].assign(rating=1.0, timestamp=600)
    updated = old.update(changed)
    kept = old.recommend().merge(updated.recommend(), on=["user_id", "item_id"])
    assert len(kept) > 0.8 * len(old.recommend())
    before, after = (each.model.history.rows for each in (old, updated))
    assert len(after) == len(before)
    assert len(after.dislikes) == len(before.dislikes) + 1


def test_the_new_file_is_read_as_the_first_was(ratings):
    names = ["who", "what", "score", "when"]
    ratings.set_axis(names, axis=1).to_csv("first.csv", index=False)
    with_a_new_item_and_user(ratings).set_axis(names, axis=1).to_csv("more.csv", index=False)
    columns = ["--user=who", "--item=what", "--rating=score", "--time=when"]
    assert main(["fit", "first.csv", *columns, "--epochs=4", "--output=m.npz"]) == 0
    assert main(["update", "m.npz", "more.csv", "--output=new.npz"]) == 0
    assert len(Recommender.load("new.npz").recommend("newcomer")) == 10


def test_a_forgotten_user_is_nowhere_in_the_file(ratings):
    rows = ratings.replace({"user_id": {"u7": "forget-me"}})
    rows.to_csv("r.csv", index=False)
    recbole_pane.fit("r.csv", "m.npz", epochs=4, use_gpu=False)
    Path("gone.txt").write_text("forget-me\n")
    assert main(["update", "m.npz", "--forget=gone.txt", "--output=new.npz"]) == 0

    def holds_the_id(path):
        with zipfile.ZipFile(path) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
        return any("forget-me".encode(code) in content for code in ("utf-8", "utf-32-le"))

    assert holds_the_id("m.npz")
    assert not holds_the_id("new.npz")
    updated = Recommender.load("new.npz")
    assert len(updated.model.history.rows) == (rows["user_id"] != "forget-me").sum()
    with pytest.raises(PaneError, match="forget-me"):
        updated.recommend("forget-me")


def test_a_model_in_format_1_is_updated():
    old = Recommender.load(RELEASED / "fitted.npz")
    first = old.recommend(k=1).iloc[0]
    rows = {"user": [first["user_id"], "newcomer"], "item": ["novel", first["item_id"]]}
    updated = old.update(pd.DataFrame(rows).assign(rating=5))
    assert "novel" in set(updated.recommend("newcomer", k=1000)["item_id"])
    assert updated.model.ranker.rule == old.model.ranker.rule


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "nothing to update"),
        ({"ratings": pd.DataFrame({"user": "u1", "item": ["a", "b"], "rating": [9, 80]})}, "scale"),
    ],
)
def test_a_bad_update_writes_nothing(model_file, options, words):
    with pytest.raises(PaneError, match=words):
        Recommender.load(model_file).update(output="new.npz", **options)
    assert not Path("new.npz").exists()
