"""Whom a request is for, and what their own ratings and lists keep out of it."""

import inspect
from pathlib import Path

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from helpers import python

import recbole_pane
from recbole_pane import PaneError, Recommender
from recbole_pane.cli.main import main
from recbole_pane.serving.http.app import create_app
from recbole_pane.serving.http.live_model import LiveModel
from recbole_pane.serving.options import RecommendOptions, SimilarOptions, options_of

HISTORY = [{"item": "i1", "rating": 5}, {"item": "i2", "rating": 1}]


@pytest.fixture(scope="module")
def served(model_file):
    return Recommender.load(model_file, "cpu")


@pytest.fixture(scope="module")
def client(model_file):
    return TestClient(create_app(LiveModel(model_file, "cpu")))


@pytest.fixture(scope="module")
def log(ratings):
    events = ratings["rating"].map({1: "hide", 2: "hide", 3: "view", 4: "buy", 5: "buy"})
    return ratings.drop(columns="rating").assign(event=events)


@pytest.fixture(scope="module")
def shop(log):
    return recbole_pane.fit(log, epochs=2, use_gpu=False)


def items_of(table):
    return table["item_id"].tolist()


def from_command(*words):
    assert main([*map(str, words), "--output=o.jsonl"]) == 0
    table = pd.read_json("o.jsonl", lines=True)
    Path("o.jsonl").unlink()
    return table


@pytest.mark.parametrize(
    ("command", "declaration"), [("recommend", RecommendOptions), ("similar", SimilarOptions)]
)
def test_every_interface_offers_every_option(client, capsys, command, declaration):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    usage = capsys.readouterr().out
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    for name, option in options_of(declaration).items():
        assert f"--{option.flag or name}" in usage
        assert schemas[f"{command.title()}Body"]["properties"][name]["description"] == option.help
        assert f"    {name}: " in inspect.getdoc(getattr(Recommender, command))


def test_the_help_loads_nothing_slow():
    code = """
import contextlib, sys
from recbole_pane.cli.main import main
with contextlib.suppress(SystemExit):
    main(["recommend", "--help"])
print({"torch", "pandas", "pydantic"} & set(sys.modules))
"""
    assert python(code).endswith("set()\n")


@pytest.mark.parametrize("options", [{}, {"delta": 1, "gamma": 0}, {"delta": 0.2}])
def test_a_disliked_item_is_filtered_and_last(served, ratings, options):
    disliked = ratings.loc[ratings["rating"] < 4, ["user_id", "item_id"]].assign(is_disliked=True)
    options = options | {"include_rated": True}
    whole = served.recommend(k=90, **options).merge(disliked, how="left")
    whole["is_disliked"] = whole["is_disliked"].notna()
    assert whole["is_disliked"].sum() == len(disliked)
    assert whole["filtered"][whole["is_disliked"]].all()
    by_user = whole.groupby("user_id")
    assert by_user["is_disliked"].is_monotonic_increasing.all()
    assert by_user["score"].is_monotonic_decreasing.all()
    assert items_of(served.recommend(k=20, **options)) == items_of(by_user.head(20))
    listed = served.recommend(k=90, candidates=whole.iloc[:, :2], **options)
    # Two items whose scores differ only by rounding may change places.
    in_that_order = listed.iloc[:, :2].merge(whole)
    assert in_that_order["is_disliked"].equals(whole["is_disliked"])
    assert in_that_order["score"].tolist() == pytest.approx(whole["score"].tolist(), abs=1e-4)
    assert served.recommend(k=90, strict=True, **options).merge(disliked).empty
    newcomer = served.recommend(history=HISTORY, k=90, **options).iloc[-1]
    assert (newcomer["item_id"], newcomer["filtered"]) == ("i2", True)


def test_ids_given_inline_may_be_new(served, caplog):
    plain = items_of(served.recommend("u1"))
    for deny in (["launched"], "launched", {"u1": ["launched"]}, {"joined": plain}):
        caplog.clear()
        assert items_of(served.recommend("u1", deny=deny)) == plain
        assert "launched" in caplog.text or "joined" in caplog.text
    assert served.recommend("u1", allow=["launched"]).empty
    assert served.recommend(candidates=[("u1", "launched")]).empty
    assert served.predict([("u1", "launched")])["score"].isna().all()
    Path("no.txt").write_text("launched\n")
    with pytest.raises(PaneError, match="matches no item"):
        served.recommend("u1", deny=Path("no.txt"))


def test_an_empty_history_gets_a_list(served, client):
    def rows(**body):
        return client.post("/recommend", json=body).raise_for_status().json()["rows"]

    assert rows(users="u1", history=[]) == rows(users="u1")
    assert rows(history=[]) == rows(users="you", unknown="popular")
    assert rows(users="guest", history=[]) == rows(users="guest", unknown="popular")
    with pytest.raises(PaneError, match="Unknown user"):
        served.recommend("guest", history=[], unknown="error")


