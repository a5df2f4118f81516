from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import make_ratings, python, run_documented
from recbole.utils.case_study import full_sort_topk

import recbole_pane
from recbole_pane import PaneError, Recommender
from recbole_pane.cli.main import main
from recbole_pane.serving import request

COLUMNS = ["user_id", "item_id", "rank", "score", "dislike_probability", "filtered"]


@pytest.fixture
def recommender(model_file, device):
    return Recommender.load(model_file, device)


def overlap(table, ratings):
    return table.merge(ratings, on=["user_id", "item_id"])


def test_everyone_gets_k_unrated_items(recommender, ratings, monkeypatch):
    table = recommender.recommend(k=7)
    assert list(table) == COLUMNS
    assert table["rank"].tolist() == list(range(1, 8)) * 80
    assert overlap(table, ratings).empty
    monkeypatch.setattr(request, "_ROWS_A_TABLE", 50)
    assert max(map(len, recommender.stream(k=7))) == 49
    pd.testing.assert_frame_equal(recommender.recommend(k=7), table, atol=1e-4)


@pytest.mark.parametrize(
    "own", [{}, {"recipe": "paper"}, {"refit": True}, {"mask_valid": False}, {"variant": "A"}]
)
def test_served_lists_equal_the_evaluators(toy, own):
    path = recbole_pane.run("PANEGNN", "toy", **toy, **own)["model_file"]
    _, model, dataset, _, _, test = recbole_pane.load_data_and_model(path)
    items = full_sort_topk(list(range(1, 81)), model, test, 10)[1]
    served = Recommender.load(path, "cpu").recommend()
    assert served["item_id"].tolist() == dataset.id2token("item_id", items.flatten()).tolist()


def test_filtered_items_are_flagged_last_or_left_out(recommender):
    table = recommender.recommend("u3", k=500)
    assert len(table) == 90 - 24
    assert table["filtered"].tolist() == sorted(table["dislike_probability"] >= 0.6)
    assert 0 < table["filtered"].sum() < len(table)
    assert len(recommender.recommend("u3", k=500, strict=True)) == (~table["filtered"]).sum()
    assert not recommender.recommend("u3", k=500, delta=1)["filtered"].any()


def test_gamma_needs_no_retraining(recommender):
    bold, cautious = (
        recommender.recommend(gamma=g, delta=1)["dislike_probability"].mean() for g in (0, 5)
    )
    assert cautious < 0.8 * bold


def test_allow_and_deny(recommender):
    items = recommender.recommend("u1")["item_id"].tolist()
    assert recommender.recommend("u1", allow=items[:4], deny=items[1])["item_id"].tolist() == [
        items[0],
        *items[2:4],
    ]
    assert recommender.recommend("u1", allow=[]).empty


def test_an_unknown_user_is_an_error_or_gets_a_labelled_list(recommender, ratings):
    with pytest.raises(PaneError, match=r"Unknown user.*'nobody', '.PAD.'"):
        recommender.recommend(["u1", "nobody", "[PAD]"])
    table = recommender.recommend(["nobody", "u1"], k=2, unknown="popular")
    assert table["source"].tolist() == ["popular", "popular", "model", "model"]
    cautious = recommender.recommend("nobody", k=2, unknown="popular", gamma=50)
    assert cautious["score"][0] < table["score"][0]
    plain = recbole_pane.fit(ratings, model="EASE").recommend("nobody", unknown="popular")
    assert plain["score"][0] == ratings[ratings["rating"] > 3]["item_id"].value_counts().max()


def test_a_new_user_is_served_like_a_trained_one(recommender, ratings, caplog):
    history = pd.concat([ratings, ratings[:1].assign(item_id="brand-new")]).assign(
        user_id=lambda f: "new-" + f["user_id"]
    )
    table = recommender.recommend(history=history)
    assert "1 ratings of 1 items" in caplog.text
    assert overlap(table, history).empty
    assert len(
        overlap(table, recommender.recommend().assign(user_id=lambda f: "new-" + f["user_id"]))
    ) > 0.75 * len(table)
    with pytest.raises(PaneError, match="'new-u0'"):
        recommender.recommend(history=history[-1:])


def test_a_history_on_another_scale_needs_its_threshold(recommender, ratings):
    history = ratings[:24].assign(user_id="new")
    doubled = history.assign(rating=history["rating"] * 2)
    with pytest.raises(PaneError, match="not on the model's scale"):
        recommender.recommend(history=doubled)
    served = recommender.recommend(history=doubled, like_threshold=7)
    signs = history.assign(rating=history["rating"].gt(3).map({True: "like", False: "dislike"}))
    pd.testing.assert_frame_equal(served, recommender.recommend(history=signs))


