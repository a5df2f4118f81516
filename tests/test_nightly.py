"""`update`, unattended: retries, deletions, two at once, and files that it must not take."""

import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar

import pandas as pd
import pytest
import torch
from helpers import free_port, make_ratings
from torch import nn

import recbole_pane
from recbole_pane import EmbeddingModel, PaneError, Recommender
from recbole_pane.cli.main import main

START = 1_600_000_000


@pytest.fixture(scope="module")
def stars(ratings):
    return ratings.assign(timestamp=START + ratings["timestamp"] * 3600)


@pytest.fixture(scope="module")
def log(stars):
    kinds = {1: "hide", 2: "hide", 3: "view", 4: "purchase", 5: "purchase"}
    return stars.assign(event=stars["rating"].map(kinds)).drop(columns="rating")


@pytest.fixture
def said(caplog):
    caplog.set_level(logging.INFO, "recbole_pane.serving")
    return caplog


def quick(table, output=None, **options):
    return recbole_pane.fit(table, output, model="EASE", eval_step=0, use_gpu=False, **options)


def users_of(path):
    return set(Recommender.load(path).model.data.users.text_array.to_pylist()[1:])


def test_a_retry_changes_nothing_even_without_times(log, said):
    model = recbole_pane.fit(log, epochs=2, use_gpu=False)
    for night in (log[:30].assign(timestamp=START + 10**7), log[30:60].drop(columns="timestamp")):
        model = model.update(night)
        again = model.update(night)
        assert again.recommend().equals(model.recommend())
        assert again.model.data.events.times.equal(model.model.data.events.times)
    assert said.text.count("Held already: 30.") == 2
    assert len(model.model.data.events) == len(log) + 60


def test_rows_without_times_are_the_latest(stars):
    night = pd.DataFrame({"user_id": ["u1", "new"], "item_id": "novel", "rating": 5})
    data = quick(stars).update(night).model.data
    is_new = data.events.items == data.n_items - 1
    assert data.events.times[is_new].min() > data.events.times[~is_new].max()


def test_a_large_night_without_times_still_sets_the_trend(stars):
    model = recbole_pane.fit(stars, model="RecentPop", half_life=0.002, eval_step=0)
    night = pd.DataFrame({"user_id": [f"n{user}" for user in range(400)], "item_id": "novel"})
    timed, untimed = (
        model.update(table.assign(rating=5)).recommend("u1", k=1)["score"][0]
        for table in (night.assign(timestamp=START + 10**7 + night.index), night)
    )
    assert untimed == pytest.approx(timed, rel=0.1)


def test_an_empty_day_and_a_repeated_deletion_succeed(stars, said):
    quick(stars, "m.npz")
    stars[:0].to_csv("empty.csv", index=False)
    stars[:48].assign(user_id=["u3", "late"] * 24).to_csv("night.csv", index=False)
    Path("closed.csv").write_text("id,user_id\n1,u3\n2,never\n")
    Path("nobody.txt").touch()
    for words in (
        ["empty.csv", "--forget=closed.csv"],
        ["night.csv", "--forget=closed.csv"],
        ["--forget=closed.csv"],
        ["empty.csv", "--forget=nobody.txt"],
    ):
        assert main(["update", "m.npz", *words, "--output=m.npz"]) == 0
    assert users_of("m.npz") == {*stars["user_id"], "late"} - {"u3"}
    assert "Forgot 1 users and their 24 events: 'u3'." in said.text
    assert "Forgot 0 users" in said.text


def test_two_updates_at_once_lose_nothing(stars):
    quick(stars, "m.npz")
    first, second = (Recommender.load("m.npz") for _ in range(2))
    with ThreadPoolExecutor(2) as pool:
        forgetting = pool.submit(first.update, None, "m.npz", forget=["u3"])
        adding = pool.submit(second.update, stars[:5].assign(user_id="late"), "m.npz")
    assert forgetting.result() and adding.result()
    assert users_of("m.npz") == {*stars["user_id"], "late"} - {"u3"}
    assert [path.name for path in Path().iterdir()] == ["m.npz"]


def test_an_old_copy_may_replace_a_newer_model(stars):
    quick(stars, "m.npz")
    shutil.copy("m.npz", "backup.npz")
    Recommender.load("m.npz").update(stars[:5].assign(user_id="bot"), "m.npz")
    Recommender.load("backup.npz").update(stars[:5].assign(user_id="late"), "m.npz")
    assert users_of("m.npz") == {*stars["user_id"], "late"}


def test_it_says_what_it_read_and_counts_stale_rows(stars, said):
    model = quick(stars)
    said.clear()
    updated = model.update(stars[:3].assign(rating=1.0, timestamp=START - 1))
    assert updated.model.data.rows.ratings.equal(model.model.data.rows.ratings)
    for words in ("rating = 'rating'", "Threshold: like >= 3.5", "3 dislikes", "Stale: 3 pairs"):
        assert words in said.text


@pytest.mark.parametrize("time", [45_306, 4_102_444_800])
def test_times_far_outside_the_models_stop_it(stars, time):
    with pytest.raises(PaneError, match="far outside"):
        quick(stars).update(stars[:1].assign(timestamp=time))


def test_a_file_of_another_kind_stops_it(stars, log):
    shop = quick(log)
    for model, table in (
        (shop, log.drop(columns="event")),
        (shop, stars[:1].assign(rating=1)),
        (quick(stars), log),
        (quick(log.drop(columns="event")), stars[:1].assign(rating=1)),
    ):
        with pytest.raises(PaneError, match="was fitted on"):
            model.update(table)


