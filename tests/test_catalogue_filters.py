"""where, at_most, new_items and the stored titles, against a plain reference."""

import operator
import random
from collections import Counter
from dataclasses import replace

import pandas as pd
import pytest
import torch
from fastapi.testclient import TestClient

from recbole_pane import PaneError, Recommender
from recbole_pane.cli.main import main
from recbole_pane.data.reading.catalogue import read_catalogue
from recbole_pane.data.reading.layout import Layout
from recbole_pane.ranking import shaping
from recbole_pane.serving.http.app import create_app
from recbole_pane.serving.http.live_model import LiveModel

GENRES = ["Comedy", "Drama", "Sci-Fi", "Film noir", "時代劇"]
UNRATED = [f"i{number}" for number in range(10, 90, 6)]
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def make_catalogue():
    """Some cells are blank, and the first three items have no row."""
    draw = random.Random(0)
    return {
        f"i{number}": {
            "title": f"The film with the number {number}",
            "genres": draw.sample(GENRES, draw.choice([0, 1, 1, 2, 3])),
            "brand": draw.choice(["acme"] * 6 + ["bolt", "core", "dyne", "a=b<c", None]),
            "price": draw.choice([None, 5, 9.5, 20, 20, 35]),
            "in_stock": draw.choice([True, True, False, None]),
            "released": f"2024-0{draw.randint(1, 9)}-15",
        }
        for number in range(3, 90)
    }


ITEMS = make_catalogue()


@pytest.fixture(scope="module")
def served(model_file):
    """The usual model, as if nobody had rated the items in UNRATED."""
    table = pd.DataFrame.from_dict(ITEMS, "index").reset_index(names="item_id")
    catalogue = read_catalogue(table.assign(genres=table["genres"].str.join("|")), Layout())
    model = Recommender.load(model_file, "cpu").model
    events = model.data.events
    is_dropped = torch.isin(events.items, model.tensor(model.item_ids.numbers(UNRATED)))
    data = replace(model.data, events=events[~is_dropped], catalogue=catalogue)
    return Recommender({**model.contents, **data.state()}, torch.device("cpu"))


def values(item, column):
    cell = ITEMS.get(item, {}).get(column)
    return cell if isinstance(cell, list) else [] if cell is None else [cell]


def meets(item, column, sign, value):
    if sign in ORDERS:
        return any(ORDERS[sign](own, value) for own in values(item, column))
    return (value in values(item, column)) == (sign == "=")


def reference(ranking, is_filtered, k, conditions, at_most, new_items):
    """One user's list, from their whole `ranking`."""
    ranking = [item for item in ranking if all(meets(item, *each) for each in conditions)]
    unrated = [item for item in ranking if item in UNRATED and not is_filtered[item]]
    chosen = []
    for offered, length in ((unrated, new_items), (ranking, k)):
        for item in offered:
            if len(chosen) < length and item not in chosen and fits([*chosen, item], at_most):
                chosen.append(item)
    return sorted(chosen, key=ranking.index)


def fits(items, at_most):
    counts = Counter((name, v) for name in at_most for item in items for v in values(item, name))
    return all(count <= at_most[name] for (name, _), count in counts.items())


def draw_filters(draw):
    """k, the conditions, at_most and new_items; and the last three as keywords."""
    possible = [
        ("genres", draw.choice(["=", "!="]), draw.choice(GENRES)),
        ("brand", draw.choice(["=", "!="]), draw.choice(["acme", "a=b<c"])),
        ("price", draw.choice(["=", "!=", *ORDERS]), draw.choice([9.5, 20])),
        ("in_stock", draw.choice(["=", "!="]), draw.choice([True, False])),
        ("released", draw.choice(list(ORDERS)), "2024-04-15"),
    ]
    conditions = draw.sample(possible, draw.choice([0, 0, 1, 2]))
    columns = draw.sample(["genres", "brand", "price", "in_stock"], draw.choice([0, 1, 1, 2, 3]))
    at_most = {column: draw.randint(1, 3) for column in columns}
    k = draw.choice([1, 4, 10, 200])
    new_items = draw.randint(0, min(k, 4))
    where = [" ".join(map(str, condition)) for condition in conditions]
    keywords = {"where": where, "at_most": at_most, "new_items": new_items}
    return (k, conditions, at_most, new_items), keywords


