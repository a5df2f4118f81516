"""What users give to serving, and the files that it writes."""

import json
import os
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_ratings, python

import recbole_pane
from recbole_pane import PaneError, RatingPredictor, Recommender
from recbole_pane.cli.main import main

RELEASED = Path(__file__).with_name("released")


@pytest.fixture(scope="module")
def recommender(model_file):
    return Recommender.load(model_file, "cpu")


@pytest.fixture(scope="module")
def numbered(ratings):
    return ratings.assign(
        **{name: ratings[name].str[1:].astype(int) + 1 for name in ("user_id", "item_id")}
    )


def items_of(table):
    return table["item_id"].tolist()


def command(*words):
    return main([str(word) for word in words])


@pytest.mark.parametrize(
    "text", ["{0}\n{1}\n", "movie,reason\n{0},recalled\n{1},old\n", ",item\n0,{0}\n1,{1}\n"]
)
def test_a_deny_file_denies(recommender, model_file, text):
    best = items_of(recommender.recommend("u1", 12))
    Path("no.csv").write_text(text.format(*best))
    assert command("recommend", model_file, "--users=u1", "--deny=no.csv", "--output=o.csv") == 0
    assert items_of(pd.read_csv("o.csv")) == best[2:]
    assert items_of(recommender.recommend("u1", deny=pd.DataFrame({"item": best[:2]}))) == best[2:]


def test_each_user_has_their_own_lists(recommender):
    first, second = (items_of(recommender.recommend(user, 3)) for user in ("u1", "u2"))
    denied = recommender.recommend(["u1", "u2"], 2, deny={"u1": first[:1]})
    assert items_of(denied) == first[1:] + second[:2]
    own = {"u1": first[1:], "u2": second[2:]}
    assert items_of(recommender.recommend(["u2", "u3", "u1"], allow=own)) == second[2:] + first[1:]
    assert items_of(recommender.recommend(candidates={"u1": first}, allow=own)) == first[1:]
    assert recommender.recommend("u1", allow={}).empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"deny": pd.DataFrame({"item": ["x", "y"]})}, "deny= matches no item"),
        ({"deny": "blocked.csv"}, "deny= matches no item"),
        ({"deny": pd.DataFrame({"user": ["nobody"], "item": ["i1"]})}, "matches no user"),
        ({"deny": Path("empty.txt")}, "lists no item"),
        ({"allow": pd.DataFrame({"item": ["x"]})}, "allow= matches no item"),
        ({"user": "u1"}, "users="),
        ({"like_threshold": 3}, "like_threshold="),
        ({"title": "name"}, "title="),
        ({"stirct": True}, "no option 'stirct'. Did you mean 'strict'"),
        ({"strict": "no"}, "True or False"),
        ({"k": True}, "whole number"),
        ({"gamma": "2"}, "gamma="),
        ({"gamma": float("nan")}, "gamma="),
        ({"unknown": "best"}, "error or popular"),
        ({"users": [None]}, "An id must be"),
    ],
)
def test_a_doubtful_request_is_refused(recommender, options, message):
    Path("empty.txt").touch()
    with pytest.raises(PaneError, match=message):
        recommender.stream(**options)


@pytest.mark.parametrize("kind", ["int64", "float64"])
def test_ids_come_back_in_their_type(numbered, kind):
    frame = numbered.astype({"user_id": kind, "item_id": kind})
    recbole_pane.fit(frame, "m.npz", model="EASE")
    served = Recommender.load("m.npz")
    best = items_of(served.recommend([7.0], 3))
    table = served.recommend("7", 2, deny=[float(best[0])], titles={int(best[1]): "Up"})
    assert items_of(table) == best[1:]
    assert table["title"].fillna("").tolist() == ["Up", ""]
    for each in (table, served.recommend(history=frame[:5]), served.predict(frame[:5])):
        assert each["user_id"].dtype == each["item_id"].dtype == kind


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,year,name\n{},1999,Up\n", {}),
        ("id,title\n{},Up\n", {"title": "title"}),
        ("movie,title\n{}.0,Up\n", {}),
    ],
)
def test_titles(numbered, text, options):
    served = recbole_pane.fit(numbered, model="Pop")
    Path("t.csv").write_text(text.format(served.recommend(1)["item_id"][0]))
    assert served.recommend(1, titles="t.csv", **options)["title"][0] == "Up"