def test_users_and_a_history_go_together(served, client, model_file, caplog):
    history = pd.DataFrame([row | {"user": user} for user in ("u2", "new") for row in HISTORY])
    users = ["new", "u1", "nobody", "u2"]
    folded = served.recommend(history=history, unknown="popular")
    stored = served.recommend(["u1", "nobody"], unknown="popular")
    expected = pd.concat([folded, stored]).set_index("user_id").loc[users].reset_index()
    body = {"users": users, "history": history.to_dict("records"), "unknown": "popular"}
    history.to_csv("h.csv", index=False)
    words = ["--history=h.csv", "--unknown=popular", "--users", *users]
    for table in (
        served.recommend(**body),
        pd.DataFrame(client.post("/recommend", json=body).json()["rows"]),
        from_command("recommend", model_file, *words),
    ):
        pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=1e-4)
    own = served.recommend("u2", history=HISTORY)
    assert items_of(own) == items_of(expected[expected["user_id"] == "u2"])
    served.recommend("u1", history=history)
    assert "none of the users asked for" in caplog.text


def test_each_users_own_allow_list_says_whom_to_serve(served, client, model_file, capsys):
    own = served.recommend(["u4", "u2"], 2)
    own[["user_id", "item_id"]].to_csv("own.csv", index=False)
    assert items_of(from_command("recommend", model_file, "--allow=own.csv")) == items_of(own)
    allow = {user: items_of(rows) for user, rows in own.groupby("user_id", sort=False)}
    rows = client.post("/recommend", json={"allow": allow}).json()["rows"]
    assert items_of(pd.DataFrame(rows)) == items_of(own)
    own["item_id"].to_csv("all.csv", index=False)
    assert main(["recommend", str(model_file), "--allow=all.csv"]) == 1
    assert "Say whom to serve" in capsys.readouterr().err
    assert client.post("/recommend", json={"allow": ["i1"]}).status_code == 400


def test_similar_takes_allow_and_deny(served, client, model_file):
    nearest = served.similar("i5", 6)["similar_item_id"].tolist()
    lists = {"allow": [*nearest[1:5], "i5"], "deny": nearest[2:3]}
    for name, items in lists.items():
        Path(name).write_text("\n".join(items))
    for table in (
        served.similar("i5", **lists),
        pd.DataFrame(client.post("/similar", json={"to": "i5", **lists}).json()["rows"]),
        from_command("similar", model_file, "--to=i5", "--allow=allow", "--deny=deny"),
    ):
        assert table["similar_item_id"].tolist() == [nearest[1], *nearest[3:5]]
        assert table["rank"].tolist() == [1, 2, 3]
    with pytest.raises(PaneError, match="for no user"):
        served.similar("i5", deny={"u1": nearest})


def test_skip_seen(shop, log):
    def events(**options):
        return set(shop.recommend(k=90, **options).merge(log)["event"])

    assert events() == {"view"}
    assert events(skip_seen=True) == set()
    assert events(skip_seen=True, include_rated=True) == {"buy", "hide"}
    news = [{"item": "i1", "event": "view"}, {"item": "i2", "event": "buy"}]
    assert "i1" not in items_of(shop.recommend(history=news, k=90, skip_seen=True))
    views = log[log["event"] == "view"]
    user, item = views.iloc[0, :2]
    assert shop.explain(user, item, skip_seen=True).verdict.startswith("already seen")
    bought = views.assign(event="buy")
    assert shop.evaluate(bought, 90).test_result["recall@90"] == 1
    assert shop.evaluate(bought, 90, skip_seen=True).test_result["recall@90"] == 0


def test_again_ranks_the_users_own_likes(shop, log):
    likes = log[log["event"] == "buy"]
    table = shop.recommend(k=90, scenario="again")
    assert len(table) == len(table.merge(likes)) == len(likes)
    own = items_of(table[table["user_id"] == "u3"])
    assert items_of(shop.recommend("u3", 2, scenario="again", deny=own[:1])) == own[1:3]
    candidates = {"u3": [own[2], *items_of(shop.recommend("u3"))]}
    assert items_of(shop.recommend(candidates=candidates, scenario="again")) == own[2:3]
    news = [{"item": own[0], "event": "hide"}]
    assert set(items_of(shop.recommend("u3", 90, history=news, scenario="again"))) == set(own[1:])
    assert shop.explain("u3", scenario="again").item["item_id"][0] == own[0]
    assert shop.evaluate(likes, 90, scenario="again").test_result["recall@90"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario": "later"}, "discover or next or again"),
        ({"novelty": 1.5}, "from 0 to 1"),
        ({"skip_seen": "yes"}, "True or False"),
    ],
)
def test_a_wrong_option_is_refused(served, options, message):
    for method in (served.recommend, served.explain, served.evaluate):
        with pytest.raises(PaneError, match=message):
            method("u1", **options)


def test_a_plugin_is_imported_before_the_model_is_opened(ratings, monkeypatch, capsys):
    Path("my_scorer.py").write_text(
        "from recbole_pane.ranking.scorer import PopularityScorer\n"
        "class Mine(PopularityScorer):\n"
        "    kind = 'a plugin of mine'\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    fitted = recbole_pane.fit(ratings, model="Pop")
    fitted.model.contents["other_parameter"]["ranker"]["kind"] = "a plugin of mine"
    fitted.save("m.npz")
    for words, message in (([], "--plugin"), (["--plugin=absent"], "Cannot import absent")):
        assert main(["recommend", "m.npz", "--users=u1", *words]) == 1
        assert message in capsys.readouterr().err
    table = from_command("recommend", "m.npz", "--users=u1", "--plugin=my_scorer")
    assert items_of(table) == items_of(fitted.recommend("u1"))
    assert main(["export", "m.npz", "--output=v.npz", "--plugin=absent"]) == 1