@pytest.mark.parametrize("seed", range(60))
def test_a_list_is_the_greedy_pass_over_the_whole_ranking(served, ratings, monkeypatch, seed):
    draw = random.Random(seed)
    monkeypatch.setattr(shaping, "_FEWEST_SPARE", draw.choice([0, 10]))
    users = ["nobody", "new", *(f"u{number}" for number in range(10))]
    everything = list(ratings["item_id"].unique())
    possible = {
        "history": ratings[:48].assign(user_id=["new", "u5"] * 24).drop(columns="timestamp"),
        "candidates": {user: draw.sample(everything, 40) for user in users},
        "allow": draw.sample(everything, 70),
        "deny": {"u1": draw.sample(everything, 30)},
        "strict": True,
        "include_rated": True,
        "delta": 0.3,
    }
    others = dict(draw.sample(list(possible.items()), draw.randint(0, 4)), unknown="popular")
    whole = served.recommend(users, 200, **others)
    filters, keywords = draw_filters(draw)
    table = served.recommend(users, filters[0], **others, **keywords)
    for user in users:
        ranking = whole[whole["user_id"] == user].set_index("item_id")
        own = table[table["user_id"] == user].set_index("item_id")
        assert list(own.index) == reference(list(ranking.index), ranking["filtered"], *filters)
        assert own["rank"].tolist() == list(range(1, len(own) + 1))
        assert own["filtered"].tolist() == ranking["filtered"][own.index].tolist()


@pytest.mark.parametrize("seed", range(10))
def test_similar_items_are_filtered_alike(served, seed):
    filters, keywords = draw_filters(random.Random(seed))
    for item in ("i5", UNRATED[0]):
        ranking = served.similar(item, 200)["similar_item_id"].tolist()
        listed = served.similar(item, filters[0], **keywords)["similar_item_id"].tolist()
        assert listed == reference(ranking, Counter(), *filters)


def test_all_three_interfaces_agree_and_give_the_stored_titles(served):
    served.save("m.npz")
    client = TestClient(create_app(LiveModel("m.npz", "cpu")))
    filters = {"where": ["genres=Comedy|Drama", "price<30"], "new_items": 2}
    filters["at_most"] = {"brand": 2, "genres": 4}
    words = ["--where=genres=Comedy|Drama", "--where", "price<30", "--new_items=2"]
    words += ["--at_most=brand=2", "--at_most", "genres=4"]
    for command, name, given in (("recommend", "users", "u1"), ("similar", "to", "i5")):
        expected = getattr(served, command)(given, **filters)
        listed = expected.iloc[:, 1].tolist()
        assert expected["title"].tolist() == [ITEMS[item]["title"] for item in listed]
        assert all({"Comedy", "Drama"} & set(ITEMS[item]["genres"]) for item in listed)
        assert len(set(listed) & set(UNRATED)) >= 2
        output = f"{command}.jsonl"
        assert main([command, "m.npz", f"--{name}={given}", *words, "--output", output]) == 0
        rows = client.post(f"/{command}", json={name: given, **filters}).json()["rows"]
        for table in (pd.read_json(output, lines=True), pd.DataFrame(rows)):
            pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=1e-4)
    unlisted = {"users": "u1", "allow": ["i0"], "include_rated": True}
    assert client.post("/recommend", json=unlisted).json()["rows"][0]["title"] is None
    assert served.recommend(**unlisted, titles={"i0": "Up"})["title"][0] == "Up"
    assert served.explain("u1", "i5").item["title"][0] == ITEMS["i5"]["title"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "genre=Comedy"}, "Did you mean 'genres'.*'brand', 'price'"),
        ({"where": "genres=comedy"}, "Did you mean 'Comedy'.*'Film noir'"),
        ({"where": "genres!=Western"}, "no item has"),
        ({"where": "genres=Comedy|Western"}, "'Western'"),
        ({"where": "genres=\udc80"}, "no item has"),
        ({"where": "price=7"}, "'5', '9.5', '20', '35'"),
        ({"where": "price<cheap"}, "a number"),
        ({"where": "price<nan"}, "a number"),
        ({"where": "price<1 or True"}, "a number"),
        ({"where": "in_stock=2"}, "true or false"),
        ({"where": "brand<m"}, "only numbers and dates"),
        ({"where": "released<May"}, "only numbers and dates"),
        ({"where": "price"}, "in quotes"),
        ({"where": [""]}, "in quotes"),
        ({"where": {"brand": "acme"}}, "a list of conditions"),
        ({"at_most": {"brnd": 1}}, "Did you mean 'brand'"),
        ({"at_most": {"brand": 0}}, "above 0"),
        ({"at_most": 2}, "for each of some columns"),
        ({"new_items": -1}, "whole number"),
        ({"new_items": 11}, "at most the list's length"),
        ({"new_items": 1, "scenario": "again"}, "own items"),
    ],
)
def test_a_doubtful_filter_is_refused(served, options, message):
    with pytest.raises(PaneError, match=message):
        served.recommend("u1", **options)


def test_conditions_that_nothing_meets_are_reported(served, caplog):
    assert served.recommend("u1", where=["price>10", "price<10"]).empty
    assert "No item meets" in caplog.text


@pytest.mark.parametrize("options", [{"where": "a=b"}, {"at_most": {"a": 1}}, {"new_items": 1}])
def test_the_filters_need_a_catalogue(model_file, options):
    with pytest.raises(PaneError, match="needs a catalogue"):
        Recommender.load(model_file, "cpu").recommend("u1", **options)
