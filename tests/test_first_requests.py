"""A large model's first requests read only their own users, and answer as later ones do."""

import numpy as np
import pandas as pd
import pytest
import torch

import recbole_pane
from recbole_pane.data import ids
from recbole_pane.data.ids import Ids
from recbole_pane.serving import served_model


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    draw = np.random.default_rng(0)
    log = pd.DataFrame(
        {
            "user": draw.integers(40, size=1500),
            "item": draw.integers(60, size=1500),
            "event": draw.choice(["buy", "view", "hide", "undo"], 1500, p=[0.6, 0.2, 0.15, 0.05]),
            "time": 1_700_000_000 + draw.integers(10**6, size=1500),
        }
    )
    path = tmp_path_factory.mktemp("first") / "model.npz"
    recbole_pane.fit(log, path, epochs=2, use_gpu=False)
    return path


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scenario": "next", "skip_seen": True},
        {"scenario": "again"},
        {"include_rated": True, "k": 60},
        {"history": [{"user": 3, "item": 5, "event": "buy"}]},
    ],
)
def test_users_apart_get_the_same_lists(path, monkeypatch, options):
    users = [31, 3, 999, 8, 31]
    expected = recbole_pane.Recommender.load(path).recommend(users, unknown="popular", **options)
    monkeypatch.setattr(served_model, "_EVENTS_A_REQUEST", 1)
    model = recbole_pane.Recommender.load(path)
    lists = model.recommend(users, unknown="popular", **options)
    pd.testing.assert_frame_equal(lists, expected, atol=1e-5)
    assert "history" not in vars(model.model)


def test_one_user_is_served_and_explained_without_the_others_rows(path, monkeypatch):
    expected = str(recbole_pane.Recommender.load(path).explain(8))
    monkeypatch.setattr(served_model, "_EVENTS_A_REQUEST", 1)
    model = recbole_pane.Recommender.load(path)
    model.recommend(8)
    assert "rows" not in vars(model.model.data)
    assert "rows" not in vars(model.model.ranker.scorer.data)
    assert str(model.explain(8)) == expected


def test_some_users_rows_are_those_of_the_whole(path):
    data = recbole_pane.Recommender.load(path, "cpu").model.data
    own = data.only(torch.tensor([9, 0, 2])).rows
    for place, user in enumerate([9, 0, 2]):
        expected = data.rows[data.rows.users == user].columns()
        for name, column in own[own.users == place].columns().items():
            assert name == "users" or torch.equal(column, expected[name])


def test_a_scan_finds_the_ids_that_the_dictionary_does(monkeypatch):
    monkeypatch.setattr(ids, "_IDS_A_SCAN", 10)
    known = Ids.of(["7", "8.0", "=x", *(f"n{n}" for n in range(30))])
    assert known.numbers(["7.0", "8", "'=x", "007", "[PAD]", "n0"]).tolist() == [1, 2, 3, 0, 0, 4]
    assert "_number_of" not in vars(known)


def test_a_history_for_next_is_current_whatever_its_date(path):
    model = recbole_pane.Recommender.load(path)
    old, new = (
        model.recommend(history=[{"item": 5, "event": "buy", "time": time}], scenario="next")
        for time in (1_600_000_000, 1_800_000_000)
    )
    pd.testing.assert_frame_equal(old, new)


def test_predict_flags_a_disliked_pair(path):
    history = [{"user": 3, "item": 5, "event": "hide"}, {"user": 3, "item": 6, "event": "buy"}]
    model = recbole_pane.Recommender.load(path)
    for scenario in ("discover", "again"):
        answer = model.predict([(3, 5), (3, 6)], history, delta=1, scenario=scenario)
        assert answer["filtered"].tolist() == [True, False]