def test_many_ratings_on_a_shorter_scale_stop_it_unless_they_are_vouched_for(stars):
    model = quick(stars.assign(rating=2 * stars["rating"]), like_threshold=7)
    night = stars[:40].assign(user_id="new")
    with pytest.raises(PaneError, match="at most 5"):
        model.update(night)
    assert model.update(night, like_threshold=7).info()["data"]["users"] == 81


def test_given_events_and_a_worked_out_date_format_are_remembered(log):
    dates = pd.to_datetime(log["timestamp"], unit="s").dt.strftime("%d/%m/%Y %H:%M")
    night = log[:1].assign(timestamp="05/11/2020 09:00", event="gift")
    model = quick(log.assign(timestamp=dates)).update(night, events="gift=like:2")
    data = model.update(night.assign(user_id="new")).model.data
    assert pd.Timestamp(data.latest_time) == pd.Timestamp("2020-11-05 09:00")
    assert data.rows.amounts[-1] == 2


def test_a_model_of_a_core_takes_new_users_with_few_rows(stars):
    loner = stars[:1].assign(user_id="loner")
    model = quick(pd.concat([loner, stars]), user_inter_num_interval="[2,inf)")
    assert model.info()["data"]["users"] == 80
    assert len(model.update(loner.assign(user_id="new")).recommend("new")) == 10


def test_a_text_id_among_numbers_and_items_that_vanish_are_reported(said):
    model = quick(pd.DataFrame({"user": [1, 1, 2, 3], "item": [7, 8, 7, 9], "rating": 5}))
    model.update(pd.DataFrame({"user": ["guest"], "item": [7], "rating": 5}), forget=[3])
    assert "user ids were numbers" in said.text
    assert "'guest'" in said.text
    assert "1 items have no rating left, and are dropped: '9'" in said.text


class Factors(EmbeddingModel):
    defaults: ClassVar = {"learning_rate": 0.02, "embedding_size": 8, "epochs": 20, "eval_step": 0}

    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.P = nn.Parameter(torch.randn(self.n_users, 8) / 10)
        self.Q = nn.Embedding(self.n_items, 8)
        self.genre_table = nn.Parameter(torch.zeros(3, 8))

    def embed(self):
        return torch.cat([self.P, self.Q.weight + self.genre_table[0]])

    def loss(self, interaction):
        return self.bpr_sum(self.embed(), interaction) / len(interaction)


class Declared(Factors):
    id_tables: ClassVar = {"P": "users", "Q.weight": "items"}


def share_that_survives(model, table):
    old = recbole_pane.fit(table, model=model, use_gpu=False)
    night = table[:1].assign(user_id="new", item_id="novel")
    new = old.update(pd.concat([night, night.assign(user_id="next")]), forget="u0", model=model)
    return len(old.recommend().merge(new.recommend(), on=["user_id", "item_id"])) / 10 / 80


def test_your_own_models_lists_survive_whatever_its_tables_are_called(ratings):
    assert share_that_survives(Factors, ratings) > 0.85


def test_tables_of_one_length_must_be_declared():
    square = make_ratings(80, 80, 40)
    assert square["item_id"].nunique() == 80
    assert share_that_survives(Declared, square) > 0.85
    with pytest.raises(PaneError, match="id_tables"):
        share_that_survives(Factors, square)


@pytest.mark.parametrize(
    "setting",
    [
        {"eval_args": {"order": "TO"}},
        {"load_col": {"inter": ["user_id", "item_id"]}},
        {"val_interval": {"rating": "[3,inf)"}},
        {"folds": 5},
        {"RATING_FIELD": "stars"},
    ],
)
def test_fit_refuses_a_setting_that_it_would_ignore(stars, setting):
    with pytest.raises(PaneError, match=f"{next(iter(setting))} would have no effect in fit"):
        quick(stars, **setting)


def test_fit_takes_no_settings_from_a_data_set_in_the_working_folder(stars):
    Path("dataset/ratings").mkdir(parents=True)
    Path("dataset/ratings/protocol.yaml").write_text("user_inter_num_interval: '[99,inf)'")
    assert quick(stars).info()["data"]["users"] == 80


def test_workers_divide_the_users_of_a_fit_and_of_an_update(capfd, caplog):
    caplog.set_level(logging.INFO, "recbole_pane.training.fitting")
    table = make_ratings(300, 100, 30)
    kinds = {1: "hide", 2: "hide", 3: "view", 4: "purchase", 5: "purchase"}
    log = table.assign(event=table["rating"].map(kinds)).drop(columns="rating")
    later = log.sample(frac=0.2, random_state=0)
    earlier = pd.concat([log.drop(later.index), log.drop(later.index)[:40]])
    group = {"nproc": 2, "ip": "127.0.0.1"}
    alone = recbole_pane.fit(earlier, epochs=20, use_gpu=False)
    shared = recbole_pane.fit(earlier, epochs=20, use_gpu=False, port=free_port(), **group)
    assert shared.model.data.rows.fingerprint() == alone.model.data.rows.fingerprint()
    one, two = (each.evaluate(later).test_result["ndcg@10"] for each in (alone, shared))
    assert two > 0.93 * one
    night = later[:20].assign(user_id="new")
    one, two = (
        shared.update(night, forget="u5", **options).recommend()
        for options in ({}, group | {"port": free_port()})
    )
    assert len(one.merge(two, on=["user_id", "item_id"])) > 0.9 * len(one)
    assert capfd.readouterr().err.count("divided among 2 workers") == 2