def test_fit_keeps_every_row_and_serves_no_user_from_noise(ratings):
    frame = ratings.assign(rating=ratings["rating"].mask(ratings["user_id"] == "u0", 3))
    recommender = recbole_pane.fit(frame, epochs=2, dislike_threshold=2)
    assert len(recommender.model.history.rows) == len(ratings)
    assert "u0" not in set(recommender.recommend()["user_id"])
    assert recommender.recommend(k=1, unknown="popular")["source"][0] == "popular"


def test_a_known_user_keeps_old_ratings_beside_new_ones(recommender, ratings):
    news = recommender.recommend("u5", k=3)[["user_id", "item_id"]].assign(rating=1)
    table = recommender.recommend(history=news, k=500)
    assert len(table) == 90 - 24 - 3
    assert overlap(table, pd.concat([ratings, news])).empty


def test_odd_ids_stay_text_for_people_and_exact_for_programs(capsys):
    odd = ["=1+1", "-x", "@SUM(A1)", "007", "NA", "1e5", "<b>$\\frac$", "日本", "\x1b[2J", "-5"]
    frame = make_ratings(10, 30, 9).replace(
        {"user_id": {f"u{n}": name for n, name in enumerate(odd)}}
    )
    recbole_pane.fit(frame, "m.npz", epochs=2)
    pd.DataFrame({"item": frame["item_id"].unique(), "title": "=HYPERLINK(1) $\\bad$"}).to_csv(
        "items.csv", index=False
    )
    command = ["recommend", "m.npz", "--all-users", "-k", "1", "--items", "items.csv"]
    for more in (
        ["--output=o.csv"],
        ["--output=raw.csv", "--raw"],
        ["--output=o.jsonl"],
        ["--output=o.parquet"],
        [],
    ):
        assert main(command + more) == 0
    as_text = {"dtype": str, "keep_default_na": False}
    for exact in (
        pd.read_csv("raw.csv", **as_text),
        pd.read_json("o.jsonl", lines=True, dtype=False),
        pd.read_parquet("o.parquet"),
    ):
        assert sorted(exact["user_id"]) == sorted(odd)
    guarded = pd.read_csv("o.csv", **as_text)
    assert set(guarded["user_id"]) == {"'" + name for name in odd[:3]} | set(odd[3:])
    assert guarded["title"].str.startswith("'=").all()
    assert "\x1b" not in capsys.readouterr().out
    assert (
        main(["explain", "m.npz", "--user", odd[6], "--items", "items.csv", "--picture", "u.svg"])
        == 0
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--users", "nobody"], "'nobody'"),
        (["--users", "u1", "-k", "0"], "k is 0"),
        (["--users", "u1", "--delta", "7"], "delta"),
        (["--users", "u1", "--device", "tpu"], "tpu"),
        (["--history", "absent.csv"], "absent.csv"),
    ],
)
def test_a_bad_request_leaves_the_old_output(model_file, capsys, words, message):
    Path("out.csv").write_text("old")
    assert main(["recommend", str(model_file), "--output", "out.csv", *words]) == 1
    assert message in capsys.readouterr().err
    assert Path("out.csv").read_text() == "old"


def test_fit_never_overwrites_its_input_and_copes_with_three_rows():
    Path("r.csv").write_text("a,x,5\nb,y,1\nc,z,4\n")
    assert main(["fit", "r.csv", "--output", "r.csv"]) == 1
    assert set(recbole_pane.fit("r.csv").recommend("a")["item_id"]) == {"y", "z"}
    assert [path.name for path in Path().iterdir()] == ["r.csv"]


def test_serving_needs_no_recbole_and_no_gpu(model_file):
    code = f"""
import sys, recbole_pane
recbole_pane.Recommender.load({str(model_file)!r}, "cpu").recommend("u1")
print("recbole" in sys.modules)
"""
    assert python(code).strip() == "False"


def test_a_model_trained_on_a_gpu_serves_on_the_cpu(ratings):
    if not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    on_gpu = recbole_pane.fit(ratings, "m.npz", epochs=10).recommend()
    pd.testing.assert_frame_equal(Recommender.load("m.npz", "cpu").recommend(), on_gpu, atol=1e-3)


def test_the_tutorial(capsys):
    run_documented("tutorial.md", "python", "sh")
    printed = capsys.readouterr().out
    assert "Likes that support it" in printed
    assert "recent popularity" in printed
    assert printed.count("Toy Story 2") == 2
    assert "genres: Animation" in printed
    assert len(pd.read_csv("recommendations.csv")) == 9430
