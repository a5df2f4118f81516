"""The catalogue's way through fit, update and the model file."""

from pathlib import Path

import pandas as pd
import pytest

import recbole_pane
from recbole_pane import PaneError, Recommender
from recbole_pane.cli.main import main

ITEMS = pd.DataFrame(
    {
        "item_id": [f"i{number}" for number in range(5, 95)],
        "label": [f"Café table number {number}" for number in range(5, 95)],
        "colour": ["red", "blue", "red|green"] * 30,
        "price": range(5, 95),
    }
)


def listed(model, where):
    table = model.recommend("u1", 200, where=where, include_rated=True)
    return set(table["item_id"]) - {f"i{number}" for number in range(90, 100)}


@pytest.fixture(scope="module")
def fitted(ratings):
    return recbole_pane.fit(ratings, items=ITEMS, title="label", epochs=2, use_gpu=False)


def test_the_commands_keep_the_catalogue_in_the_file(ratings, caplog):
    ratings.to_csv("r.csv", index=False)
    ITEMS.to_csv("items.csv", index=False, sep=";", encoding="cp1252")
    words = "--items items.csv --title label --encoding cp1252 --features colour price --epochs 2"
    assert main(["fit", "r.csv", "--output=m.npz", *words.split()]) == 0
    assert "5 have no rating. Rated items that it lacks: 5." in caplog.text
    Path("prices.txt").write_text("ref;price\ni7;2\ni99;3\n")
    assert (
        main(["update", "m.npz", "--items", "prices.txt", "--item", "ref", "--output", "m.npz"])
        == 0
    )
    model = Recommender.load("m.npz", "cpu")
    assert model.info()["catalogue"] == {
        "items": 91,
        "columns": {"label": "text", "colour": "category", "price": "number"},
        "features": ["colour", "price"],
    }
    assert listed(model, "price<6") == {"i5", "i7"}
    assert model.similar("i9", allow="i7")["title"].tolist() == ["Café table number 7"]


def test_an_update_of_the_catalogue_alone_trains_nothing(fitted, monkeypatch):
    monkeypatch.setattr("recbole_pane.training.fitting._train", lambda *_: pytest.fail("Trained."))
    stock = pd.DataFrame({"item_id": ["i6", "i8"], "in_stock": [True, False]})
    updated = fitted.update(items=stock)
    assert listed(updated, "in_stock=true") == {"i6"}
    pd.testing.assert_frame_equal(updated.recommend(), fitted.recommend())
    assert "in_stock" not in fitted.info()["catalogue"]["columns"]
    assert updated.update(features="price").info()["catalogue"]["features"] == ["price"]


def test_new_ratings_and_deletions_keep_the_catalogue(fitted, ratings):
    news = pd.DataFrame({"user_id": ["u1"], "item_id": ["i92"], "rating": [5], "timestamp": [600]})
    updated = fitted.update(news, forget="u2")
    assert listed(updated, "colour=green") == listed(fitted, "colour=green")
    both = fitted.update(news, items=ITEMS[:1].assign(colour="green"))
    assert listed(both, "colour=green") == listed(fitted, "colour=green") | {"i5"}
    plain = recbole_pane.fit(ratings, model="EASE")
    assert listed(plain.update(items=ITEMS), "colour=green") == listed(fitted, "colour=green")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": ITEMS.assign(item_id=range(90))}, "matches no item of the ratings"),
        ({"items": ITEMS, "features": ["color"]}, "Did you mean 'colour'"),
        ({"items": ITEMS, "model": "IGMC"}, "no use for"),
        ({"features": ["colour"]}, "there are none"),
        ({"title": "label"}, "there are none"),
    ],
)
def test_a_doubtful_catalogue_is_refused(ratings, options, message):
    with pytest.raises(PaneError, match=message):
        recbole_pane.fit(ratings, **options)