def test_our_own_csv_can_be_fed_back(ratings):
    dashed = ratings.assign(user_id="-" + ratings["user_id"], item_id="-" + ratings["item_id"])
    served = recbole_pane.fit(dashed, "m.npz", model="EASE")
    best = items_of(served.recommend("-u1", 4))
    assert command("recommend", "m.npz", "--users=-u1", "-k2", "--output=o.csv") == 0
    written = pd.read_csv("o.csv")
    assert items_of(served.recommend(written["user_id"][0], 2, deny=Path("o.csv"))) == best[2:]
    again = served.recommend(history=written[["user_id", "item_id"]].assign(rating=5), k=99)
    assert set(again["user_id"]) == {"-u1"}
    assert len(again) == 90 - 24 - 2


def test_a_history_of_yes_and_no(recommender):
    history = pd.DataFrame({"user": "n", "item": ["i1", "i2", "i3"], "liked": [1, 1, 0]})
    words = history[["user", "item"]].assign(rating=["like", "like", "dislike"])
    served = recommender.recommend(history=history)
    pd.testing.assert_frame_equal(served, recommender.recommend(history=words))
    with pytest.raises(PaneError, match="like_threshold="):
        recommender.recommend(history=history.rename(columns={"liked": "rating"}))


def test_a_model_remembers_how_its_file_was_read(ratings):
    frame = ratings.assign(rating=ratings["rating"].mask(ratings.index % 9 == 0, 0))
    served = recbole_pane.fit(frame, model="SignedEASE", unrated=0)
    history = pd.DataFrame({"item": ["i1", "i2", "i3"], "rating": [5, 0, 0]})
    table = served.recommend(history=history, k=99)
    pd.testing.assert_frame_equal(table, served.recommend(history=history[:1], k=99))
    assert set(table["user_id"]) == {"you"}


def test_both_imported_thresholds_are_kept(ratings):
    recbole_pane.import_ratings(ratings, "mine", like_threshold=4, dislike_threshold=2)
    run = recbole_pane.run("Pop", "mine", like_threshold=5, use_gpu=False)
    thresholds = Recommender.load(run["model_file"]).info()["thresholds"]
    assert (thresholds["like"], thresholds["dislike"]) == (5, 2)


def test_a_paper_model_filters_for_a_history(ratings):
    served = recbole_pane.fit(ratings, recipe="paper", epochs=4, use_gpu=False)
    table = served.recommend(history=ratings[:24].assign(user_id="new"), k=99, delta=0)
    assert 0 < table["filtered"].sum() < len(table)
    assert table["dislike_probability"].isna().all()


def test_unsigned_training_keeps_the_true_signs(ratings):
    served = recbole_pane.fit(ratings, epochs=2, signed=False, use_gpu=False)
    assert served.info()["data"]["likes"] == (ratings["rating"] > 3).sum()
    with pytest.raises(PaneError, match="dislikes as likes"):
        recbole_pane.fit(ratings, model="BPR", signed=False)


def test_an_item_only_seen_may_be_listed(ratings):
    events = ratings["rating"].map({1: "hide", 2: "hide", 3: "view", 4: "buy", 5: "buy"})
    log = ratings.drop(columns="rating").assign(event=events)
    served = recbole_pane.fit(log, epochs=2, use_gpu=False)
    listed = log.merge(served.recommend(k=90))
    assert listed["event"].tolist() == ["view"] * (events == "view").sum()
    news = pd.DataFrame({"user": "n", "item": ["i1", "i2"], "event": ["view", "hide"]})
    assert {"i1", "i2"} & set(served.recommend(history=news, k=90)["item_id"]) == {"i1"}


