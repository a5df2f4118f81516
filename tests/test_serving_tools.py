"""predict, candidates, similar, explain, export, evaluate and info."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import recbole_pane
from recbole_pane import PaneError, Recommender
from recbole_pane.cli.main import main

RULE = {
    "gamma": 1,
    "delta": 0.6,
    "neighbour_weight": 3,
    "prior_strength": 2,
    "popularity_weight": 0.2,
    "trend_weight": 0.5,
}


@pytest.fixture(scope="module")
def earlier(ratings):
    """u0 has no taste, and u1 is yet to come."""
    rows = ratings[(ratings["timestamp"] < 400) & (ratings["user_id"] != "u1")]
    return rows.assign(rating=rows["rating"].mask(rows["user_id"] == "u0", 3))


@pytest.fixture(scope="module")
def served(earlier):
    return recbole_pane.fit(earlier, epochs=10, dislike_threshold=2, use_gpu=False, **RULE)


def test_predict_agrees_with_recommend(served, ratings):
    history = ratings[24:48]
    tables = [
        served.recommend(["u2", "nobody", "u0"], 90, unknown="popular"),
        served.recommend(history=history, k=90, unknown="popular"),
    ]
    expected = pd.concat(tables).sample(frac=1, random_state=0, ignore_index=True)
    predicted = served.predict(expected[["user_id", "item_id"]], history, unknown="popular")
    pd.testing.assert_frame_equal(predicted, expected.drop(columns="rank"), atol=1e-4)
    assert served.predict([("u2", "i1"), ("u2", "x")])["score"].isna().tolist() == [False, True]
    with pytest.raises(PaneError, match="Unknown user"):
        served.predict([("nobody", "i1")])


def test_candidates_keep_the_order_of_the_whole_list(served):
    whole = served.recommend(k=90)
    pairs = served.recommend(k=90, include_rated=True).sample(frac=0.1, random_state=0)
    pairs[["user_id", "item_id"]].to_csv("pairs.csv", index=False)
    served.save("m.npz")
    assert main(["recommend", "m.npz", "--candidates=pairs.csv", "-k4", "--output=o.csv"]) == 0
    expected = whole.merge(pairs[["user_id", "item_id"]]).groupby("user_id").head(4)
    table = pd.read_csv("o.csv").sort_values(["user_id", "rank"])
    expected = expected.sort_values(["user_id", "rank"])
    assert table["item_id"].tolist() == expected["item_id"].tolist()
    assert table["score"].tolist() == pytest.approx(expected["score"].tolist(), abs=1e-4)
    assert len(served.recommend("u2", 500, include_rated=True)) == served.info()["data"]["items"]


def test_similar_items_have_the_highest_cosines(served):
    vectors = served.model.ranker.scorer.item_vectors()[1:].numpy()
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    ids = served.model.item_ids.texts(np.arange(1, len(vectors) + 1))
    cosines = pd.DataFrame(vectors @ vectors.T, ids, ids)["i5"].drop("i5").nlargest(4)
    table = served.similar(["i5", "i6"], 4)
    assert list(table) == ["item_id", "similar_item_id", "rank", "score"]
    assert table["similar_item_id"][:4].tolist() == cosines.index.tolist()
    assert table["score"][:4].tolist() == pytest.approx(cosines.tolist(), abs=1e-5)
    assert len(served.similar("i5", 500)) == len(ids) - 1
    with pytest.raises(PaneError, match="'x'"):
        served.similar("x")


def test_an_explanation_adds_up(served, earlier):
    table = served.recommend("u3", k=500)
    own = earlier[earlier["user_id"] == "u3"].set_index("item_id")["rating"]
    shown = served.explain("u3")
    assert (shown.item["item_id"][0], shown.verdict) == (table["item_id"][0], "shown at rank 1")
    assert shown.final["item_id"].tolist() == table["item_id"][:10].tolist()
    filtered = served.explain("u3", table["item_id"].iloc[-1])
    assert filtered.verdict.startswith("filtered")
    for why, row in ((shown, 0), (filtered, -1)):
        assert sum(why.terms.values()) == pytest.approx(table["score"].iloc[row], abs=1e-4)
        assert (own[why.support["item_id"]] >= 4).all()
        assert (own[why.against["item_id"]] <= 2).all()
        assert why.neighbours["rating"].tolist() == own[why.neighbours["item_id"]].tolist()
    cautious = served.explain("u3", delta=table["dislike_probability"].median(), gamma=9)
    assert (cautious.removed["dislike_probability"] >= cautious.rule.delta - 1e-6).all()
    assert len(cautious.removed) + len(cautious.demoted) > 0
    liked = served.explain("u3", own.idxmax())
    assert liked.verdict.startswith("already rated")
    assert own.idxmax() not in set(liked.support["item_id"])


def test_a_picture_says_what_its_font_lacks(served, caplog):
    item = served.recommend("u3")["item_id"][0]
    served.explain("u3", titles={item: "七人の侍"}).draw("u.png")
    assert "The font lacks 4 characters" in caplog.text


def test_the_documented_formula_gives_the_served_scores(served):
    served.export("vectors.npz")
    page = (Path(__file__).parents[1] / "docs" / "serving.md").read_text(encoding="utf-8")
    names = {}
    exec(page.partition("## export")[2].split("```")[1].removeprefix("python"), names)  # noqa: S102
    users = names["v"]["user_ids"].tolist()
    assert "u0" not in users
    scores, filtered = names["scores"](users.index("u2"))
    scores = pd.Series(scores, names["v"]["item_ids"])[~filtered]
    table = served.recommend("u2", 90, strict=True)
    assert scores[table["item_id"]].tolist() == pytest.approx(table["score"].tolist(), abs=1e-4)


def test_evaluate_agrees_with_a_count_by_hand(served, ratings, earlier, capsys):
    later = ratings.drop(earlier.index)
    repeats = earlier[earlier["rating"] == 5][:3]
    pd.concat([later, repeats, later[:1].assign(item_id="x")]).to_csv("later.csv", index=False)
    served.save("m.npz")
    assert main(["evaluate", "m.npz", "later.csv", "--result_file=r.json"]) == 0
    assert "recent popularity" in capsys.readouterr().out
    result = json.loads(Path("r.json").read_text())
    is_known = later["item_id"].isin(earlier["item_id"])
    assert result["counts"]["unknown_items"] == 1 + (~is_known).sum()
    assert result["counts"]["already_rated"] == 3
    likes = later[is_known & (later["rating"] > 3)]
    lists = served.recommend(likes["user_id"].unique(), unknown="popular")
    hits = likes.merge(lists, how="left")
    recall = hits["rank"].notna().groupby(hits["user_id"]).mean()
    is_new = recall.index.isin(lists["user_id"][lists["source"] == "popular"])
    assert result["test_result"]["recall@10"] == pytest.approx(recall[~is_new].mean(), abs=1e-4)
    new = result["new_users"]["model"]["recall@10"]
    assert new == pytest.approx(recall[is_new].mean(), abs=1e-4)
    with pytest.raises(PaneError, match="3 pairs already rated"):
        served.evaluate(repeats)


def test_info(served, earlier, capsys):
    served.save("m.npz")
    assert main(["info", "m.npz", "--json"]) == 0
    info = json.loads(capsys.readouterr().out)
    assert info["data"]["ratings"] == len(earlier)
    assert info["version"] == recbole_pane.__version__
    assert info["rule"] == Recommender.load("m.npz").info()["rule"]
    assert main(["info", "m.npz"]) == 0
    assert "model: PANEGNN" in capsys.readouterr().out
