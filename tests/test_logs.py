"""Logs with no ratings, and logs of events, under `run_recbole` and `compare`."""

import pandas as pd
import pytest
import torch
from helpers import pairs_of, prepare, split, write_dataset

import recbole_pane
from recbole_pane.data.interactions import Interactions
from recbole_pane.data.signs import SEEN
from recbole_pane.data.splits import TRAIN, assign_for_fit

EVENTS = {"purchase": "like", "hide": "dislike", "view": "seen"}
QUICK = {"epochs": 2, "eval_step": 2, "use_gpu": False}
MODELS = ["PANEGNN", "LightGCN", "SiReN", "SGCN", "SignedEASE", "ItemKNN", "RecentPop", "NeuMF"]


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr("recbole_pane.experiments.compare.report.plots.draw_all", lambda *_: {})


@pytest.fixture
def shop(ratings):
    names = {1: "hide", 2: "view", 3: "view", 4: "purchase", 5: "purchase"}
    log = ratings.assign(event=ratings["rating"].map(names)).drop(columns="rating")
    recbole_pane.import_ratings(pd.concat([log, log[::3]]), "shop", events=EVENTS)


def test_a_log_with_no_rating_column_is_all_likes_and_its_repeats_are_weights(ratings, tmp_path):
    log = ratings.drop(columns="rating")
    settings = write_dataset(tmp_path, "toy", pd.concat([log, log[:100]])) | QUICK
    parts = split(settings)
    assert sum(len(part.rows.likes) for part in parts) == len(log)
    assert sum(float(part.rows.weights.sum()) for part in parts) == len(log) + 100
    assert recbole_pane.run("PANEGNN", "toy", **settings)["test_result"]["dislike@10"] == 0
    comparison = recbole_pane.compare(MODELS, "toy", "out", **settings)
    assert comparison.failures == {}
    assert (comparison.results["hit@10"] > 0).all()


@pytest.mark.parametrize("model", ["PANEGNN", "LightGCN", "SiReN", "NeuMF"])
def test_seen_items_are_not_masked_are_no_hits_and_train_only_panegnn(shop, model):
    _, (train, valid, test) = prepare(QUICK, model, "shop")
    parts = [loader.dataset.rows for loader in (train, valid, test)]
    seen = [pairs_of(rows[rows.signs == SEEN]) for rows in parts]
    assert all(seen)
    assert parts[0].weights.max() > 1
    held_out = test.held_out
    assert pairs_of(held_out.masked.rows) == pairs_of(parts[0].joined(parts[1])) - seen[0] - seen[1]
    assert pairs_of(held_out.signed.rows) == pairs_of(parts[2]) - seen[2]
    columns = (train.dataset.inter_feat[name].tolist() for name in ("user_id", "item_id"))
    for learnt in (set(zip(*columns, strict=True)), pairs_of(train.dataset.training_rows)):
        assert learnt & seen[0] == (seen[0] if model == "PANEGNN" else set())


def test_an_event_log_runs_and_compares(shop):
    comparison = recbole_pane.compare(MODELS, "shop", "out", **QUICK)
    assert comparison.failures == {}
    alone = recbole_pane.run("PANEGNN", "shop", **QUICK)["test_result"]
    assert round(comparison.results["ndcg@10"][0], 4) == alone["ndcg@10"] > 0


@pytest.mark.parametrize("model", ["LightGCN", "SiReN", "SGCN", "SignedEASE", "ItemKNN", "Pop"])
def test_a_baseline_scores_the_same_without_the_seen_rows(ratings, tmp_path, model):
    unseen = ratings.assign(rating=ratings["rating"].replace(3, 2.5))
    scores = []
    for name, frame in (("seen", ratings), ("neutral", unseen)):
        settings = write_dataset(tmp_path, name, frame) | {"seen_rating": 3, "dislike_threshold": 2}
        trainer, loaders = prepare(settings | QUICK | {"eval_step": 0}, model, name)
        trainer.fit(loaders.train, verbose=False, saved=False)
        scores.append(
            trainer.model.full_sort_predict(next(iter(loaders.test)).interaction).tolist()
        )
    assert scores[0] == scores[1]


def test_views_change_no_validation_row_and_none_from_the_future_is_trained_on():
    users = torch.randint(50, (4000,))
    times = torch.randperm(4000)
    is_seen = torch.rand(4000) < 0.6
    events = Interactions(users, users, users.float(), torch.where(is_seen, SEEN, 1), None, times)
    parts = assign_for_fit(events, 0)
    is_rated = ~is_seen
    alone = assign_for_fit(events[is_rated], 0)
    assert torch.equal(parts[is_rated], alone)
    present = times[is_rated][alone == TRAIN].max()
    assert torch.equal(parts[is_seen] == TRAIN, times[is_seen] < present)