def test_released_files_give_their_answers():
    answers = json.loads((RELEASED / "answers.json").read_text())
    frame = make_ratings(14, 24, 12)
    served = Recommender.load(RELEASED / "fitted.npz", "cpu")
    history = served.recommend(history=frame[:6].assign(user_id="new"), k=5)
    for name, table in (("all", served.recommend(k=12)), ("history", history)):
        expected = pd.DataFrame(answers["fitted"][name])
        pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=2e-3)
    served.export("v.npz")
    assert len(np.load("v.npz").files) == 8
    predicted = RatingPredictor.load(RELEASED / "igmc.npz").predict(frame.iloc[:8, :2])
    assert predicted["rating"].tolist() == pytest.approx(answers["igmc"], abs=1e-4)


@pytest.mark.parametrize("name", ["ease", "itemknn", "lightgcn", "pop"])
def test_released_baselines_serve(name):
    served = Recommender.load(RELEASED / f"{name}.npz", "cpu")
    table = served.recommend(k=3)
    assert table["rank"].tolist() == [1, 2, 3] * 14
    assert served.predict(table)["score"].tolist() == pytest.approx(table["score"], abs=1e-5)
    assert served.explain("u1").item["item_id"][0] == served.recommend("u1")["item_id"][0]
    with pytest.raises(PaneError, match="no effect"):
        served.recommend(gamma=1)


def test_a_flipped_bit_in_an_arrays_header_is_damage(model_file):
    content = bytearray(model_file.read_bytes())
    content[content.rindex(b"'descr': '<") + 10] ^= 2
    Path("m.npz").write_bytes(content)
    with pytest.raises(PaneError, match="damaged"):
        Recommender.load("m.npz")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_large_request_survives_a_fork(model_file):
    code = f"""
import os, signal, torch, recbole_pane
torch.set_num_threads(2)
served = recbole_pane.Recommender.load({str(model_file)!r}, "cpu")
users = ["u1"] * 30_000
before = served.recommend(users, 1)
if not os.fork():
    signal.alarm(100)
    os._exit(int(not served.recommend(users, 1)["item_id"].equals(before["item_id"])))
print(os.wait()[1])
"""
    assert python(code).strip() == "0"


def test_kernels_compile_where_no_cache_can_be_written(monkeypatch):
    from numba.core import caching

    from recbole_pane.ranking.kernels import jit

    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert jit.compiled(lambda number: number + 1)(1) == 2


def test_fit_keeps_a_models_mode_and_prints_plain_lines(ratings, caplog):
    ratings.to_csv("r.csv", index=False)
    Path("m.npz").touch(0o600)
    assert command("fit", "r.csv", "--model=LightGCN", "--epochs=2", "--output=m.npz") == 0
    assert stat.S_IMODE(Path("m.npz").stat().st_mode) == 0o600
    assert "for popularity" in caplog.text
    assert "\x1b" not in "".join(caplog.messages)
    assert len(caplog.text.splitlines()) < 15


def test_an_open_descriptor_is_appended_to(model_file):
    Path("log.csv").write_text("earlier\n")
    with Path("log.csv").open("a") as log:
        output = f"--output=/dev/fd/{log.fileno()}"
        assert command("recommend", model_file, "--users=u1", output) == 0
    assert Path("log.csv").read_text().startswith("earlier\nuser_id,item_id")


@pytest.mark.parametrize(
    "words",
    [
        "fit r.csv --output log.csv",
        "recommend m.npz --all-users --output r.csv",
        "recommend m.npz --all-users --output log.csv",
        "recommend m.npz --all-users --format csv --output m.npz",
        "explain m.npz --user u1 --picture m.npz",
        "export m.npz --output m.npz",
        "evaluate m.npz r.csv --result_file m.npz",
        "update m.npz r.csv --output log.csv",
    ],
)
def test_no_input_or_foreign_file_is_replaced(recommender, ratings, capsys, words):
    recommender.save("m.npz")
    ratings.to_csv("r.csv", index=False)
    Path("log.csv").write_text("user,item,event\nann,lamp,buy\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert command(*words.split()) == 1
    assert "another name" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named(model_file, capsys):
    assert command("recommend", model_file, "--all-users", "--output=/dev/full") == 1
    assert "/dev/full" in capsys.readouterr().err
