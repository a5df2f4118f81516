import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import (
    PARTS,
    assert_same_weights,
    epochs,
    pairs_of,
    prepare,
    split,
    trained,
    write_dataset,
    write_split,
)
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.data.interaction import Interaction
from recbole.trainer import Trainer
from recbole.utils import init_seed

import recbole_pane
from recbole_pane import PaneError
from recbole_pane.data.signs import Thresholds
from recbole_pane.ranking import pane_scorer
from recbole_pane.storage.model_file import read_model_file


@pytest.mark.parametrize(
    "eval_args",
    [
        {},
        {"split": {"RS": [7, 1, 2]}, "group_by": "none"},
        {"split": {"RS": [0.95, 0.02, 0.03]}, "order": "TO"},
        *[
            {"split": {"LS": mode}, "order": "TO"}
            for mode in ("valid_and_test", "valid_only", "test_only")
        ],
    ],
)
def test_splits_equal_recboles(ratings, tmp_path, eval_args):
    # Users with one, two or three ratings meet the special cases.
    frame = ratings[ratings.groupby("user_id").cumcount() <= ratings.index // 48]
    settings = write_dataset(tmp_path, "toy", frame) | {
        "eval_args": eval_args,
        "item_inter_num_interval": "[3,inf)",
    }
    config = Config("BPR", "toy", config_dict=settings | {"load_col": None})
    init_seed(config["seed"], True)
    for stock, ours in zip(create_dataset(config).build(), split(settings), strict=True):
        columns = (stock.inter_feat[name].tolist() for name in ("user_id", "item_id"))
        assert set(zip(*columns, strict=True)) == pairs_of(ours.rows)


def test_folds_test_every_row_once(toy, ratings):
    folds = [split(toy, folds=3, fold=fold) for fold in (1, 2, 3)]
    assert len(set().union(*(pairs_of(parts[2].rows) for parts in folds))) == len(ratings)
    assert sum(len(parts[2].rows) for parts in folds) == len(ratings)
    assert all(sum(len(part.rows) for part in parts) == len(ratings) for parts in folds)


@pytest.mark.parametrize(
    ("model", "signs"), [("PANEGNN", {1, 2, 4, 5}), ("LightGCN", {4, 5}), ("NeuMF", {4, 5})]
)
def test_what_each_model_trains_on_and_is_judged_by(toy, model, signs):
    train, valid, test = split(toy, model, dislike_threshold=2)
    assert set(train.inter_feat["rating"].tolist()) == signs
    assert set(test.inter_feat["rating"].tolist()) == {4, 5}
    assert pairs_of(valid.masked) == pairs_of(train.rows)
    assert pairs_of(test.masked) == pairs_of(train.rows) | pairs_of(valid.rows)
    assert pairs_of(split(toy, model, mask_valid=False)[2].masked) == pairs_of(train.rows)


LEAVE_ONE_OUT = {"split": {"LS": "valid_and_test"}, "order": "TO"}


def dcg(ranks):
    return sum(1 / math.log2(rank + 1) for rank in ranks)


def naive_figures(ranked, likes, dislikes, k):
    """One user's. Those of likes alone are left out for a user who has no like."""
    good = [rank for rank, item in enumerate(ranked[:k], 1) if item in likes]
    bad = [rank for rank, item in enumerate(ranked[:k], 1) if item in dislikes]
    findable = min(k, max(1, len(likes)))
    ideal = dcg(range(1, findable + 1))
    figures = {"dislike": len(bad) / k, "signedndcg": (dcg(good) - dcg(bad)) / ideal}
    if likes:
        figures |= {
            "recall": len(good) / len(likes),
            "precision": len(good) / k,
            "hit": float(bool(good)),
            "mrr": 1 / good[0] if good else 0,
            "map": sum(n / rank for n, rank in enumerate(good, 1)) / findable,
            "ndcg": dcg(good) / ideal,
        }
    return {f"{name}@{k}": value for name, value in figures.items()}


def naive_auc(t, likes, dislikes):
    return np.mean([(np.sign(t[u][i] - t[v][j]) + 1) / 2 for u, i in dislikes for v, j in likes])


@pytest.mark.filterwarnings("ignore:Mean of empty", "ignore:invalid value")
@pytest.mark.parametrize("eval_args", [{}, LEAVE_ONE_OUT], ids=["shares", "leave one out"])
@pytest.mark.parametrize("name", ["PANEGNN", "BPR", "NeuMF"])
def test_metrics_match_a_naive_loop(toy, device, name, eval_args):
    settings = {
        "topk": [3, 10],
        "metrics": ["Recall", "MRR", "NDCG", "Hit", "Precision", "MAP"],
        "metric_decimal_place": 9,
        "eval_batch_size": 900,
        "eval_args": eval_args,
    }
    trainer, loaders = trained(toy, name, use_gpu=device.type == "cuda", **settings)
    test = loaders.test.dataset
    model = trainer.model
    users, items = torch.ones(model.n_users, model.n_items, device=device).nonzero().T
    scores = model.predict(Interaction({"user_id": users, "item_id": items, "at_test": users}))
    disinterest = model.pair_disinterest(users, items) if name == "PANEGNN" else -scores
    ranking = scores.view(model.n_users, -1).tolist()
    t = disinterest.view(model.n_users, -1).tolist()
    likes, dislikes, masked = map(pairs_of, (test.rows.likes, test.rows.dislikes, test.masked))
    rows = []
    for user in {user for user, _ in likes | dislikes}:
        candidates = [item for item in range(1, model.n_items) if (user, item) not in masked]
        ranked = sorted(candidates, key=lambda item: -ranking[user][item])
        own = [{pair for pair in pairs if pair[0] == user} for pairs in (likes, dislikes)]
        held = [{item for _, item in pairs} for pairs in own]
        row = naive_figures(ranked, *held, 3) | naive_figures(ranked, *held, 10)
        rows.append(row | {"userdislikeauc": naive_auc(t, *own)})
    wanted = pd.DataFrame(rows).mean().to_dict() | {"dislikeauc": naive_auc(t, likes, dislikes)}
    assert wanted["dislike@10"] > 0
    wanted = pytest.approx(wanted, abs=1e-6, nan_ok=True)
    assert trainer.evaluate(loaders.test) == wanted
    assert Trainer(trainer.config, model).evaluate(loaders.test, load_best_model=False) == wanted


def test_the_stock_protocol_gives_recboles_figures(toy):
    trainer, loaders = trained(toy, "LightGCN", signed=False)
    config = Config("LightGCN", "toy", config_dict=toy)
    init_seed(config["seed"], True)
    test = data_preparation(config, create_dataset(config))[2]
    stock = Trainer(config, trainer.model).evaluate(test, load_best_model=False)
    assert trainer.evaluate(loaders.test) == pytest.approx(stock)


@pytest.mark.parametrize("prunes", [True, False])
def test_panegnns_own_search_gives_recboles_figures(toy, monkeypatch, prunes):
    monkeypatch.setattr(pane_scorer, "numba_pays", lambda *_: prunes)
    trainer, loaders = trained(toy, gamma=1.5, delta=0.6)
    stock = Trainer.evaluate(trainer, loaders.test, load_best_model=False)
    assert trainer.evaluate(loaders.test) == pytest.approx(stock, abs=1.1e-4)


@pytest.mark.parametrize("mode", ["uni5", "pop5"])
def test_sampled_candidates_are_shared_and_never_rated(toy, device, mode):
    settings = toy | {"eval_args": {"mode": mode}, "use_gpu": device.type == "cuda"}
    trainer, loaders = trained(settings)
    batches = [next(iter(each.test))[0] for each in (loaders, prepare(settings, "BPR")[1])]
    ours, theirs = (
        set(zip(b["user_id"].tolist(), b["item_id"].tolist(), strict=True)) for b in batches
    )
    test = loaders.test.dataset
    assert ours == theirs
    assert not ours & pairs_of(test.masked)
    assert ours > pairs_of(test.rows.likes)
    assert ours & pairs_of(test.rows.dislikes)
    stock = Trainer.evaluate(trainer, loaders.test, load_best_model=False)
    assert trainer.evaluate(loaders.test) == pytest.approx(stock, abs=1.1e-4)


@pytest.mark.parametrize(
    ("model", "own"),
    [
        ("PANEGNN", {"refit": True}),
        ("PANEGNN", {"recipe": "paper", "eval_args": {"mode": "pop5"}}),
        ("LightGCN", {"train_neg_sample_args": {"distribution": "popularity"}}),
        ("NeuMF", {"train_neg_sample_args": {"distribution": "popularity"}}),
    ],
)
def test_test_ratings_change_no_weight_and_no_choice(ratings, tmp_path, model, own):
    first, second = (
        recbole_pane.run(
            model,
            name,
            epochs=6,
            eval_step=2,
            **write_split(tmp_path, name, ratings, change),
            **own,
        )
        for name, change in (("same", None), ("changed", lambda stars: 12 - 2 * stars))
    )
    assert_same_weights(first, second)
    for choice in ("best_valid_result", "best_epochs", "filter"):
        assert first.get(choice) == second.get(choice)
    assert first["test_result"] != second["test_result"]


def test_a_repeated_pair_keeps_its_latest_rating_in_one_part(ratings, tmp_path):
    older = ratings.assign(rating=1.0, timestamp=-1)
    parts = split(write_dataset(tmp_path, "toy", pd.concat([ratings, older])))
    assert sum(len(part.rows) for part in parts) == len(ratings)
    assert sum(float(part.rows.ratings.sum()) for part in parts) == ratings["rating"].sum()


def test_ready_splits_lose_held_out_rows_that_were_trained_on(ratings, tmp_path):
    for part, rows in zip(PARTS, (ratings[:1500], ratings[1400:1700], ratings[1600:]), strict=True):
        settings = write_dataset(tmp_path, "toy", rows, part)
    assert [len(part.rows) for part in split(settings, benchmark_filename=PARTS)] == [
        1500,
        200,
        220,
    ]


@pytest.mark.parametrize(
    ("values", "like"), [([1, 2, 5], 3.5), ([4, 5], 3.5), ([0, 1], 1), ([-1, 1], 1)]
)
def test_the_usual_thresholds(values, like):
    assert Thresholds.for_scale(np.array(values, float), None, None).like == like


def test_a_rating_at_the_threshold_is_a_like_in_float32():
    assert Thresholds(3.7, 1.1).signs(np.float32([3.7, 2, 1.1])).tolist() == [1, 0, -1]


def test_ids_that_look_like_gaps_stay_ids(ratings, tmp_path):
    frame = ratings.replace({"user_id": {"u0": "NA", "u1": "007", "u2": "7"}})
    assert split(write_dataset(tmp_path, "toy", frame))[0].id2token(
        "user_id", [1, 2, 3]
    ).tolist() == ["NA", "007", "7"]


def test_validation_on_a_sample_of_users_leaves_the_test_whole(toy):
    trainer, loaders = prepare(toy, valid_users=10)
    assert len(trainer.validation_loader(loaders.train, loaders.valid).held_out.users) == 10
    tested = loaders.test.dataset.rows.users.unique()
    assert len(trainer.judge(loaders.test).hits.n_likes) == len(tested)


def ten_seconds_apart(ratings):
    """Times that float32 cannot tell apart, with each user's newest row first in the file."""
    return ratings.assign(timestamp=1_700_000_000 - 10 * ratings.groupby("user_id").cumcount())


@pytest.mark.parametrize("model", ["PANEGNN", "GRU4Rec"])
def test_leave_one_out_tests_the_newest_row(ratings, tmp_path, model):
    settings = write_dataset(tmp_path, "toy", ten_seconds_apart(ratings))
    test = split(settings, model, eval_args=LEAVE_ONE_OUT)[2]
    columns = (
        (test.rows.users, test.rows.items)
        if model == "PANEGNN"
        else (test["user_id"], test["item_id"])
    )
    names = map(test.id2token, ("user_id", "item_id"), (each.numpy() for each in columns))
    assert dict(zip(*names, strict=True)) == ratings.groupby("user_id")["item_id"].first().to_dict()


@pytest.mark.parametrize("refit", [True, "warm"])
def test_a_refit_has_the_exact_times(ratings, tmp_path, refit):
    settings = write_dataset(tmp_path, "toy", ten_seconds_apart(ratings))
    trainer, loaders = trained(settings, epochs=2, refit=refit)
    times = trainer.model.data.rows.times
    assert len(times) == len(ratings) - len(loaders.test.dataset.rows)
    assert times.unique().diff().tolist() == [10**10] * 23


def test_a_sequential_model_needs_no_setting_on_a_users_own_set(toy):
    result = recbole_pane.run("GRU4Rec", "toy", MAX_ITEM_LIST_LENGTH=3, **toy | {"epochs": 1})
    assert result["test_result"]["hit@10"] > 0


@pytest.mark.parametrize(
    ("model", "own"),
    [
        ("PANEGNN", {"refit": "warm"}),
        ("PANEGNN", {"softmax": "sampled", "softmax_samples": 20, "valid_users": 30}),
        ("PANEGNN", {"recipe": "paper", "eval_args": {"mode": "pop5"}}),
        ("LightGCN", {"train_neg_sample_args": {"distribution": "popularity"}}),
        ("NeuMF", {"eval_args": {"mode": "uni5"}}),
        ("RecentPop", {}),
    ],
)
def test_other_test_pairs_change_no_weight_and_no_choice(ratings, tmp_path, model, own):
    """The ids are numbered by the training rows, which hold every user and item here."""
    rows = ratings[ratings.groupby("item_id")["user_id"].transform("size") > 5]
    first_rows = ~rows.duplicated("item_id")
    part = np.random.default_rng(1).choice(4, len(rows), p=[0.6, 0.1, 0.15, 0.15]) * ~first_rows
    results = []
    for name, tested in (("first", 2), ("second", 3)):
        for suffix, number in zip(PARTS, (0, 1, tested), strict=True):
            settings = write_dataset(tmp_path, name, rows[part == number], suffix)
        settings |= {"benchmark_filename": PARTS, "eval_step": 2} | epochs(model, 4)
        results.append(recbole_pane.run(model, name, **settings, **own))
    first, second = results
    assert_same_weights(first, second)
    for choice in ("best_valid_result", "best_epochs", "filter"):
        assert first.get(choice) == second.get(choice)
    assert first["test_result"] != second["test_result"]


def test_an_item_of_the_test_part_alone_joins_the_catalogue_and_nothing_else(ratings, tmp_path):
    settings = write_split(tmp_path, "toy", ratings)
    before = split(settings)
    write_dataset(tmp_path, "toy", ratings[:5].assign(item_id=list("abcde")), "test")
    after = split(settings)
    assert after[0].id2token("item_id", np.arange(-5, 0)).tolist() == list("abcde")
    for old, new in zip(before[:2], after[:2], strict=True):
        assert old.rows.fingerprint() == new.rows.fingerprint()
        assert pairs_of(old.masked) == pairs_of(new.masked)


def test_the_stock_protocol_saves_the_historys_true_signs(toy, ratings):
    of_a_run = recbole_pane.run("PANEGNN", "toy", signed=False, **toy)["model_file"]
    recbole_pane.fit(ratings, "fitted.npz", signed=False, epochs=4, use_gpu=False)
    for path in (of_a_run, "fitted.npz"):
        history = read_model_file(path)["events"]
        assert torch.equal(history["signs"] == 1, history["ratings"] > 3.5)
        assert torch.equal(history["signs"] == -1, history["ratings"] < 3.5)


def test_a_kept_dislike_threshold_stands_beside_another_like_threshold(ratings):
    recbole_pane.import_ratings(ratings, "toy", like_threshold=4, dislike_threshold=2)
    assert split({"like_threshold": 5})[0].data.thresholds == Thresholds(5, 2)


@pytest.mark.parametrize("name", ["yelp", "amazon-books", "epinions", "amazon-music"])
def test_a_name_alone_removes_no_row_and_tunes_nothing(ratings, tmp_path, name):
    rows = ratings[::4]
    trainer, loaders = prepare(write_dataset(tmp_path, name, rows), dataset=name)
    assert sum(len(loader.dataset.rows) for loader in loaders) == len(rows)
    assert trainer.config["embedding_size"] == 64


def test_a_folders_protocol_applies_by_itself_under_the_users_settings(ratings, tmp_path):
    write_split(tmp_path / "dataset", "toy", ratings)
    Path("dataset/toy/protocol.yaml").write_text(f"benchmark_filename: {PARTS}\ntopk: [7]\n")
    assert "recall@7" in recbole_pane.run("Pop", "toy")["test_result"]
    assert "recall@3" in recbole_pane.run("Pop", "toy", topk=[3])["test_result"]


def test_the_same_lists_have_the_same_popularity_and_tail(toy):
    settings = toy | {"metrics": ["AveragePopularity", "TailPercentage"], "tail_ratio": 0.8}
    settings["epochs"] = 1
    plain = recbole_pane.run("EASE", "toy", **settings)["test_result"]
    signed = recbole_pane.run("SignedEASE", "toy", dislike_weight=0, **settings)["test_result"]
    assert signed == plain
    assert 0 < plain["tailpercentage@10"] < 1


def test_validation_scores_each_user_once_and_no_pair(toy, monkeypatch):
    trainer, loaders = prepare(toy, "DiffRec", dims_dnn=[8])
    monkeypatch.setattr(trainer.model, "predict", lambda _: pytest.fail("A pair was scored."))
    assert list(trainer.measure_for_stopping(loaders.valid).result) == ["signedndcg@10"]
    assert "dislikeauc" in trainer.measure(loaders.valid)


def test_recent_popularity_follows_the_latest_likes(ratings, tmp_path):
    counts = ratings.query("rating > 3")["item_id"].value_counts()
    fashionable = counts.index[30]
    late = ratings["timestamp"].mask(ratings["item_id"] == fashionable, 1000)
    settings = write_dataset(tmp_path, "toy", ratings.assign(timestamp=late))
    best = {}
    for model, own in (("Pop", {}), ("RecentPop", {"half_life": 0.002})):
        trainer, loaders = trained(settings, model, **own)
        scores = trainer.model.full_sort_predict(Interaction({"user_id": torch.tensor([1])}))
        best[model] = loaders.test.dataset.id2token("item_id", int(scores.argmax()))
    assert best["RecentPop"] == fashionable != best["Pop"]
    untimed = write_dataset(tmp_path, "untimed", ratings.drop(columns="timestamp"))
    with pytest.raises(PaneError, match="times"):
        recbole_pane.run("RecentPop", "untimed", **untimed)
